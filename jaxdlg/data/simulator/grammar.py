"""Wording, from text files of templates.

`[name]` opens a section with a template a line. In a template `{a|b|}` is a choice, which may
nest; `@name` stands for a line of another section; `<name>` is a gap that the caller fills.
"""

import random
import re
import zlib
from pathlib import Path

_CHOICE = re.compile(r"\{([^{}]*)\}")
_INCLUDE = re.compile(r"@([\w-]+)")
_GAP = re.compile(r"<(\w+)>")
_SPLIT_OF = ("test", "test", "dev", *["train"] * 7)


class Grammar:
    """The templates of a file that lies `beside` a module."""

    def __init__(self, name: str, beside: str = __file__) -> None:
        self.sections: dict[str, list[str]] = {}
        text = Path(beside).with_name(name).read_text(encoding="utf-8")
        for line in text.splitlines():
            if line.startswith("["):
                section = self.sections[line[1:-1]] = []
            elif line and not line.startswith("#"):
                section.append(line)

    def phrasing(self, section: str, rng: random.Random, split: str | None = None) -> str:
        """A template with its choices made. Each such phrasing belongs to one `split` only."""
        while True:
            text, count = f"@{section}", 1
            while count:
                text, included = _INCLUDE.subn(lambda m: rng.choice(self.sections[m[1]]), text)
                text, chosen = _CHOICE.subn(lambda m: rng.choice(m[1].split("|")), text)
                count = included + chosen
            text = re.sub(r" (?=[?,.!])", "", " ".join(text.split()))
            if split in (None, split_of(text)):
                return text


def split_of(phrasing: str) -> str:
    """The split that may use a phrasing. Case and punctuation do not make it another."""
    words = " ".join(re.findall(r"[\w<>]+", phrasing.lower()))
    return _SPLIT_OF[zlib.crc32(words.encode()) % len(_SPLIT_OF)]


def fill(phrasing: str, **gaps: str) -> str:
    """Fills the gaps. What is filled in is never read as a template."""
    return _GAP.sub(lambda match: gaps[match[1]], phrasing)
