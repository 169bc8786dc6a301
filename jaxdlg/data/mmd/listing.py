"""Lists and fingerprints folders of a million files, without making a path object for each."""

import hashlib
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from etils import epath

BATCH = 256


class Batch(NamedTuple):
    """Some files of one folder."""

    folder: epath.Path
    names: Sequence[str]


def is_local(path: epath.Path) -> bool:
    return "://" not in os.fspath(path)


def batches(top: epath.Path, suffix: str = "", *, deep: bool = True) -> list[Batch]:
    """The files under `top`, in order of name. Hidden files, such as macOS adds, are passed by."""
    found = []
    # On an object store, `walk` gives its folders without their scheme.
    scheme = "".join(os.fspath(top).rpartition("://")[:2])
    for folder, subfolders, names in top.walk() if top.is_dir() else ():
        subfolders[:] = sorted(name for name in subfolders if deep and name[0] != ".")
        names = sorted(name for name in names if name[0] != "." and name.lower().endswith(suffix))
        found += [
            Batch(epath.Path(f"{scheme}{folder}"), names[start : start + BATCH])
            for start in range(0, len(names), BATCH)
        ]
    return found


def paths(group: Iterable[Batch]) -> Iterator[epath.Path]:
    return (folder / name for folder, names in group for name in names)


def digest(group: Sequence[Batch], sample: int) -> bytes:
    """Covers every name, every local file's size, and the bytes of `sample` evenly spaced files."""
    result = hashlib.sha256()
    stride = max(1, -(-sum(len(names) for _, names in group) // sample))
    seen = 0
    for folder, names in group:
        result.update(os.fsencode("\n".join(names)))
        if is_local(folder):
            prefix = os.fspath(folder)
            result.update(repr([_size(f"{prefix}/{name}") for name in names]).encode())
        for name in names[-seen % stride :: stride]:
            try:
                result.update((folder / name).read_bytes())
            except OSError:  # The job that reads this file reports it.
                continue
        seen += len(names)
    return result.digest()


def _size(path: str) -> int | None:
    try:
        return os.stat(path).st_size
    except OSError:
        return None
