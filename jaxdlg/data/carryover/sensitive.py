"""The filter of the paper's ethics statement, for training phrases that describe people."""

import re
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from jaxdlg.data import files
from jaxdlg.errors import InputError

LEVELS = ("none", "attributes", "people")


def make_filter(level: str, path: str = "") -> Callable[[str], bool]:
    """Returns the test of whether a phrase is to be dropped. `path` replaces the word list."""
    if level not in LEVELS:
        raise InputError(f"data.filter is {level!r}, but must be one of: {', '.join(LEVELS)}")
    lists: dict[str, set[str]] = defaultdict(set)
    heading = "always"
    for line in files.read_lines(path or Path(__file__).with_suffix(".txt")):
        line = line.partition("#")[0].strip().lower()
        if line.startswith("["):
            heading = line.strip("[]")
        else:
            lists[heading].update(word + end for word in line.split() for end in ("", "s"))
    always = lists["always"] | (lists["people"] if level == "people" else set())
    persons = lists["people"] | lists["anyone"]

    def drops(phrase: str) -> bool:
        describing = 0  # How many more words an attribute that was just said can reach.
        for word in re.findall(r"\w+", phrase.lower()):
            if word in always or (describing > 0 and word in persons):
                return True
            describing = 0 if word in lists["things"] else describing - 1
            describing = 2 if word in lists["before a person"] else describing
        return False

    return drops if level != "none" else lambda phrase: False
