"""The training loop: steps, logs, checkpoints and the choice of the best weights."""

import contextlib
import logging
import signal
import threading
import time
from collections.abc import Iterator

import jax
import numpy as np
from etils import epath
from ml_collections import ConfigDict
from tqdm.contrib.logging import logging_redirect_tqdm

from jaxdlg.tasks.base import Runner, Task
from jaxdlg.training import Stopped, history, hosts
from jaxdlg.training import mesh as meshes
from jaxdlg.training import workdir as workdirs
from jaxdlg.training.batches import Batches
from jaxdlg.training.checkpoints import Checkpoints
from jaxdlg.training.step import Figures, Step, first_state, learning_rate

_log = logging.getLogger(__name__)


@contextlib.contextmanager
def _signals() -> Iterator[list[int]]:
    """Collects requests to stop in place of dying. A second Ctrl-C does end the process."""
    caught: list[int] = []

    def note(number: int, _: object) -> None:
        caught.append(number)
        if number == signal.SIGINT:
            signal.signal(signal.SIGINT, signal.SIG_DFL)

    with contextlib.ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGTERM, signal.SIGINT, signal.SIGUSR1):
                stack.callback(signal.signal, number, signal.signal(number, note))
        yield caught


class Loop:
    """Brings a workdir to `train.steps`, from its newest checkpoint or from the start."""

    def __init__(self, task: Task, config: ConfigDict, workdir: epath.Path, runner: Runner) -> None:
        self._task, self._train, self._workdir, self._runner = task, config.train, workdir, runner
        self._mesh = meshes.make_mesh()
        self._batches = Batches(task.train, config, self._mesh)
        self._take_step = Step(task, config, self._mesh)
        self._checkpoints = Checkpoints(workdir, config, self._mesh)
        if restored := self._checkpoints.restore():
            self._step, self._state, notes = restored
            _log.info("Resuming from step %d", self._step)
        else:
            key = jax.random.key(config.seed)
            self._state = first_state(
                task.init(key, self._batches.first_pack()), config, self._mesh
            )
            self._step, notes = 0, {}
        self._window = history.Window(notes.get("window"))
        self._since = self._step, time.perf_counter()
        _log.info(
            "%s parameters; %s examples, %s steps an epoch; packs of %s",
            f"{sum(leaf.size for leaf in jax.tree.leaves(self._state['params'])):,}",
            f"{len(task.train):,}",
            f"{self._batches.plan.steps_per_epoch:,}",
            dict(self._batches.plan.capacity),
        )

    def run(self) -> None:
        self._history = history.History(self._workdir, self._step)
        with contextlib.ExitStack() as stack:
            stack.callback(self._history.flush)
            stack.enter_context(logging_redirect_tqdm())
            caught = stack.enter_context(_signals())
            # A kill may have come between a save and its scoring.
            if self._is_scored(self._step) and not self._history.has(history.DEV, self._step):
                self._score()
            stopped = self._steps(caught)
            self._checkpoints.wait()
            if not stopped and not hosts.on_first((self._workdir / workdirs.WEIGHTS).exists):
                self._score()
            stopped = any(hosts.gather(bool(caught)))
        if stopped:
            raise Stopped(f"Stopped and saved at step {self._step}; the same command carries on.")

    def _is_scored(self, step: int) -> bool:
        if step >= self._train.steps:
            return True
        return step % self._train.checkpoint_every == 0 if step else self._train.eval_at_start

    def _steps(self, caught: list[int]) -> bool:
        """Trains to the end or to a signal, and says whether it was a signal.

        A step's figures are read after the next step is queued, so the devices never wait for
        the host. A wish to stop travels in them, so all hosts learn of it at the same step.
        """
        numbers = range(self._step + 1, self._train.steps + 1)
        if not numbers:
            return False
        self._bar = hosts.progress(desc="training", initial=self._step, total=self._train.steps)
        waiting: Figures | None = None
        with self._bar, contextlib.closing(self._batches.stream(numbers)) as batches:
            for step, batch in zip(numbers, batches, strict=True):
                self._state, figures = self._take_step(self._state, batch, step, bool(caught))
                stop = waiting is not None and self._record(waiting)
                waiting = figures
                if stop or self._is_scored(step):
                    stop, waiting = self._record(figures) or stop, None
                    self._history.flush()
                    self._checkpoints.save(step, self._state, {"window": self._window.save()})
                    if stop and step < self._train.steps:
                        return True
                    self._score()
        return False

    def _record(self, figures: Figures) -> bool:
        """Takes in the next step's figures, and says whether they ask to stop."""
        figures = jax.device_get(figures)
        self._step = step = self._step + 1
        for what, value in (("the loss", figures.loss), ("the gradient", figures.gradient_norm)):
            if not np.isfinite(value):
                raise self._checkpoints.not_finite(what, step)
        self._checkpoints.check()
        self._window.add(figures)
        if step % self._train.log_every == 0 or step == self._train.steps:
            (first, began), now = self._since, time.perf_counter()
            line = self._window.pop() | {
                "devices": self._mesh.size,
                "learning_rate": learning_rate(self._train, step),
                "steps_per_second": (step - first) / (now - began),
            }
            self._history.write(history.TRAIN, step, line)
            self._bar.set_postfix(loss=f"{line['loss']:.4g}", refresh=False)
            self._since = step, time.perf_counter()
        self._bar.update()
        return bool(figures.stop)

    def _score(self) -> None:
        """Scores dev, and keeps the weights unless earlier ones did better."""
        task, began = self._task, time.perf_counter()
        params = meshes.replicate(self._state["params"], self._mesh)
        metrics = task.evaluate(params, task.splits[0], self._runner, False).metrics
        found = metrics[task.best_metric]
        score = float(found) if np.isfinite(found) else None

        def keep_if_best() -> None:
            exists = (self._workdir / workdirs.WEIGHTS).exists()
            best = workdirs.describe_params(self._workdir)["score"] if exists else None
            if best is None or (score is not None and score >= best):
                workdirs.save_params(self._workdir, params, {"step": self._step, "score": score})

        try:
            hosts.on_first(keep_if_best)
        except (OSError, hosts.SharedError):
            self._checkpoints.wait()  # If that fills the disk, its error names the last good one.
            raise
        self._history.write(history.DEV, self._step, {task.best_metric: found, **metrics})
        _log.info("Step %d: %s %s %.4g", self._step, task.splits[0], task.best_metric, found)
        self._since = self._since[0], self._since[1] + time.perf_counter() - began
