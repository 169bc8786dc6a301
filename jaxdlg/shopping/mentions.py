"""Finds the values that a turn may be stating. Carryover decides which of them it really is."""

import difflib
import functools
import re
from collections.abc import Sequence
from typing import NamedTuple

from jaxdlg.data.simulator.stock import ORDINALS
from jaxdlg.record import Slot
from jaxdlg.shopping.finder import Finder
from jaxdlg.shopping.words import FILLERS, Word, phrase, words

TAGS = ("", "ref", "type", "brand", "looks")
"""What the tagger finds: words that describe a listed item, and wishes that no list could hold."""

PRICES = ("max_price", "min_price", "near_price")
NOT = "not "
CENT = 0.01
CARDINALS = ("one", "two", "three", "four", "five", "six")
_UNDER, _OVER = (
    re.compile(
        rf"^(?!.*\b(no|not|nothing|never|(do|does|ca|wo|would)n'?t)\b[^,.]*$).*\b({strict})\W*(rs\W*)?$",
        re.IGNORECASE,
    )
    for strict in ("under|below|less than|cheaper than", "over|above|more than")
)
_MOST = 16
_LONG_ORDINALS = [long for long, _ in ORDINALS]
_PLACES = {"top": 0} | {
    name: place
    for place, names in enumerate(ORDINALS)
    for name in (*names, CARDINALS[place], str(place + 1))
}
_SPELT = {"ten": 10, "twenty": 20, "thirty": 30, "forty": 40, "fifty": 50, "sixty": 60}
_SPELT |= {"seventy": 70, "eighty": 80, "ninety": 90, "hundred": 100, "thousand": 1000}
_TIMES = {"two": 2, "three": 3, "four": 4, "five": 5}
_AMOUNT = re.compile(
    r"(?P<digits>\d{1,3}(?:,\d{3})+|\d{1,9})(?P<cents>[.,]\d\d?)?(?P<k>k\b)?(?!\d|st|nd|rd|th)"
    rf"|\b(?:(?P<times>{'|'.join(_TIMES)}) )?(?P<spelt>{'|'.join(_SPELT)})\b",
    re.IGNORECASE,
)


class Span(NamedTuple):
    """Characters of a turn, with a tag or key."""

    key: str
    start: int
    end: int

    def overlaps(self, start: int, end: int) -> bool:
        return self.start < end and start < self.end


class Mention(NamedTuple):
    """A slot that some words could mean."""

    slot: Slot
    start: int
    end: int


@functools.lru_cache(10_000)
def _as_ordinal(word: str) -> str:
    return next(iter(difflib.get_close_matches(word, _LONG_ORDINALS, 1, 0.8)), word)


def places(said: Sequence[Word], count: int) -> dict[int, Word]:
    """The places of a list of `count` that some word could name, with that word."""
    plain = ["", *(word.plain for word in said), "", ""]
    found: dict[int, Word] = {}
    for at, word in enumerate(said, 1):
        name = _as_ordinal(word.plain)
        place = _PLACES.get(name.removeprefix("no") if name[2:].isdigit() else name)
        if name == "one" and plain[at - 1] not in ("number", "no", "option", "item"):
            continue
        if name in ("last", "final", "bottom"):
            place = count - 1 - ("second" in plain[max(at - 2, 0) : at] or plain[at - 1] == "2nd")
        elif name == "middle":
            place = (count - 1) // 2
        elif plain[at + 1] == "last" or plain[at + 1 : at + 3] == ["to", "last"]:
            continue
        if place is not None and plain[at - 1] in ("first", "top", "last"):  # "The first two".
            start = count - place - 1 if plain[at - 1] == "last" else 0
            found |= dict.fromkeys(range(start, start + place + 1), word)
        elif place is not None:
            found[place] = word
    return found


def spelt_words(text: str, finder: Finder) -> list[Word]:
    """The words of a turn, with typos of values put right."""
    return [
        word
        if finder.is_word(text[word.start : word.end].lower()) or (word.plain,) in finder.lexicon
        else word._replace(plain=finder.corrected(word.plain, text[word.start : word.end].lower()))
        for word in words(text)
    ]


def known_values(said: Sequence[Word], finder: Finder) -> list[Mention]:
    """The lexicon's phrases among the words, the longest first where they overlap."""
    found, at = [], 0
    while at < len(said):
        for length in range(min(4, len(said) - at), 0, -1):
            keys = finder.lexicon.get(tuple(word.plain for word in said[at : at + length]), {})
            if keys:
                break
        start, end = said[at].start, said[at + length - 1].end
        found += [Mention(Slot(k, finder.stand_in(k, v)), start, end) for k, v in keys.items()]
        at += length
    return found


def mentions(
    text: str, said: Sequence[Word], spans: Sequence[Span], finder: Finder
) -> list[Mention]:
    """Each value as wanted and as unwanted, and each number as each kind of price."""
    found = known_values(said, finder)
    for span in spans:
        written = text[span.start : span.end].lower()
        inside = [one for one in found if span.overlaps(one.start, one.end)]
        if span.key == "ref" or set(phrase(written)) <= FILLERS:
            continue
        if span.key == "looks":
            found.append(Mention(Slot("looks", written), span.start, span.end))
        elif not any(one.slot.key in (span.key, "type", "brand") for one in inside):
            slot = Slot(span.key, finder.stand_in(span.key, written))
            found.append(Mention(slot, span.start, span.end))
    found = found[:_MOST]
    found += [
        one._replace(slot=Slot(NOT + one.slot.key, one.slot.value))
        for one in found
        if one.slot.key != "looks"
    ]
    amounts = list(_AMOUNT.finditer(text))[:4]
    for amount in amounts:
        if amount["spelt"]:
            times = _TIMES.get((amount["times"] or "").lower(), 1)
            value = float(_SPELT[amount["spelt"].casefold()] * times)
        else:
            cents = (amount["cents"] or "").replace(",", ".")
            value = float(amount["digits"].replace(",", "") + cents) * (1000 if amount["k"] else 1)
        under, over = (CENT * bool(way.search(text, 0, amount.start())) for way in (_UNDER, _OVER))
        bounds = dict(zip(PRICES, (value - under, value + over, value), strict=True))
        for key in (
            PRICES[:1] if under else PRICES[1:2] if over else PRICES[: 2 + (len(amounts) < 2)]
        ):
            found.append(Mention(Slot(key, f"{bounds[key]:.12g}"), *amount.span()))
    return found
