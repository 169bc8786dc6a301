"""A turn's candidates for carryover: items, new and old slots, attributes asked for, modifiers."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from jaxdlg.record import Slot
from jaxdlg.shopping.finder import Finder
from jaxdlg.shopping.mentions import NOT, PRICES, Span, known_values, mentions, places, spelt_words
from jaxdlg.shopping.state import INTENTIONS, LIST_LENGTH, Conversation, Decision
from jaxdlg.shopping.words import FILLERS, Word, phrase

ASKS = (
    *("price", "colour", "brand", "material", "size", "weight", "stock", "delivery", "returns"),
    *("rating", "care", "origin", "discount", "other"),
)
"""What shoppers ask about whether or not the catalogue says."""

MODIFIERS = (
    *(Slot("same", key) for key in ("colour", "brand", "material", "pattern")),
    *(Slot("price", way) for way in ("lower", "higher")),
    *(Slot("order", way) for way in ("cheapest", "dearest")),
)
FEATURES = (
    *("item", "new", "old", "ask", "modifier", "held"),
    *(f"place {place}" for place in range(LIST_LENGTH)),
    *("named place", "named price", "own word", "shared word"),
    *("last", "alone", "list 0", "list 1", "list 2", "focus", "earlier focus"),
    *("cheapest", "dearest", "cheapest in focus", "dearest in focus"),
    *("fits a part", "fits the whole", "tied", "newer list fits", "cheapest fit", "dearest fit"),
    *("negated", "in a reference", "type said", "in stock", "smaller", "larger"),
    *("key restated", "value restated", "other type"),
)
SITUATION = len(INTENTIONS) + 9
_COLUMN = {name: column for column, name in enumerate(FEATURES)}

Similarity = Callable[[str, Sequence[int]], np.ndarray]
"""How well a phrase describes the pictures of some of the catalogue's rows."""


class Candidate(NamedTuple):
    """An item is the slot ("item", id); an attribute asked for is ("ask", key)."""

    kind: str
    slot: Slot
    features: Sequence[str]
    start: int = 0
    end: int = 0

    @property
    def name(self) -> str:
        """What the model is told of it. Values are left out, so any catalogue reads alike."""
        if self.kind == "modifier":
            return f"{self.slot.key} {self.slot.value}"
        return self.slot.value if self.kind == "ask" else self.slot.key


def feature_table(candidates: Sequence[Candidate]) -> np.ndarray:
    """A row of flags for each candidate."""
    table = np.zeros((len(candidates), len(FEATURES)), bool)
    for row, candidate in zip(table, candidates, strict=True):
        row[[_COLUMN[name] for name in (candidate.kind, *candidate.features)]] = True
    return table


def situation(state: Conversation, text: str, spans: Sequence[Span], photo: bool) -> np.ndarray:
    """Flags that hold for the whole turn."""
    flags = [name in state.intentions for name in INTENTIONS]
    flags += [state.unanswered, state.found_nothing, bool(state.screen), bool(state.limits)]
    flags += [bool(state.focus), len(state.focus) > 1, photo, not text.strip()]
    return np.array([*flags, any(span.key == "ref" for span in spans)])


def askable(finder: Finder) -> list[str]:
    """The attributes that can be asked about."""
    own = [key for key in finder.keys if not key.endswith(("_price", "2"))]
    occasion = [] if "usage" in own else ["occasion"]
    return list(dict.fromkeys([*ASKS, *occasion, *own]))


def gather(
    text: str, spans: Sequence[Span], state: Conversation, finder: Finder, similarity: Similarity
) -> list[Candidate]:
    """All the candidates of a turn."""
    said = spelt_words(text, finder)
    found = mentions(text, said, spans, finder)
    references = [span for span in spans if span.key == "ref"]
    amounts = {float(one.slot.value) for one in found if one.slot.key in PRICES}
    candidates, stated = _items(text, said, references, state, finder, similarity), []
    for slot, start, end in found:
        key = slot.key.removeprefix(NOT)
        in_reference = any(span.overlaps(start, end) for span in references)
        flags = {
            "negated": key != slot.key,
            "in a reference": in_reference,
            "in stock": finder.rows(key, slot.value).any(),
            "held": slot in state.limits,
            "smaller": key in PRICES and float(slot.value) < max(amounts),
            "larger": key in PRICES and float(slot.value) > min(amounts),
        }
        candidates.append(Candidate("new", slot, _set(flags), start, end))
        stated += [] if in_reference else [slot]
    types = {slot for slot in stated if slot.key == "type"}
    other_type = bool(types - set(state.limits)) and any(s.key == "type" for s in state.limits)
    for slot in state.limits:
        flags = {
            "negated": slot.key.startswith(NOT),
            "key restated": any(slot.key == new.key for new in stated),
            "value restated": slot in stated,
            "other type": other_type,
            "type said": bool(types),
        }
        start, end = next(((m.start, m.end) for m in found if m.slot == slot), (0, 0))
        candidates.append(Candidate("old", slot, _set(flags), start, end))
    for key in askable(finder):
        candidates.append(Candidate("ask", Slot("ask", key), ["held"] * (key in state.asks)))
    return candidates + [Candidate("modifier", slot, ()) for slot in MODIFIERS]


def decision(
    intentions: Iterable[str], candidates: Sequence[Candidate], kept: Iterable[bool]
) -> Decision:
    """Sorts the carried candidates by kind."""
    carried = list(itertools.compress(candidates, kept))
    tied = tuple(one.slot.value for one in candidates if "tied" in one.features)

    def slots(*kinds: str) -> tuple[Slot, ...]:
        return tuple(dict.fromkeys(c.slot for kind in kinds for c in carried if c.kind == kind))

    selected, asks = (tuple(slot.value for slot in slots(kind)) for kind in ("item", "ask"))
    return Decision(tuple(intentions), selected, slots("old", "new"), asks, slots("modifier"), tied)


def _set(flags: dict[str, object]) -> list[str]:
    return [name for name, holds in flags.items() if holds]


def _extremes(ids: Sequence[str], finder: Finder) -> tuple[list[str], list[str]]:
    prices = {i: price for i in ids if not np.isnan(price := finder.prices[finder.row[i]])}
    low, high = min(prices.values(), default=0), max(prices.values(), default=0)
    return [i for i in prices if prices[i] == low], [i for i in prices if prices[i] == high]


def _items(
    text: str,
    said: Sequence[Word],
    references: Sequence[Span],
    state: Conversation,
    finder: Finder,
    similarity: Similarity | None,
) -> list[Candidate]:
    parts = [[w for w in said if span.overlaps(w.start, w.end)] for span in references[:3]]
    whole = [word for part in parts for word in part]
    plain = {word.plain for word in said}
    in_focus = _extremes(state.focus, finder)
    found: dict[str, Candidate] = {}
    newer_fits = False
    if any(best_fits(text, whole, ids, finder, None) for ids in state.lists):
        similarity = None  # Words that fit exactly, even in an older list, outweigh pictures.
    for age, ids in enumerate([*state.lists, state.focus + state.earlier]):
        fitting = best_fits(text, whole, ids, finder, similarity)
        if state.unanswered and set(fitting) & set(state.tied):
            fitting = [item for item in fitting if item in state.tied]
        partly = [fitting]
        if len(parts) > 1:
            partly = [best_fits(text, part, ids, finder, similarity) for part in parts]
        by_price = (*_extremes(ids, finder), *in_focus, *_extremes(fitting, finder))
        named = places(said, len(ids)) if age < len(state.lists) else {}
        telling = _telling_words(said, ids, finder)
        for place, item in enumerate(ids):
            flags: dict[str, object] = {
                "focus": item in state.focus,
                "earlier focus": item in state.earlier,
                "fits a part": any(item in some for some in partly),
                "fits the whole": item in fitting,
                "tied": item in fitting and len(fitting) > 1,
                "newer list fits": newer_fits,
                "own word": telling.get(item, (0, None))[0] == 1,
                "shared word": telling.get(item, (0, None))[0] > 1,
                "named place": place in named,
                "named price": finder.items[finder.row[item]].price_text in plain,
            }
            if age < len(state.lists):
                flags |= {f"place {place}": True, f"list {age}": True}
                flags |= {"last": place == len(ids) - 1, "alone": len(ids) == 1}
                flags |= {
                    name: item in some for name, some in zip(_BY_PRICE, by_price, strict=True)
                }
            _, start, end = named.get(place) or telling.get(item, (0, Word("", 0, 0)))[1]
            found.setdefault(item, Candidate("item", Slot("item", item), _set(flags), start, end))
        newer_fits = newer_fits or bool(fitting)
    return list(found.values())


def _telling_words(
    said: Sequence[Word], ids: Sequence[str], finder: Finder
) -> dict[str, tuple[int, Word]]:
    """For each item, its word in the turn that the fewest others share, and how many have it."""
    found: dict[str, tuple[int, Word]] = {}
    own = {item: finder.words_of(finder.row[item]) for item in ids}
    for word in said:
        if word.plain not in FILLERS and not word.plain.isdigit():
            having = [item for item in ids if word.plain in own[item]]
            for item in having:
                if len(having) < found.get(item, (len(ids), word))[0]:
                    found[item] = len(having), word
    return found


_BY_PRICE = [name for name in FEATURES if name.startswith(("cheapest", "dearest"))]


def best_fits(
    text: str,
    said: Sequence[Word],
    ids: Sequence[str],
    finder: Finder,
    similarity: Similarity | None,
) -> list[str]:
    """The items that some words describe best: by the catalogue's words, then by their pictures."""
    said = [word for word in said if word.plain not in FILLERS]
    if not said or not ids:
        return []
    rows = [finder.row[item] for item in ids]
    values = known_values(said, finder)
    hits = np.zeros((len(said), len(rows)), bool)
    known = np.zeros(len(said), bool)
    for index, word in enumerate(said):
        slots = [one.slot for one in values if one.start <= word.start < one.end]
        known[index] = bool(slots)
        for column, row in enumerate(rows):
            as_value = any(finder.rows(slot.key, slot.value)[row] for slot in slots)
            # "Gold buckle" as one value must not fit a gold zip beside a brown buckle.
            exact = any(len(phrase(slot.value)) > 1 or slot.key == "colour" for slot in slots)
            hits[index, column] = as_value or (not exact and word.plain in finder.words_of(row))
    if not hits.all(0).any():
        hits |= [[word.plain in finder.words_of(row) for row in rows] for word in said]
    scores = hits.sum(0)
    best = np.flatnonzero(scores == scores.max()).tolist()
    if similarity and (~known & ~hits.any(1)).any():  # Only pictures can tell of such a word.
        looks = " ".join(text[word.start : word.end] for word in said)
        return [ids[best[similarity(looks, [rows[column] for column in best]).argmax()]]]
    return [ids[column] for column in best if hits[:, column].all()]
