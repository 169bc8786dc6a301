"""Shoppers' words, in a form in which they can be compared with a catalogue's."""

import functools
import re
import unicodedata
from typing import NamedTuple

from jaxdlg.data.simulator.grammar import Grammar

_WORD = re.compile(r"\bt[- ]?shirts?\b|[^\W_]+(?:['\u2019]s\b)?", re.IGNORECASE)
_PLURALS = (
    (r"(?<=[lr])ves$", "f"),
    (r"(?<=..[^d])ies$", "y"),
    (r"(?<=ch|sh|ss)es$|(?<=x)es$|(?<=..[^s])s$", ""),
)
_LISTS = Grammar("words.txt", __file__).sections

Phrase = tuple[str, ...]


class Word(NamedTuple):
    """A word's plain form, and where it stands."""

    plain: str
    start: int
    end: int


@functools.lru_cache(100_000)
def plain(word: str) -> str:
    """Lower-case, singular, and without accents or marks."""
    word = "".join(filter(str.isalnum, unicodedata.normalize("NFKD", word.lower())))
    for pattern, ending in _PLURALS:
        singular, changed = re.subn(pattern, ending, word)
        if changed:
            return singular
    return word


def plural(noun: str) -> str:
    """The regular plural; a noun that looks plural already stays as it is."""
    if noun.endswith(("ch", "sh", "ss", "x")):
        return f"{noun}es"
    return noun if noun.endswith(("s", "wear")) else f"{noun}s"


def words(text: str) -> list[Word]:
    """The words of a text."""
    return [Word(plain(found[0]), *found.span()) for found in _WORD.finditer(text)]


@functools.lru_cache(100_000)
def phrase(text: str) -> Phrase:
    """The plain words of a text."""
    return tuple(map(plain, _WORD.findall(text)))


GROUPS = {
    key: [line.split(", ") for line in _LISTS[key]]
    for key in ("type", "colour", "material", "pattern", "gender")
}
"""By key, values that may stand in for one another where a catalogue lacks one."""

KINDS = {
    phrase(general): kinds.split(", ")
    for general, kinds in (line.split(": ") for line in _LISTS["kinds"])
}
"""The types that a more general one takes in."""

FILLERS = frozenset(phrase(" ".join(_LISTS["fillers"])))
"""Words that say nothing about a product."""
