"""Keeps what frozen backbones compute, by content, backbone and preprocessing."""

import hashlib
import io
import itertools
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TypeVar

import numpy as np
import tqdm

from jaxdlg import paths
from jaxdlg.errors import InputError
from jaxdlg.writing import write_whole

VERSION = 1
Source = TypeVar("Source")


class FeatureCache:
    """A file an array. Files appear whole, by renaming, so processes can share the folder."""

    def __init__(self, *recipe: object) -> None:
        """`recipe` is all that the arrays depend on besides their source's content."""
        name = hashlib.sha256(repr(recipe).encode()).hexdigest()[:24]
        self._folder = paths.cache_dir(f"features-v{VERSION}", name)

    def get(self, key: str) -> np.ndarray | None:
        """The array stored under `key`, unless it is missing or damaged."""
        try:
            return np.load(self._path(key), allow_pickle=False)
        except (OSError, ValueError, EOFError):
            return None

    def put(self, key: str, array: np.ndarray) -> None:
        np.save(content := io.BytesIO(), array, allow_pickle=False)
        write_whole(self._path(key), content.getbuffer(), durable=False)

    def _path(self, key: str) -> Path:
        return self._folder / key[:2] / f"{key[2:]}.npy"

    def stream(
        self,
        sources: Iterable[Source],
        read: Callable[[Source], bytes],
        compute: Callable[[list[tuple[bytes, Source]]], Iterable[np.ndarray | InputError]],
        label: str,
        chunk: int = 64,
    ) -> Iterator[np.ndarray | InputError]:
        """Each source's array or error, in order. `compute` sees only content that is new.

        At most `chunk` sources are in memory at once.
        """
        total = len(sources) if hasattr(sources, "__len__") else None  # type: ignore[arg-type]
        remaining = iter(sources)
        with tqdm.tqdm(desc=label, total=total, delay=3, disable=None, leave=False) as progress:
            while some := list(itertools.islice(remaining, chunk)):
                yield from self._chunk(some, read, compute)
                progress.update(len(some))

    def _chunk(
        self,
        sources: list[Source],
        read: Callable[[Source], bytes],
        compute: Callable[[list[tuple[bytes, Source]]], Iterable[np.ndarray | InputError]],
    ) -> list[np.ndarray | InputError]:
        results: dict[int, np.ndarray | InputError] = {}
        new: dict[str, tuple[bytes, Source]] = {}
        waiting: dict[str, list[int]] = {}
        for place, source in enumerate(sources):
            try:
                content = read(source)
            except InputError as error:
                results[place] = error
                continue
            key = hashlib.sha256(content).hexdigest()
            if (found := self.get(key)) is not None:
                results[place] = found
            else:
                new.setdefault(key, (content, source))
                waiting.setdefault(key, []).append(place)
        for key, result in zip(new, compute(list(new.values())) if new else (), strict=True):
            if isinstance(result, InputError):  # Each copy of a broken file is named itself.
                for place in waiting[key]:
                    message = str(result).replace(str(new[key][1]), str(sources[place]), 1)
                    results[place] = InputError(message)
            else:
                self.put(key, result)
                results.update(dict.fromkeys(waiting[key], result))
        return [results[place] for place in range(len(sources))]
