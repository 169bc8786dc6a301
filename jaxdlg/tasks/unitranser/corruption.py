"""The masked and mismatched copies of utterances that MLM, MPM, ITM and WPA learn from.

Each example gives a masked copy of one context utterance: its latest with both words and a
picture, or else its last. One with both also gives an unmasked pair, without knowledge.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from jaxdlg.data.cuts import Cut, Cuts
from jaxdlg.data.cutting import Utterance
from jaxdlg.models import inputs
from jaxdlg.tasks.draw import Draw
from jaxdlg.tasks.unitranser.layout import TripleLayout, UtteranceLayout, ints

_OCCUPIED = 0.05
"""The share of a slice that must differ from the background for the product to be there."""


@dataclass(frozen=True)
class Noise:
    """Table 6's rates."""

    mask_probability: float
    mask_length: int
    replace_probability: float

    def masks(self, words: np.ndarray) -> np.ndarray:
        """How many words are masked: the nearest count to the rate, at least one."""
        count = np.clip(np.rint(words * self.mask_probability), 1, self.mask_length)
        return np.minimum(count, words).astype(np.int32)


def costs(split: Cuts, noise: Noise) -> dict[str, np.ndarray]:
    """The room that each example's copies take."""
    words, pictures, knowledge = split.round_sizes[np.arange(len(split)), split.sizes["copied"]].T
    pairs = (split.sizes["pair_picture"] > 0).astype(np.int32)
    return {
        "corrupted.words": words * (1 + pairs),
        "corrupted.pictures": pictures + pairs,
        "corrupted.knowledge": knowledge,
        "pairs": pairs,
        "paired": words * pairs,
        "masks": noise.masks(words),
    }


class CorruptedLayout:
    """A pack's copies: the masked ones by slot, then the pairs."""

    def __init__(
        self, split: Cuts, slots: int, capacity: Mapping[str, int], noise: Noise, draw: Draw
    ) -> None:
        self._split, self._noise = split, noise
        count = slots + capacity["pairs"]
        self._layout = UtteranceLayout(split.prepared, count, capacity, "corrupted")
        self._masked, self._true = ints(capacity["masks"], -1), ints(capacity["masks"])
        self._patches = np.zeros((capacity["corrupted.pictures"], inputs.SLICES), bool)
        self._matched = ints(count, -1)
        self._alignment = ints((capacity["corrupted.words"], inputs.SLICES))
        self._paired = ints(capacity["paired"], -1)
        self._masks, self._next_pair = 0, slots
        pictures = split.sizes["pair_picture"][draw.batch]
        self._batch_pictures = pictures[pictures > 0]

    def add(
        self, slot: int, index: int, cut: Cut, triples: TripleLayout, rng: np.random.Generator
    ) -> None:
        """Appends the copies of example `index`."""
        place = self._split.sizes["copied"][index]
        utterance, layout = cut.context[place], self._layout
        assert utterance is not None
        start, length = layout.word_count, utterance.end - utterance.start
        layout.add(slot, utterance, cut.tokens, triples.linked(slot, place))
        masked = start + rng.permutation(length)[: self._noise.masks(np.array(length))]
        rows = slice(self._masks, self._masks + len(masked))
        self._masked[rows], self._true[rows] = masked, layout.words[masked]
        layout.words[masked] = inputs.MASK
        self._masks += len(masked)
        if utterance.picture:
            hidden = rng.random(inputs.SLICES) < self._noise.mask_probability
            self._patches[layout.picture_count - 1] = hidden
            if length:
                self._add_pair(utterance, cut, rng)

    def _add_pair(self, utterance: Utterance, cut: Cut, rng: np.random.Generator) -> None:
        others = self._batch_pictures[self._batch_pictures != utterance.picture]
        replaced = rng.random() < self._noise.replace_probability and len(others) > 0
        if replaced:
            utterance = utterance._replace(picture=rng.choice(others))
        else:
            table = self._table(utterance, cut.tokens[utterance.start : utterance.end], rng)
            self._alignment[self._layout.word_count :][: len(table)] = table
        self._layout.add(self._next_pair, utterance, cut.tokens, np.zeros(0))
        self._matched[self._next_pair] = not replaced
        self._next_pair += 1

    def _table(
        self, utterance: Utterance, words: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """T: words that name the product's values, with the slices it is in; as many others."""
        prepared = self._split.prepared
        values = prepared.knowledge.facts(utterance.product)[:, 1 + inputs.RELATION_TOKENS :]
        names = (words[:, None] == values.ravel()).any(-1)
        occupied = prepared.slices[utterance.picture, :, -1] > _OCCUPIED
        table = (names[:, None] & np.broadcast_to(occupied, inputs.SLICES)).astype(np.int32)
        table.flat[rng.permutation(np.flatnonzero(table == 0))[: table.sum()]] = -1
        return table

    def finish(self) -> inputs.Corrupted:
        """The arrays."""
        paired = np.flatnonzero(self._alignment.any(-1))
        self._paired[: len(paired)] = paired
        return inputs.Corrupted(
            self._layout.finish(),
            self._masked,
            self._true,
            self._patches,
            self._matched,
            self._alignment,
            self._paired,
        )
