"""UniTranSeR's examples by number, whether their records are on disk or in memory."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from jaxdlg.data.cutting import SIZES, Example, Options, Utterance
from jaxdlg.data.knowledge import Knowledge
from jaxdlg.data.vocabulary import Vocabulary

EXTRAS = 3
"""Columns after a slice's features: its width, its height, and how much of it is not background."""


@dataclass(eq=False)
class Tables:
    """What the numbers in records stand for. Row 0 of each table is "none"."""

    options: Options
    vocabulary: Vocabulary
    knowledge: Knowledge
    main_picture: Int[np.ndarray, " products"]
    slices: Float[np.ndarray, "pictures slices features_and_extras"]
    means: Float[np.ndarray, "pictures features"]


class Cut(NamedTuple):
    """One example, taken out of its dialog's record."""

    context: list[Utterance | None]  # A round each, oldest first.
    tokens: np.ndarray
    memory: list[list[int]]
    facts: Knowledge
    intention: int
    reply: np.ndarray
    shown: np.ndarray
    negatives: np.ndarray
    turn: int
    original: np.ndarray  # JSON: the dialog's id, its turns as written, and its facts' values.


class Cuts:
    """Examples by number. `ends` counts them up to each dialog; `products` are those shown."""

    def __init__(
        self,
        prepared: Tables,
        record: Callable[[int], Mapping[str, np.ndarray]],
        sizes: Int[np.ndarray, "examples sizes"],
        ends: Int[np.ndarray, " dialogs"],
        products: Int[np.ndarray, " products"],
    ) -> None:
        self.prepared, self.products = prepared, products
        self.sizes = dict(zip(SIZES, sizes.T, strict=False))
        self.round_sizes = sizes[:, len(SIZES) :].reshape(len(sizes), -1, 3)
        self._record, self._ends = record, ends

    def __len__(self) -> int:
        return len(self.round_sizes)

    def __getitem__(self, index: int) -> Cut:
        dialog = int(self._ends.searchsorted(index, side="right"))
        record = self._record(dialog)
        example = Example(*record["examples"][index - self._ends[dialog]].tolist())
        rows = record["utterances"][example.context_start : example.context_end].tolist()
        missing = [None] * (self.prepared.options.context - len(rows))
        return Cut(
            context=[*missing, *map(Utterance._make, rows)],
            tokens=record["tokens"],
            memory=record["memory"][example.memory_start : example.memory_end].tolist(),
            facts=Knowledge(*(record[name] for name in Knowledge._fields)),
            intention=example.intention,
            reply=record["tokens"][example.reply_start : example.reply_end],
            shown=record["candidates"][example.shown_start : example.negatives_start],
            negatives=record["candidates"][example.negatives_start : example.negatives_end],
            turn=example.turn,
            original=record["original"],
        )
