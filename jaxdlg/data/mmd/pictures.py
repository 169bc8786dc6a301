"""Finds MMD's pictures: files by url2img.txt or by their own names, or features in annoy.ann."""

import functools
import hashlib
from typing import Any

import numpy as np
from etils import epath
from jaxtyping import Float

from jaxdlg.data import files
from jaxdlg.data.mmd import annoy, listing

URL_TABLE = "url2img.txt"
_INDEX, _ROWS = "annoy.ann", "ImageUrlToIndex.pkl"


class MmdPictures:
    """Photographs are preferred to features. Tables are loaded on first use, in each process."""

    def __init__(self, root: epath.Path) -> None:
        self._root = root
        self._folders = [
            root / name for name in ("images", "examples/images") if (root / name).is_dir()
        ]
        places = (
            root / name for name in (".", "image_annoy_index", "raw_catalog/image_annoy_index")
        )
        self._index = next((place for place in places if (place / _INDEX).exists()), None)
        if self._index and any(any(folder.iterdir()) for folder in self._folders):
            self._index = None
        if self._index:
            files.require(self._index, [_ROWS], "a whole picture index")

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._root,)

    @property
    def feature_size(self) -> int:
        return annoy.FEATURES if self._index else 0

    @functools.cached_property
    def file_names(self) -> dict[str, str]:
        """From URL, percent-escapes and all, to the name of a file in `images/`."""
        table = self._root / URL_TABLE
        lines = files.read_lines(table) if table.exists() else []
        return dict(pair for line in lines if len(pair := line.strip().rsplit(None, 1)) == 2)

    def path(self, name: str) -> epath.Path | None:
        name = self.file_names.get(name, name)
        if not name or name[0] == "/" or ":" in name or ".." in name.split("/"):
            return None
        return next((folder / name for folder in self._folders if (folder / name).exists()), None)

    def features(self, name: str) -> Float[np.ndarray, " features"] | None:
        rows, vectors = self._features
        row = rows.get(name, -1)
        return np.array(vectors[row]) if 0 <= row < len(vectors) else None

    def digest(self) -> bytes:
        result = hashlib.sha256()
        tables = [self._root / URL_TABLE, *([self._index / _ROWS] if self._index else [])]
        result.update(files.fingerprint(table for table in tables if table.exists()).encode())
        for folder in self._folders:
            result.update(listing.digest(listing.batches(folder), sample=64))
        if self._index:
            vectors = annoy.vectors(self._index / _INDEX)
            result.update(vectors[:: len(vectors) // 64 + 1].tobytes())
        return result.digest()

    @functools.cached_property
    def _features(self) -> tuple[dict[str, int], Float[np.ndarray, "rows features"]]:
        if not self._index:
            return {}, np.empty((0, 0), np.float32)
        return annoy.rows(self._index / _ROWS), annoy.vectors(self._index / _INDEX)
