"""Reads the vectors of MMD's Annoy index, and the pickle that says whose each one is."""

import pickle
from typing import Any, NoReturn

import numpy as np
from etils import epath
from jaxtyping import Float

from jaxdlg.data.mmd import listing
from jaxdlg.errors import InputError

FEATURES = 4096


def vectors(path: epath.Path) -> Float[np.ndarray, "nodes features"]:
    """Maps the file into memory. Row i is item i; the search trees' nodes follow the items.

    A node is a header and a vector. The header has three 4-byte words under the angular metric
    and four under the Euclidean, and the file does not say which it uses. The first word counts
    the items below the node: at most 1 in an item's node, and all of them in the last.
    """
    if not listing.is_local(path):
        raise InputError(f"{path} is mapped into memory, so it must be on a local or mounted disk")
    size = path.stat().length
    for header in 3, 4:
        if size and size % (4 * (header + FEATURES)) == 0:
            nodes = np.memmap(path, "<f4", "r").reshape(-1, header + FEATURES)
            below = nodes[:, 0].view("<i4")
            items = int(below[-1])
            if 0 < items <= len(nodes) and np.isin(below[: min(items, 64)], (0, 1)).all():
                return nodes[:items, header:]
    raise InputError(f"{path} is cut off, or is not an Annoy index of {FEATURES} features")


def rows(path: epath.Path) -> dict[str, int]:
    """Reads a pickled dict from URL to row. Nothing in the file is run."""
    with path.open("rb") as file:
        try:
            table = _DataUnpickler(file, encoding="utf-8", errors="replace").load()
        except Exception as error:  # The pickle module promises no narrower kind.
            raise InputError(f"{path} is not a pickled dict of plain values: {error}") from None
    if not isinstance(table, dict) or not all(isinstance(row, int) for row in table.values()):
        raise InputError(f"{path} does not map URLs to whole numbers")
    return table


class _DataUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: Any) -> NoReturn:
        raise pickle.UnpicklingError(f"it asks to load {module}.{name}")
