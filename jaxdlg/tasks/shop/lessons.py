"""A shop's training examples, from a simulated shopper."""

import dataclasses
import itertools
import random
from collections.abc import Iterator, Sequence

import numpy as np
from tqdm import tqdm

from jaxdlg.record import Item
from jaxdlg.shopping.finder import Finder
from jaxdlg.shopping.policy import TEMPLATES, Policy, Sentence
from jaxdlg.shopping.shopper import Labelled, Shopper
from jaxdlg.tasks.joined.layout import Clause, Example
from jaxdlg.tasks.joined.wording import Wording
from jaxdlg.tasks.shop import turns

_MOST_PRODUCTS = 3000  # Conversations are simulated over this many at most.


class Simulation:
    """Shoppers in a shop whose products are drawn from `items`."""

    def __init__(self, items: Sequence[Item], wording: Wording, seed: int) -> None:
        rng = np.random.default_rng(seed)
        items = [items[row] for row in rng.permutation(len(items))[:_MOST_PRODUCTS]]
        vocabulary = sorted(wording.tokenizer.get_vocab().items(), key=lambda pair: pair[1])
        words_by_use = [word for word, _ in vocabulary if word.isascii() and word.isalpha()]
        items = [_varied(item, words_by_use, rng) for item in items]
        # Lists need only vary here, so random vectors stand in for pictures and phrases.
        looks = rng.normal(size=(len(items), 8)).astype(np.float32)
        finder = Finder(items, wording.is_word, wording.name)
        self._policy = Policy(finder, looks, lambda phrase: looks[len(phrase) % len(looks)])
        self._wording, self._other_words = wording, words_by_use[:10_000]

    def examples(self, seed: str, count: int) -> list[Example]:
        """`count` turns."""
        rng = random.Random(seed)

        def endless() -> Iterator[Labelled]:
            while True:
                yield from Shopper(self._policy, self._other_words, rng).play()

        played = itertools.islice(endless(), count)
        progress = tqdm(played, "simulating", count, leave=False, delay=3, disable=None)
        # A sentence depends on its act alone, so the acts are taught in turn, rare ones too.
        acts = itertools.cycle(map(_taught, TEMPLATES))
        return [
            _example(turn, self._wording, clause)
            for turn, clause in zip(progress, acts, strict=False)
        ]


def _example(turn: Labelled, wording: Wording, clause: Clause) -> Example:
    utterance = turns.Utterance(turn.text, wording)
    return Example(
        utterance.tagged(turn.spans),
        utterance.view(turn.candidates, turn.situation),
        np.array(turn.intentions, np.int8),
        np.array(turn.carried, np.int8),
        [clause],
    )


def _varied(item: Item, words: Sequence[str], rng: np.random.Generator) -> Item:
    """Some products get a made-up name or brand, as products that are added later will have."""

    def made_up() -> str:
        first, second = (words[at] for at in rng.integers(len(words) // 4, len(words), 2))
        return (first, f"{first} {second}", first[:4] + second[-4:])[rng.integers(3)]

    brand = {"brand": made_up()} if rng.random() < 0.15 else {}
    title = f"{item.title} {made_up()}" if rng.random() < 0.5 else item.title
    return dataclasses.replace(item, title=title, attributes={**item.attributes, **brand})


def _taught(act: str) -> Clause:
    words = TEMPLATES[act].split()
    roles = [word[1:-1] for word in words if word[0] == "<"]
    target = [roles.index(word[1:-1]) if word[0] == "<" else word for word in words]
    return turns.clause(Sentence(act, dict.fromkeys(roles, "")))._replace(target=target)
