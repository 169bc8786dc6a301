"""Processes that lay out batches, since one thread cannot keep an accelerator busy.

A batch comes back as files that the trainer maps and deletes: a pipe would be too slow, and
containers have little shared memory.
"""

import multiprocessing
import os
import shutil
import signal
import tempfile
import threading
from collections.abc import Mapping
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jaxtyping import Int

from jaxdlg.data.jobs import cores
from jaxdlg.tasks.base import Examples, Pack
from jaxdlg.tasks.draw import Draw

_MOST = 12
_held: dict[str, Examples] = {}


def stacked(
    examples: Examples,
    ids: Int[np.ndarray, "packs slots"],
    capacity: Mapping[str, int],
    draw: Draw | None,
) -> Pack:
    """Packs, stacked on the host."""
    packs = [examples.pack(row, capacity, draw) for row in ids]
    return jax.tree.map(lambda *leaves: np.stack(leaves), *packs)


def count(asked: int, examples: Examples) -> int:
    """How many processes `train.input_workers` means. On a CPU they would slow the model."""
    if not getattr(examples, "portable", False):
        return 0
    if asked >= 0:
        return asked
    return 0 if jax.default_backend() == "cpu" else max(0, min(_MOST, cores() - 2))


def _begin(examples: Examples, folder: str) -> None:
    def end_with_the_trainer() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        shutil.rmtree(folder, ignore_errors=True)
        os._exit(0)

    # Schedulers signal every process of a job, and the trainer still has a step to finish.
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGUSR1):
        signal.signal(number, signal.SIG_IGN)
    threading.Thread(target=end_with_the_trainer, daemon=True).start()
    _held["examples"] = examples


def _write(folder: str, *arguments: Any) -> Pack:
    def keep(leaf: np.ndarray) -> Path:
        with tempfile.NamedTemporaryFile(dir=folder, delete=False) as file:
            np.save(file, leaf)
        return Path(file.name)

    return jax.tree.map(keep, stacked(_held["examples"], *arguments))


def _take(path: Path) -> np.ndarray:
    leaf = np.asarray(np.load(path, mmap_mode="r"))
    path.unlink()
    return leaf


class Packers:
    """`stacked` in other processes. Several threads may call it at once."""

    def __init__(self, examples: Examples, processes: int) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="jaxdlg-batches-")
        context = multiprocessing.get_context("spawn")  # Forking is unsafe beside JAX's threads.
        self._pool = ProcessPoolExecutor(processes, context, _begin, (examples, self._folder.name))

    def __call__(self, ids: np.ndarray, capacity: Mapping[str, int], draw: Draw | None) -> Pack:
        made = self._pool.submit(_write, self._folder.name, ids, capacity, draw)
        return jax.tree.map(_take, made.result())

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)
        self._folder.cleanup()
