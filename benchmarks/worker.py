"""A process that holds one contender, and does what the harness asks of it."""

import contextlib
import multiprocessing
import os
import resource
import signal
import sys
import time
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any

import psutil

from benchmarks.work import Builder, Contender, Setting, Unavailable

_SAMPLE_SECONDS = 0.25
_GRACE_SECONDS = 2
_TRIALS, _TRIAL_SECONDS = 3, 2  # A trial is the best of so many rounds, while there is time.


class Failed(Exception):
    """The process raised an error, or died."""


class Worker:
    """The harness's end. `memory` is the most that the process and its children held at once."""

    def __init__(self) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs,))
        self._process.start()
        theirs.close()
        self.memory = 0

    def ask(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """The result of `function(held, *arguments)` there. `held` is a dict that it keeps."""
        self._pipe.send((function, arguments))
        while not self._pipe.poll(_SAMPLE_SECONDS):
            with contextlib.suppress(psutil.Error):  # A child may end while it is counted.
                held = sum(process.memory_info().rss for process in self._family())
                self.memory = max(self.memory, held)
        try:
            answer = self._pipe.recv()
        except (EOFError, ConnectionError):
            self._process.join()
            raise Failed(f"its process ended with status {self._process.exitcode}") from None
        if isinstance(answer, Unavailable | Failed):
            raise answer
        return answer

    def close(self) -> None:
        """Ends the process and its children."""
        family = self._family()
        self._pipe.close()
        self._process.join(_GRACE_SECONDS)
        for process in family:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        self._process.join()

    def _family(self) -> list[psutil.Process]:
        if not self._process.is_alive():
            return []
        process = psutil.Process(self._process.pid)
        return [process, *process.children(recursive=True)]


def _serve(pipe: Connection) -> None:
    os.dup2(2, 1)  # Standard output is for the table.
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The harness ends its workers.
    held: dict[str, Contender] = {}
    with contextlib.suppress(EOFError, ConnectionError):
        while True:
            function, arguments = pipe.recv()
            try:
                pipe.send(function(held, *arguments))
            except Unavailable as error:
                pipe.send(error)
            except Exception as error:
                traceback.print_exc()
                pipe.send(Failed(f"{type(error).__name__}: {error}".splitlines()[0]))


def once(function: Callable[..., Any], *arguments: Any) -> Any:
    """Calls `function` in a new process."""
    with contextlib.closing(Worker()) as worker:
        return worker.ask(_call, function, *arguments)


def _call(held: Any, function: Callable[..., Any], *arguments: Any) -> Any:
    return function(*arguments)


def start(held: dict[str, Contender], builder: Builder, setting: Setting) -> tuple[float, float]:
    """Builds the contender and tries it. Gives its rate, and the seconds spent compiling."""
    contender = held["contender"] = builder(setting)
    began = time.perf_counter()
    if contender.warm:
        contender.warm()
    contender.round(0)
    first = time.perf_counter() - began
    trials = [run(held, 0)]
    while len(trials) < _TRIALS and sum(seconds for _, seconds in trials) < _TRIAL_SECONDS:
        trials.append(run(held, 0))
    units, best = min(trials, key=lambda trial: trial[1])
    return units / best, max(0.0, first - best)


def run(held: dict[str, Contender], number: int) -> tuple[float, float]:
    """A round's units and seconds."""
    began = time.perf_counter()
    units = held["contender"].round(number)
    return float(units), time.perf_counter() - began


def finish(held: dict[str, Contender]) -> dict[str, Any]:
    """The contender's own figures, and the most memory that this process has held."""
    contender = held["contender"]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return {
        "dtype": contender.dtype,
        "flops": contender.flops,
        "memory_mb": peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024),
        "device_memory_mb": _device_bytes() / 1e6 or None,
        **contender.figures(),
    }


def _device_bytes() -> int:
    if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
        return torch.cuda.max_memory_allocated()
    if jax := sys.modules.get("jax"):
        return (jax.local_devices()[0].memory_stats() or {}).get("peak_bytes_in_use", 0)
    return 0
