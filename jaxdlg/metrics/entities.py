"""Entity F1, as GLMP (macro) and DF-Net (micro) score KVRET."""

from collections.abc import Collection, Sequence


def entity_f1(
    hypotheses: Sequence[str],
    gold: Sequence[Collection[str]],
    entities: Collection[str],
    local: Sequence[Collection[str]] | None = None,
) -> dict[str, float]:
    """Returns `entity_f1` (micro) and `entity_f1_macro`, from 0 to 100.

    An entity is one token of the lower-cased reply, split at white space. Replies without gold
    entities are not scored. A false positive is a distinct token that is not gold but is in
    `entities`, the corpus's list, or in `local`, the values of that reply's own facts.
    """
    everywhere = _lowered(entities)
    doubled_hits, sizes = [], []
    for text, wanted, nearby in zip(hypotheses, gold, local or [()] * len(gold), strict=True):
        if wanted:
            tokens, right = set(text.lower().split()), _lowered(wanted)
            stated = (tokens & everywhere) | (tokens & (right | _lowered(nearby)))
            doubled_hits.append(2 * len(stated & right))
            sizes.append(len(stated) + len(right))
    each = [hits / size for hits, size in zip(doubled_hits, sizes, strict=True)]
    return {
        "entity_f1": 100 * sum(doubled_hits) / max(sum(sizes), 1),
        "entity_f1_macro": 100 * sum(each) / max(len(each), 1),
    }


def _lowered(values: Collection[str]) -> set[str]:
    return {value.lower() for value in values}
