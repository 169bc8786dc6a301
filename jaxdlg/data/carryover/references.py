"""Splits an English utterance into what a dual encoder can judge and what it cannot.

The encoder judges descriptions. It is blind to negation, order and price, which are read here.
"""

import re
from dataclasses import dataclass

MAX_CHARACTERS = 1000
ORDINALS = (
    "first",
    "second",
    "third",
    "fourth",
    "fifth",
    "sixth",
    "seventh",
    "eighth",
    "ninth",
    "tenth",
)
_NUMBERS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_ORDINAL = rf"{'|'.join(ORDINALS)}|\d{{1,4}}(?:st|nd|rd|th)"
_THING = r"(?:ones?|items?|options?|products?|pictures?|photos?|images?|videos?|clips?)"
_PLACE = re.compile(
    rf"\b(?P<back>{_ORDINAL}) (?:(?:to|from)(?: the)? )?(?:last|end|right)\b"
    rf"|\b(?P<end>first|last) (?P<count>{'|'.join(_NUMBERS[1:])}|\d)\b"
    rf"|\b(?P<ordinal>{_ORDINAL})\b(?: from the left)?"
    rf"|(?:\b(?:number|item|option) |#)(?P<number>\d{{1,4}}|{'|'.join(_NUMBERS)})\b"
    r"|\b(?P<word>last|leftmost|rightmost)\b"
    rf"|\b(?P<side>left|right|middle)(?= {_THING})"
    rf"|(?:^|\b{_THING} )(?:on|in|at) the (?:far )?(?P<edge>left|right|middle)\b"
)
_LEAD = re.compile(
    r"(?:(?:ok(?:ay)?|and|also|yes|so|then|next|please|(?:how|what) about|no(?=,)"
    r"|do you (?:also |still )?(?:have|see)|i (?:also |still )?(?:have|got|see|want|like|mean|need)"
    r"|i'?(?:ll|d) (?:take|have|like)|(?:show|give|get) me|select|choose|pick|is|are|has|have"
    r"|(?:a |the )?(?:picture|photo|image|pic|video|clip) (?:of|with|about)|the ones? with"
    r"|there is)\b[ ,.:!]*)*"
)
_NEGATION = re.compile(
    r"\b(?:(?:all|any|every)(?:thing| one| of them)? but|except|other than|not|no|without|less"
    r"|lacks?|instead of|rather than|(?:is|are)n'?t|do(?:es)?n'?t (?:have|want|like))"
    r" (?P<clause>[^,.;?]*?)(?=[,.;?]|\b(?:and|but|with)\b|$)"
)
_CHEAP = re.compile(r"\b(?:cheap(?:er|est)|(?:less|least) expensive|lowe(?:r|st)[ -]priced?)\b")
_DEAR = re.compile(
    r"\b(?:(?:dear|prici)(?:er|est)|mo(?:re|st) expensive|highe(?:r|st)[ -]priced?)\b"
)
_ANCHOR = re.compile(r"\b(?:than|like|similar to) (?:the )?$")
_ALL = re.compile(r"(?:all|both|every(?:thing)?)\b")
_NOTHING = re.compile(r"(?:none|neither|nothing)(?: (?:of|one)\b.*|,.*| thanks?.*)?\W*")
_FILLER = re.compile(
    rf"\b(?:{_THING}|the|a|an|that|this|these|those|it|them|of|and|or|on|in|is|are|which|please|i"
    r"|all|both|every|everything|anything|than|thanks|instead|but|like|similar|to)\b"
)
_WORD = re.compile(r"[^\W_]+")


@dataclass(frozen=True, slots=True)
class Reference:
    """How an utterance picks from a list. Places count from 0."""

    wanted: str = ""
    unwanted: str = ""
    named: frozenset[int] = frozenset()  # May lie off the screen.
    excluded: frozenset[int] = frozenset()
    price: int = 0  # -1 asks for cheap, 1 for dear.
    several: bool = False
    nothing: bool = False


def content(text: str) -> list[str]:
    """The words of lower-case `text` that could describe something."""
    return _WORD.findall(_FILLER.sub(" ", text))


def parse(utterance: str, count: int) -> Reference:
    """Reads what was said of a list of `count` items."""
    text = " ".join(utterance[:MAX_CHARACTERS].lower().replace("\u2019", "'").split())
    text = _LEAD.sub("", text, count=1)
    if _NOTHING.fullmatch(text):
        return Reference(nothing=True)
    # "Both talking on phones" and "all black" describe one picture.
    brief = len(content(text)) <= 2 and not re.fullmatch(r"all \w+\W*", text)
    several = "ones" in _WORD.findall(text) or bool(brief and _ALL.match(text))
    price = -1 if _CHEAP.search(text) else 1 if _DEAR.search(text) else 0
    text = _DEAR.sub("", _CHEAP.sub("", text))
    several |= bool(re.match(r"(?:all|everything)(?: of them)? (?:but|except)\b", text))
    unwanted, excluded, _ = _places(" ".join(_NEGATION.findall(text)), count)
    wanted, named, anchors = _places(_NEGATION.sub(" ", text), count)
    return Reference(wanted, unwanted, named, excluded | anchors, price, several or len(named) > 1)


def _places(text: str, count: int) -> tuple[str, frozenset[int], frozenset[int]]:
    """The description in `text`, the places that it names, and those that it compares with."""
    rest = _PLACE.sub(" ", text)
    named: set[int] = set()
    anchors: set[int] = set()
    # In a longer description, "first" and "on the left" are about what the picture shows.
    if len(content(rest)) <= (2 if rest.lstrip().startswith(("the ", "like ")) else 1):
        for found in _PLACE.finditer(text):
            compared = _ANCHOR.search(text, 0, found.start())
            (anchors if compared else named).update(_meant(found, count))
        text = rest
    return " ".join(text.split()) if content(text) else "", frozenset(named), frozenset(anchors)


def _meant(found: re.Match[str], count: int) -> range | list[int]:
    if found["count"]:
        many = _number(found["count"])
        return range(many) if found["end"] == "first" else range(count - many, count)
    if found["back"]:
        return [count - _number(found["back"])]
    if word := found["ordinal"] or found["number"]:
        return [_number(word) - 1]
    word = found["word"] or found["side"] or found["edge"]
    return [0 if word.startswith("left") else count // 2 if word == "middle" else count - 1]


def _number(word: str) -> int:
    for names in (ORDINALS, _NUMBERS):
        if word in names:
            return names.index(word) + 1
    return int(word.rstrip("stndrh"))
