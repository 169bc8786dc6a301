"""Reads a prepared corpus. Tables are mapped, not loaded."""

import functools
import json
from pathlib import Path
from typing import Any

import numpy as np

from jaxdlg.data.cuts import EXTRAS, Cuts, Tables
from jaxdlg.data.cutting import Options
from jaxdlg.data.knowledge import Knowledge
from jaxdlg.data.vocabulary import Vocabulary

FORMAT = 1


def load_array(folder: Path, name: str) -> np.ndarray:
    """Maps one of a prepared folder's arrays."""
    return np.asarray(np.load(folder / f"{name}.npy", mmap_mode="r"))


def load_knowledge(folder: Path) -> Knowledge:
    """Maps the products, product types and celebrities."""
    return Knowledge(*(load_array(folder, name) for name in Knowledge._fields))


class Prepared(Tables):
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

    def __reduce__(self) -> tuple[Any, ...]:
        return Prepared, (self.folder, self.options)

    @functools.cached_property
    def product_ids(self) -> list[str]:
        """The ids of the entities 1, 2, ..."""
        return json.loads((self.folder / "product_ids.json").read_bytes())


class Split(Cuts):
    """The examples of one split."""

    prepared: Prepared

    def __init__(self, prepared: Prepared, name: str) -> None:
        from jaxdlg.data.builder import Records  # TFDS is slow to import; workers do not need it.

        sizes, ends, products = (
            load_array(prepared.folder, f"{name}.{part}") for part in ("sizes", "ends", "products")
        )
        record = functools.lru_cache(4096)(Records(prepared.folder / "tfds", name).__getitem__)
        super().__init__(prepared, record, sizes, ends, products)
        self._name = name

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process maps the same files."""
        return Split, (self.prepared, self._name)
