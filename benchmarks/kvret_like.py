"""Made-up dialogs with the lengths of KVRET's training split, for timing only."""

import functools
from collections.abc import Iterator

import numpy as np

from benchmarks.mmd_like import words
from jaxdlg.data.corpus import Corpus
from jaxdlg.data.kvret import DOMAINS
from jaxdlg.record import Dialog, Route, Triple, Turn

# The middles of twenty equal shares of the real split.
_QUESTION = (1, 1, 2, 2, 3, 4, 4, 5, 6, 6, 7, 7, 8, 9, 9, 10, 11, 13, 14, 18)
_REPLY = (2, 3, 3, 3, 4, 4, 5, 6, 7, 8, 9, 9, 10, 11, 12, 13, 15, 16, 19, 25)
_EXCHANGES = (1, 1, 2, 2, 2, 2, 2, 2, 2, 3, 3, 3, 3, 3, 3, 3, 3, 4, 4, 4)
_TABLES = {
    (8, 148): 0.33,
    (0, 0): 0.17,
    (8, 40): 0.16,
    (7, 35): 0.16,
    (6, 20): 0.18,
}  # Rows, facts.


def dialogs(first: int, count: int) -> Iterator[Dialog]:
    """The dialogs numbered from `first`."""
    for number in range(first, first + count):
        rng, turns = np.random.default_rng(number), []
        for _ in range(rng.choice(_EXCHANGES)):
            turns.append(Turn("user", words(rng, rng.choice(_QUESTION)), intentions=DOMAINS[:1]))
            turns.append(Turn("system", words(rng, rng.choice(_REPLY))))
        rows, size = rng.choice(list(_TABLES), p=list(_TABLES.values()))
        facts = [Triple(f"type{n % rows}", words(rng, 1), words(rng, 1)) for n in range(size)]
        yield Dialog(str(number), tuple(turns), tuple(facts))


def corpus() -> Corpus:
    """As many training dialogs as KVRET has, and a few for dev."""
    splits = {"train": (0, 2421), "dev": (2421, 8)}
    jobs = {name: [functools.partial(dialogs, *span)] for name, span in splits.items()}
    return Corpus("kvret-like", jobs, dict.fromkeys(DOMAINS, Route.INTENTION_AWARE))
