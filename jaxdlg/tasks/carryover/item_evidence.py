"""What speaks for each item of a screen: similarities (the paper's Figure 8), words and places."""

import functools
import itertools
import re
from collections import Counter
from collections.abc import Callable, Sequence, Set
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from jaxdlg.backbones.dual_base import SQUARES
from jaxdlg.data.carryover import references
from jaxdlg.data.carryover.candidates import Case
from jaxdlg.data.carryover.references import Reference
from jaxdlg.record import Item
from jaxdlg.tasks.carryover.lexicon import words
from jaxdlg.tasks.carryover.looks import Looks, Views, metadata
from jaxdlg.tasks.carryover.slot_evidence import recency

# Each feature's weight in an item's score before any training.
WEIGHTS = {
    # Cosines with what is wanted, times SCALE. The first four are the paper's.
    "whole": 1.0,
    "best_part": 0.5,
    "title": 0.6,
    "metadata": 0.3,
    "best_large_region": 0.5,
    "mean_large_region": 0.8,
    "best_small_region": 0.5,
    "best_region_of_any_part": 0.4,
    # Cosines with what is not.
    "unwanted_whole": -1.5,
    "unwanted_region": -1.0,
    "unwanted_title": -0.5,
    # Whatever is said: how well the item suits training phrases, and how like another item it is.
    "suits_some": 0.0,
    "suits_all": 0.0,
    "lookalike": 0.0,
    # Words and places.
    "shared_words": 6.0,
    "unwanted_words": -8.0,
    "named": 16.0,
    "excluded": -24.0,
    "price": 12.0,
    "blank": -12.0,
    # What the system said of the item.
    "just_mentioned": 1.0,
    "mention_recency": 0.0,
    "ever_mentioned": 0.0,
    "mentions": 0.0,
    "mentioned_first": 0.0,
    "mentioned_last": 0.0,
    "mentioned_with": 0.0,
    "mention_words": 2.0,
    "request_words": 0.0,
    "earlier_words": 0.0,  # The user's turn before this one, against titles
    "earlier_mention_words": 0.0,  # and against the system's words.
}
PAPER_FEATURES = 4
SCALE = 30.0
FLOOR = -0.01  # SigLIP's cosine under which a phrase is more likely about something else.
SURE = 8.0
MOST_COMPARED = 256  # Items; `lookalike` compares all pairs.
_JOINT = re.compile(
    r"(?:[,;.?]| and| or| as well as| plus) (?=(?:an?|the|this|that|another|there)\b)", re.I
)
_LARGE = slice(1, 1 + SQUARES[0][0] ** 2)


class Screen(NamedTuple):
    """A screen's evidence."""

    features: Float[np.ndarray, "items features"]
    support: float  # The log-odds that any item is meant.
    several: bool


def read(case: Case, plain: bool) -> Reference:
    """The reference. The paper's model, and features made by the caller, take the words `plain`."""
    turn = case.turns[-1]
    if plain or turn.features:
        return Reference(turn.text)
    return references.parse(turn.text, len(case.items))


def last_mentioned(case: Case) -> Sequence[str]:
    return next((turn.mentioned for turn in reversed(case.turns[:-1]) if turn.mentioned), ())


def rule(case: Case, looks: Looks) -> list[bool]:
    """The simple rule: the best cosine with the utterance, or else the items mentioned last."""
    turn = case.turns[-1]
    said = looks.utterance(turn, turn.text)
    wholes = [looks.whole(item, bool(turn.features)) for item in case.items]
    cosines = {at: w @ said for at, w in enumerate(wholes) if w is not None and said is not None}
    if not cosines:
        return [item.id in last_mentioned(case) for item in case.items]
    best = max(cosines, key=cosines.__getitem__)
    return [place == best for place in range(len(case.items))]


def gather(
    case: Case, reference: Reference, looks: Looks, bank: np.ndarray | None, plain: bool
) -> Screen:
    """`bank` holds the embeddings of some training phrases. Unless `plain`, similarities are
    centred within the screen, so that an item that lacks one counts as average."""
    items, turn, own = case.items, case.turns[-1], bool(case.turns[-1].features)
    wanted = looks.utterance(turn, reference.wanted)
    unwanted = looks.text(reference.unwanted)
    views = [looks.views(item, own) for item in items]
    wholes = [looks.whole(item, own) for item in items]
    titles = [None if own else looks.text(item.title) for item in items]
    facts = [None if own else looks.text(metadata(item)) for item in items]
    found: dict[str, np.ndarray] = {}

    def compare(names: str, text: np.ndarray | None, things: Sequence, how: Callable) -> None:
        there = [place for place, thing in enumerate(things) if thing is not None]
        if text is not None and there:
            # `@` would wake BLAS's threads, which then fight XLA's for the cores.
            values = SCALE * np.array([how(np.vecdot(things[place], text)) for place in there])
            table = np.zeros((len(items), len(names.split())))
            table[there] = values.reshape(len(there), -1) - (0 if plain else values.mean(0))
            found.update(zip(names.split(), table.T, strict=True))

    compare("whole", wanted, wholes, float)
    compare("title", wanted, titles, float)
    compare("metadata", wanted, facts, float)
    regions = "best_large_region mean_large_region best_small_region best_region_of_any_part"
    compare(f"best_part {regions}", wanted, views, _pool)
    if plain:
        return Screen(_table(found, len(items)), 0.0, False)
    compare("unwanted_whole", unwanted, wholes, float)
    compare("unwanted_region", unwanted, views, np.max)
    compare("unwanted_title", unwanted, titles, float)
    if bank is not None and len(bank):
        compare("suits_some suits_all", bank, wholes, _suits)
    pictured = [whole for whole in wholes if whole is not None]
    if 2 < len(pictured) <= MOST_COMPARED:
        compare("lookalike", np.array(pictured), wholes, lambda row: np.sort(row)[-2] / 3)
    found |= _written(case, reference) | _mentions(case)
    if wanted is not None:
        triples = zip(wholes, titles, facts, strict=True)
        found["blank"] = np.array([all(part is None for part in parts) for parts in triples])
    best = [(v[:, 0] @ wanted).max() for v in views if v is not None and wanted is not None]
    floored = not own and looks.encoder is not None and looks.encoder.family == "siglip"
    fit = 100 * (max(best) - FLOOR) if best and floored else SURE
    return Screen(_table(found, len(items)), _support(reference, found, fit), reference.several)


def _table(found: dict[str, np.ndarray], count: int) -> np.ndarray:
    table = np.zeros((count, len(WEIGHTS)), np.float32)
    for column, name in enumerate(WEIGHTS):
        if name in found:
            table[:, column] = found[name]
    return table


def _pool(cosines: Views) -> list[float]:
    if cosines.shape[1] == 1:  # The caller's features have no regions.
        return [cosines.max()] * 5
    large, small = cosines[:, _LARGE], cosines[:, _LARGE.stop :]
    best = cosines[:, 0].max(), large.max(1).mean(), large.mean(), small.max(1).mean()
    return [*best, cosines[:, 1:].max()]


def _suits(cosines: np.ndarray) -> list[float]:
    return [np.log(np.exp(70 * cosines.astype(float)).mean()) / 70, cosines.mean()]


@functools.lru_cache(maxsize=2**14)
def _stems(text: str) -> frozenset[str]:
    return frozenset(w.removesuffix("s") for w in references.content(" ".join(words(text))))


def _shared(said: str, texts: Sequence[Set[str]]) -> np.ndarray:
    """For each text, the words of `said` that it has, each counting less the more texts have it."""
    stems = _stems(said)
    counts = Counter(word for text in texts for word in text & stems)
    totals = [sum(counts[word] ** -0.5 for word in sorted(text & stems)) for text in texts]
    return np.array(totals) / max(1, len(stems)) ** 0.5


def _written(case: Case, reference: Reference) -> dict[str, np.ndarray]:
    items, places = case.items, range(len(case.items))
    texts = [_stems(f"{item.title} {metadata(item)}") for item in items]
    return {
        "shared_words": _shared(reference.wanted, texts),
        "unwanted_words": _shared(reference.unwanted, texts),
        "earlier_words": _shared(_said_before(case), texts),
        "named": np.array([place in reference.named for place in places]),
        "excluded": np.array([place in reference.excluded for place in places]),
        "price": _by_price(items, reference),
    }


def _by_price(items: Sequence[Item], reference: Reference) -> np.ndarray:
    """1 for what is cheaper (or dearer) than the item compared with, or else falling by rank."""
    prices = reference.price * np.array([item.price for item in items], float)
    if not reference.price or np.isnan(prices).all():
        return np.zeros(len(items))
    if anchors := [prices[place] for place in reference.excluded if 0 <= place < len(items)]:
        return (prices > max(anchors)).astype(float)
    ranks = np.searchsorted(np.unique(-prices), -prices)
    return np.where(np.isnan(prices), 0, 1 / (1 + ranks))


def _mentions(case: Case) -> dict[str, np.ndarray]:
    """An item is known by its clause of the system's turn, and by the request that led to it."""
    places = {item.id: place for place, item in enumerate(case.items)}
    table = np.zeros((len(places), 6))
    described: list[set[str]] = [set() for _ in places]
    requested: list[set[str]] = [set() for _ in places]
    turns = case.turns[::-1]
    for distance, turn in enumerate(turns):
        count = len(turn.mentioned)
        clauses = _clauses(turn.text, count) if count else []
        for rank, name in enumerate(turn.mentioned):
            if (place := places.get(name)) is None:
                continue
            if not table[place, 0]:
                table[place, :5] = 1, recency(distance - 1), rank == 0, rank == count - 1, count / 2
            table[place, 5] += 0.5
            described[place] |= _stems(clauses[rank])
            requested[place] |= _stems(
                turns[distance + 1].text if distance + 1 < len(turns) else ""
            )
    names = "ever_mentioned mention_recency mentioned_first mentioned_last mentioned_with mentions"
    latest = set(last_mentioned(case))
    return dict(zip(names.split(), table.T, strict=True)) | {
        "just_mentioned": np.array([name in latest for name in places]),
        "mention_words": _shared(turns[0].text, described),
        "request_words": _shared(turns[0].text, requested),
        "earlier_mention_words": _shared(_said_before(case), described),
    }


def _said_before(case: Case) -> str:
    return next((turn.text for turn in reversed(case.turns[:-1]) if turn.speaker == "user"), "")


def _clauses(text: str, count: int) -> list[str]:
    """Cuts a text about `count` things in order, at the joints nearest to equal shares."""
    text = text[: references.MAX_CHARACTERS]
    joints = [joint.start() for joint in _JOINT.finditer(text)]
    shares = [len(text) * part // count for part in range(1, count)]
    cuts = [0, *(min(joints, key=lambda at: abs(at - s), default=s) for s in shares), len(text)]
    return [text[start:end] for start, end in itertools.pairwise(cuts)]


def _support(reference: Reference, found: dict[str, np.ndarray], fit: float) -> float:
    if reference.nothing or found["excluded"].all():
        return -SURE
    if reference.named:
        return SURE if found["named"].any() else -SURE
    if reference.price and not reference.wanted:
        return SURE if found["price"].any() else -SURE
    if found["shared_words"].any():
        return SURE
    if found.get("blank", np.zeros(1)).all():
        return -SURE
    vague = not (reference.wanted or reference.unwanted or reference.excluded or reference.several)
    if vague and "whole" not in found and not found["just_mentioned"].any():
        return SURE if len(found["named"]) == 1 else -2.0
    return float(np.clip(fit, -SURE, SURE))
