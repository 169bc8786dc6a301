"""All the figures of a set of replies."""

from collections.abc import Collection, Sequence

from jaxdlg.metrics.entities import entity_f1
from jaxdlg.metrics.text import moses_bleu, mteval


def reply_scores(
    replies: Sequence[str],
    references: Sequence[str],
    gold: Sequence[Collection[str]],
    entities: Collection[str],
    local: Sequence[Collection[str]],
    most_frequent: str,
) -> dict[str, float]:
    """Scores the replies and, as `*_rule`, always giving the `most_frequent` reply of training.

    Where a corpus has no list of `entities`, all that its references state stand in for one.
    """
    entities = entities or {entity for stated in gold for entity in stated}

    def scores(texts: Sequence[str]) -> dict[str, float]:
        figures = mteval(texts, references) | {"bleu": moses_bleu(texts, references)}
        return figures | (entity_f1(texts, gold, entities, local) if any(gold) else {})

    rule = scores([most_frequent] * len(references))
    compared = [name for name in ("bleu", "bleu4", "nist", "entity_f1") if name in rule]
    return scores(replies) | {f"{name}_rule": rule[name] for name in compared}
