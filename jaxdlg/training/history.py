"""A run's curves: metrics.jsonl, dev.jsonl and TensorBoard events. Only the first host writes."""

import contextlib
import json
import math
import time
from collections.abc import Mapping
from typing import Any

import numpy as np
from clu import metrics
from etils import epath

from jaxdlg.training import events, hosts
from jaxdlg.training import workdir as workdirs
from jaxdlg.training.step import Figures
from jaxdlg.writing import write_whole

TRAIN, DEV = "metrics", "dev"


def read_lines(workdir: epath.Path, name: str) -> list[dict[str, Any]]:
    """The lines of a log, less one that a crash cut off."""
    path, lines = workdir / f"{name}.jsonl", []
    for line in path.read_bytes().splitlines() if path.exists() else []:
        with contextlib.suppress(ValueError):
            lines.append(json.loads(line))
    return lines


def plain(figures: Mapping[str, Any]) -> dict[str, float | None]:
    """Numbers that JSON can hold: null stands for what is not finite."""
    values = {name: np.asarray(value).item() for name, value in figures.items()}
    return {name: value if math.isfinite(value) else None for name, value in values.items()}


class Window:
    """Averages the steps since the last logged one. Checkpoints hold it, so resuming is exact."""

    def __init__(self, saved: Mapping[str, Any] | None = None) -> None:
        self._means = {name: _average(*pair) for name, pair in (saved or {}).items()}

    def add(self, figures: Figures) -> None:
        pairs = {f"loss_{name}": pair for name, pair in figures.losses.items()}
        pairs |= {"loss": (figures.loss, 1), "gradient_norm": (figures.gradient_norm, 1)}  # type: ignore[dict-item]
        for name, pair in pairs.items():
            self._means[name] = self._means.get(name, _average(0, 0)).merge(_average(*pair))

    def save(self) -> dict[str, tuple[float, float]]:
        return {name: (float(mean.total), float(mean.count)) for name, mean in self._means.items()}

    def pop(self) -> dict[str, float]:
        means, self._means = self._means, {}
        return {name: float(means[name].compute()) for name in sorted(means) if means[name].count}


def _average(total: Any, count: Any) -> metrics.Average:
    return metrics.Average(total=np.float64(total), count=np.float64(count))


class History:
    """Opens the logs at `step`, dropping the later lines of a run that was killed."""

    def __init__(self, workdir: epath.Path, step: int) -> None:
        self._workdir, self._start = workdir, step
        self._writes, self._remote = hosts.is_first(), workdirs.is_remote(workdir)
        self._events = f"tensorboard/events.out.tfevents.{time.time():.6f}"
        self._contents: dict[str, bytearray] = {}
        self._last: dict[str, int] = {}
        for name in (TRAIN, DEV) if self._writes else ():
            lines = [line for line in read_lines(workdir, name) if line["step"] <= step]
            self._last[name] = lines[-1]["step"] if lines else -1
            self._replace(f"{name}.jsonl", "".join(json.dumps(x) + "\n" for x in lines).encode())

    def has(self, name: str, step: int) -> bool:
        return hosts.on_first(lambda: self._last[name] == step)

    def write(self, name: str, step: int, figures: Mapping[str, Any]) -> None:
        """Adds a line, unless the step has one."""
        if not self._writes or self._last[name] == step:
            return
        self._last[name], values = step, plain(figures)
        self._append(f"{name}.jsonl", (json.dumps({"step": step, **values}) + "\n").encode())
        if self._events not in self._contents:
            self._replace(self._events, events.opening(self._start + 1))
        group = "train" if name == TRAIN else name
        tagged = {f"{group}/{key}": value for key, value in figures.items()}
        self._append(self._events, events.scalars(step, tagged))

    def flush(self) -> None:
        """Object stores cannot append, so their logs are uploaded whole, at each checkpoint."""
        for name, content in self._contents.items() if self._remote else ():
            write_whole(self._workdir / name, bytes(content))

    def _replace(self, name: str, content: bytes) -> None:
        self._contents[name] = bytearray(content)
        write_whole(self._workdir / name, content)

    def _append(self, name: str, content: bytes) -> None:
        if self._remote:
            self._contents[name] += content
            return
        try:
            with open(self._workdir / name, "ab") as file:
                file.write(content)
        except OSError as error:
            raise OSError(
                f"{self._workdir / name} could not be written: {error.strerror}"
            ) from error
