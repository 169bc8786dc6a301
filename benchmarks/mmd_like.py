"""Made-up dialogs with MMD's statistics (UniTranSeR's Table 8), for timing only.

A dialog has 40 turns. Questions average 12 words and replies 14, a fifth of which are shorter
than 4; two replies in five show 4 pictures, with 4 negatives. Words follow Zipf's law.
"""

import functools
import itertools
import string
import zlib
from collections.abc import Iterator

import numpy as np
from ml_collections import ConfigDict

from jaxdlg import config as configs
from jaxdlg import paths
from jaxdlg.data.corpus import Corpus
from jaxdlg.record import INTENTIONS, Dialog, Item, Triple, Turn
from jaxdlg.writing import write_whole

PRODUCTS = 2000
_A_JOB = 250
_WORDS = 30_000
_ATTRIBUTES = ("colour", "brand", "material", "gender", "style", "fit")


@functools.cache
def _lexicon() -> tuple[np.ndarray, np.ndarray]:
    """Words of one to three syllables, the short ones commonest, and their cumulative shares."""
    syllables = [a + b for a in "bdfgklmnprstvz" for b in "aeiou"]
    spellings = (itertools.product(syllables, repeat=count) for count in (1, 2, 3))
    words = np.array(list(map("".join, itertools.islice(itertools.chain(*spellings), _WORDS))))
    weights = 1 / np.arange(1, len(words) + 1)
    return words, np.cumsum(weights / weights.sum())[:-1]


def config() -> ConfigDict:
    """`mmd:paper` with made-up word pieces, as many as BERT's, so that nothing is downloaded."""
    letters = [*string.ascii_lowercase, *string.digits, *string.punctuation]
    pieces = [*letters, *(f"##{letter}" for letter in letters), "type", *_lexicon()[0]]
    folder, paper = paths.cache_dir("made-up-pieces"), configs.load("mmd:paper")
    write_whole(folder / "vocab.txt", "\n".join([*pieces, *_ATTRIBUTES, "price", "match"]).encode())
    paper.data.tokenizer = str(folder)
    return paper


def words(rng: np.random.Generator, count: float | np.integer) -> str:
    """A text of about `count` words."""
    known, edges = _lexicon()
    return " ".join(known[edges.searchsorted(rng.random(max(1, round(float(count)))))])


def products(count: int = PRODUCTS, seed: int = 0) -> list[Item]:
    """Products with six attributes and a price."""
    rng = np.random.default_rng(seed)
    return [
        Item(
            str(n),
            words(rng, 6),
            f"type{n % 50}",
            float(n % 90 + 10),
            (f"{n}.jpg",),
            {key: words(rng, 1 + rng.integers(2)) for key in _ATTRIBUTES},
        )
        for n in range(count)
    ]


def dialogs(first: int, count: int) -> Iterator[Dialog]:
    """The dialogs numbered from `first`."""
    names = list(INTENTIONS)
    for number in range(first, first + count):
        rng, turns = np.random.default_rng(number), []
        for _ in range(20):
            label = (names[rng.integers(len(names))],)
            turns.append(Turn("user", words(rng, rng.gamma(4, 3)), intentions=label))
            length = rng.integers(1, 4) if rng.random() < 0.2 else 3.5 + rng.gamma(2, 6.75)
            pictures = [f"{n}.jpg" for n in rng.integers(PRODUCTS, size=8 * (rng.random() < 0.4))]
            shown, wrong = tuple(pictures[:4]), tuple(pictures[4:])
            turns.append(Turn("system", words(rng, length), shown, negatives=wrong))
        yield Dialog(str(number), tuple(turns))


def knowledge() -> list[Triple]:
    """Four style tips a type."""
    return [Triple(f"type{n}", "match", f"type{(n + k) % 50}") for n in range(50) for k in range(4)]


class _Pictures:
    feature_size = 2048

    def path(self, name: str) -> None:
        return None

    def features(self, name: str) -> np.ndarray:
        return np.random.default_rng(zlib.crc32(name.encode())).random(2048, np.float32)


def corpus(count: int = 500) -> Corpus:
    """`count` training dialogs, with a few for dev."""
    train = [functools.partial(dialogs, first, _A_JOB) for first in range(0, count, _A_JOB)]
    splits = {"train": train, "dev": [functools.partial(dialogs, count, 8)]}
    return Corpus(f"mmd-like 2 {count}", splits, INTENTIONS, [products], knowledge(), _Pictures())
