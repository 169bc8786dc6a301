"""Finds the products that keep a shopper's limits, and puts them in order."""

from collections.abc import Sequence

import numpy as np

from jaxdlg.record import Item, Slot
from jaxdlg.shopping.finder import LIMITS, Finder, Rows, text_of
from jaxdlg.shopping.mentions import CENT, NOT, PRICES
from jaxdlg.shopping.words import FILLERS, phrase, plural

_BEFORE_THE_NOUN = ("looks", "colour", "pattern", "material")
_NEAR = 0.25  # "About 100" is from 75 to 125.
_TITLE_WORD = 0.05  # What a wished word in the title adds to a picture's cosine.
_SAMPLED = 64  # One product in so many sets the score below which none is sorted.


def within(limits: Sequence[Slot], finder: Finder) -> tuple[Rows, list[Slot]]:
    """The products within the limits, and the limits applied.

    Values of one key are alternatives. A softer wish, such as a season, or a gender in a catalogue
    that records none, is passed over where it would leave nothing.
    """
    rows, applied = np.ones(len(finder.items), bool), []
    keys = dict.fromkeys(slot.key for slot in limits)
    for key in sorted(keys, key=lambda key: not _is_hard(key, finder)):
        slots = [slot for slot in limits if slot.key == key]
        narrowed = rows & _allowed(key, [slot.value for slot in slots], finder)
        if _is_hard(key, finder) or narrowed.any():
            rows = narrowed
            applied += slots
    return rows, applied


def _is_hard(key: str, finder: Finder) -> bool:
    always = key in ("type", "colour", "brand", *PRICES) or key.startswith(NOT)
    return always or (key in LIMITS and bool(finder.values[key]))


def _allowed(key: str, values: Sequence[str], finder: Finder) -> Rows | bool:
    if key == "looks":
        return True
    if key in PRICES:
        prices, amount = finder.prices, float(values[-1])
        if key == "near_price":
            return abs(prices - amount) <= _NEAR * amount
        return prices <= amount if key == "max_price" else prices >= amount
    found = np.any([finder.rows(key.removeprefix(NOT), value) for value in values], axis=0)
    return ~found if key.startswith(NOT) else found


def beyond(way: str, items: Sequence[Item]) -> list[Slot]:
    """The limit for a price `lower` or `higher` than all of some items'."""
    prices = [item.price for item in items if item.price is not None]
    if not prices:
        return []
    if way == "lower":
        return [Slot("max_price", f"{min(prices) - CENT:.12g}")]
    return [Slot("min_price", f"{max(prices) + CENT:.12g}")]


def word_scores(limits: Sequence[Slot], anchor: Item | None, finder: Finder) -> np.ndarray:
    """A small gain for each wished word in a title, and each value shared with the anchor."""
    scores = np.zeros(len(finder.items), np.float32)
    for slot in limits:
        if slot.key in ("looks", "colour"):
            for word in set(phrase(slot.value)) - FILLERS:
                scores += _TITLE_WORD * finder.in_titles(word)
    for key in LIMITS if anchor else ():
        scores += _TITLE_WORD / 2 * finder.rows(key, text_of(anchor, key))  # type: ignore[arg-type]
    return scores


def first(rows: Rows, scores: np.ndarray, count: int) -> np.ndarray:
    """The best `count` of the rows; of equals, those earlier in the catalogue."""
    if len(sample := scores[::_SAMPLED][rows[::_SAMPLED]]) >= count:
        rows = rows & (scores >= np.partition(sample, -count)[-count])  # The best reach this.
    found = np.flatnonzero(rows)
    if len(found) > count:
        found = found[scores[found] >= np.partition(scores[found], -count)[-count]]
    return found[np.argsort(-scores[found], kind="stable")[:count]]


def _spoken(slot: Slot) -> str:
    if slot.key == "type":
        return plural(slot.value)
    if slot.key not in PRICES:
        return ("by " if slot.key == "brand" else NOT * slot.key.startswith(NOT)) + slot.value
    if slot.key == "max_price" and slot.value.endswith(".99"):
        return f"under {float(slot.value):.0f}"
    if slot.key == "min_price" and slot.value.endswith(".01"):
        return f"over {float(slot.value):.0f}"
    return f"{('up to', 'from', 'about')[PRICES.index(slot.key)]} {slot.value}"


def described(limits: Sequence[Slot]) -> str:
    """Limits as the reply repeats them."""
    parts: dict[str, list[str]] = {}
    for slot in limits:
        parts.setdefault(slot.key, []).append(_spoken(slot))
    phrases = {key: " or ".join(values) for key, values in parts.items()}
    noun = [phrases.pop(key) for key in _BEFORE_THE_NOUN if key in phrases]
    noun.append(phrases.pop("type", "things" if noun else "anything"))
    noun += [phrases.pop(key) for key in ("brand", *PRICES[::-1]) if key in phrases]
    return ", ".join([" ".join(noun), *phrases.values()])
