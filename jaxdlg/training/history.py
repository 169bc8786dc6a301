"""A run's curves: metrics.jsonl, dev.jsonl and TensorBoard events. Only the first host writes."""

import contextlib
import json
import math
import tempfile
from collections.abc import Mapping
from typing import Any

import numpy as np
from clu import metrics
from etils import epath

from jaxdlg.training import hosts
from jaxdlg.training import workdir as workdirs
from jaxdlg.training.step import Figures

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
    return metrics.Average(total=np.float64(total), count=np.float64(count))  # type: ignore[arg-type]


class History:
    """Opens the logs at `step`, dropping the later lines of a run that was killed."""

    def __init__(self, workdir: epath.Path, step: int) -> None:
        self._workdir, self._start = workdir, step
        self._writes, self._remote = hosts.is_first(), workdirs.is_remote(workdir)
        self._board: Any = None
        self._exits = contextlib.ExitStack()
        self._lines: dict[str, list[dict[str, Any]]] = {TRAIN: [], DEV: []}
        if self._writes:
            for name in self._lines:
                self._lines[name] = [x for x in read_lines(workdir, name) if x["step"] <= step]
                self._rewrite(name)

    def has(self, name: str, step: int) -> bool:
        return hosts.on_first(lambda: any(line["step"] == step for line in self._lines[name]))

    def write(self, name: str, step: int, figures: Mapping[str, Any]) -> None:
        if not self._writes:
            return
        values = plain(figures)
        self._lines[name].append(line := {"step": step, **values})
        if not self._remote:
            with open(self._workdir / f"{name}.jsonl", "a") as file:
                file.write(json.dumps(line) + "\n")
        group = "train" if name == TRAIN else name
        for key, value in values.items():
            if value is not None:
                self._tensorboard().add_scalar(f"{group}/{key}", value, step)

    def flush(self) -> None:
        """Object stores cannot append, so their logs are uploaded whole, at each checkpoint."""
        if self._board is None:
            return
        self._board.flush()
        if self._remote:
            for name in self._lines:
                self._rewrite(name)
            for path in epath.Path(self._board.logdir).iterdir():
                workdirs.write_whole(self._workdir / "tensorboard" / path.name, path.read_bytes())

    def close(self) -> None:
        with self._exits:
            if self._board is not None:
                self._board.close()
                self.flush()

    def _rewrite(self, name: str) -> None:
        text = "".join(json.dumps(line) + "\n" for line in self._lines[name])
        workdirs.write_whole(self._workdir / f"{name}.jsonl", text)

    def _tensorboard(self) -> Any:
        if self._board is None:
            import tensorboardX  # Late, since it imports PyTorch wherever that is installed.

            folder = str(self._workdir / "tensorboard")
            if self._remote:
                folder = self._exits.enter_context(tempfile.TemporaryDirectory())
            self._board = tensorboardX.SummaryWriter(folder, purge_step=self._start + 1)
        return self._board
