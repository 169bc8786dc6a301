"""Runs small jobs on all cores and keeps each result, so that interrupted work carries on."""

import concurrent.futures
import multiprocessing
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np
import safetensors.numpy
from tqdm import tqdm

from jaxdlg.writing import write_whole

Job = TypeVar("Job")
Arrays = Mapping[str, np.ndarray]
_WORTH_A_POOL = 8


def cores() -> int:
    """How many this process may use, which a scheduler may have made fewer than the host's."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def _run(function: Callable[[Job], Arrays], job: Job, path: Path) -> None:
    write_whole(path, safetensors.numpy.save(dict(function(job))))


def _one_thread() -> None:
    os.environ["TOKENIZERS_PARALLELISM"] = "false"


def run_all(
    function: Callable[[Job], Arrays], jobs: Sequence[Job], folder: Path
) -> Iterator[Arrays]:
    """Yields each job's result in order, computing only those that `folder` lacks."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{index}.safetensors" for index in range(len(jobs))]
    left = [(job, path) for job, path in zip(jobs, paths, strict=True) if not path.exists()]
    if len(left) < _WORTH_A_POOL:
        for job, path in left:
            _run(function, job, path)
    else:
        # Forking is unsafe once JAX has started its threads.
        context = multiprocessing.get_context("spawn")
        pool = concurrent.futures.ProcessPoolExecutor(cores(), context, _one_thread)
        try:
            futures = [pool.submit(_run, function, job, path) for job, path in left]
            for future in tqdm(futures, desc=folder.name, unit="job", disable=None, leave=False):
                future.result()
        finally:
            pool.shutdown(cancel_futures=True)
    return (safetensors.numpy.load_file(path) for path in paths)
