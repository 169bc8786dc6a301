"""Writes the features of all of a corpus's pictures into arrays that are read by row."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

from jaxdlg.data.corpus import Pictures
from jaxdlg.data.cuts import EXTRAS
from jaxdlg.errors import InputError


def write(
    folder: Path,
    names: Sequence[str],
    pictures: Pictures | None,
    backbone: str,
    skip: Callable[[str, str], None],
) -> tuple[list[str], bool]:
    """Returns the names of rows 1, 2, ..., and whether the features are of whole pictures."""
    size = pictures.feature_size if pictures else 0
    found: list[str] = []
    slices = means = None
    for name, features in _features(names, pictures, backbone, skip) if pictures else ():
        if slices is None or means is None:
            slices = _table(folder / "slices.npy", len(names), features.shape)
            means = _table(folder / "means.npy", len(names), (features.shape[1] - EXTRAS,))
        found.append(name)
        slices[len(found)] = features
        if not size:
            means[len(found)] = features[:, :-EXTRAS].mean(0, dtype=np.float32)
    if not found:
        _table(folder / "slices.npy", 0, (1, 1 + EXTRAS))
        _table(folder / "means.npy", 0, (1,))
    return found, bool(size and found)


def _table(path: Path, rows: int, shape: tuple[int, ...]) -> np.ndarray:
    # Rows that are never written take no room on disk.
    return np.lib.format.open_memmap(path, "w+", np.float16, (rows + 1, *shape))


def _features(
    names: Sequence[str], pictures: Pictures, backbone: str, skip: Callable[[str, str], None]
) -> Iterator[tuple[str, np.ndarray]]:
    files = {}
    for name in names:
        found = pictures.features(name) if pictures.feature_size else pictures.path(name)
        if found is None:
            skip("missing picture", name)
        elif isinstance(found, np.ndarray):
            yield name, np.append(found, [0, 0, 1])[None]
        else:
            files[name] = found
    if files:
        from jaxdlg.backbones.slices import slice_features  # Workers start faster without Flax.

        for name, result in zip(files, slice_features(list(files.values()), backbone), strict=True):
            if isinstance(result, InputError):
                skip("broken picture", str(result))
            else:
                yield name, result
