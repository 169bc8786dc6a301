"""Reads a prepared corpus. Tables are mapped, not loaded."""

import functools
import json
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jaxdlg.data.cutting import SIZES, Example, Options, Utterance
from jaxdlg.data.knowledge import Knowledge
from jaxdlg.data.picture_table import EXTRAS
from jaxdlg.data.vocabulary import Vocabulary

FORMAT = 1


def load_array(folder: Path, name: str) -> np.ndarray:
    """Maps one of a prepared folder's arrays."""
    return np.asarray(np.load(folder / f"{name}.npy", mmap_mode="r"))


def load_knowledge(folder: Path) -> Knowledge:
    """Maps the products, product types and celebrities."""
    return Knowledge(*(load_array(folder, name) for name in Knowledge._fields))


class Prepared:
    """What all splits share."""

    def __init__(self, folder: Path, options: Options) -> None:
        self.folder, self.options = folder, options
        self.about = json.loads((folder / "about.json").read_bytes())
        self.vocabulary = Vocabulary((folder / "tokenizer.json").read_text(encoding="utf-8"))
        self.knowledge = load_knowledge(folder)
        self.main_picture = load_array(folder, "products")[:, 0]
        self.slices = load_array(folder, "slices")
        whole = self.about["whole_pictures"]
        self.means = self.slices[:, 0, :-EXTRAS] if whole else load_array(folder, "means")

    @functools.cached_property
    def product_ids(self) -> list[str]:
        """The ids of the entities 1, 2, ..."""
        return json.loads((self.folder / "product_ids.json").read_bytes())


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


class Split:
    """The examples of one split, by number."""

    def __init__(self, prepared: Prepared, name: str) -> None:
        from jaxdlg.data.builder import Records  # TFDS is slow to import; workers do not need it.

        self.prepared = prepared
        sizes = load_array(prepared.folder, f"{name}.sizes")
        self.sizes = dict(zip(SIZES, sizes.T, strict=False))
        self.round_sizes = sizes[:, len(SIZES) :].reshape(len(sizes), -1, 3)
        self.products = load_array(prepared.folder, f"{name}.products")
        self._ends = load_array(prepared.folder, f"{name}.ends")
        self._record = functools.lru_cache(4096)(
            Records(prepared.folder / "tfds", name).__getitem__
        )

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
