"""One run from start to end: claim the workdir, build the task, train, evaluate, report."""

import contextlib
import importlib
import json
import logging
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np
from etils import epath
from ml_collections import ConfigDict

from jaxdlg import config as configs
from jaxdlg import device
from jaxdlg.errors import InputError
from jaxdlg.reports import page
from jaxdlg.tasks.base import Evaluation, Task
from jaxdlg.training import Results, history, hosts, lock, refusals
from jaxdlg.training import mesh as meshes
from jaxdlg.training import workdir as workdirs
from jaxdlg.training.runner import MeshRunner
from jaxdlg.writing import write_whole

_log = logging.getLogger(__name__)


def build_task(config: ConfigDict) -> Task:
    """Reads or prepares the data, and returns the task that `config.task` names."""
    name = config.task if "." in config.task else f"jaxdlg.tasks.{config.task}"
    try:
        module = importlib.import_module(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise
        raise InputError(f"task is {config.task!r}, but there is no module {name}") from None
    return module.build(config, device.resolve_dtype(config.train.dtype))


def run(config: ConfigDict, place: epath.PathLike, mode: str) -> Results:
    if mode not in ("train", "eval"):
        raise InputError(f"mode is {mode!r}, but must be train or eval")
    configs.check(config)
    device.keep_scratch()
    device.keep_compilations()
    workdir = workdirs.locate(place)
    with contextlib.ExitStack() as stack:

        def claim() -> None:
            refusals.check_settings(workdir, config, mode)
            stack.enter_context(lock.held(workdir))
            refusals.check_settings(workdir, config, mode)  # A run may have come and gone.

        hosts.on_first(claim)
        _log.info(
            "Workdir %s; %d x %s in %d process(es), %s",
            workdir,
            jax.device_count(),
            jax.devices()[0].device_kind,
            jax.process_count(),
            device.resolve_dtype(config.train.dtype),
        )
        task = hosts.first_then_rest(lambda: build_task(config))
        if hosts.on_first(lambda: task.fingerprint) != task.fingerprint:
            raise InputError(f"{config.data.dir} holds other data here than on the first host")
        hosts.on_first(lambda: refusals.check_data(workdir, task.fingerprint, task.assets))
        if task.notice:
            _log.warning("%s", task.notice)
        runner = MeshRunner(config)
        if mode == "train":
            from jaxdlg.training.loop import Loop  # Evaluation needs no Orbax.

            loop = Loop(task, config, workdir, runner)  # Its refusals come before any writing.
            hosts.on_first(lambda: _begin(workdir, config, task))
            loop.run()
            del loop  # Frees the optimiser's state.
        params = meshes.replicate(workdirs.load_params(workdir), meshes.make_mesh())
        evaluations = {split: task.evaluate(params, split, runner, True) for split in task.splits}
        return hosts.on_first(lambda: _finish(workdir, config, task, evaluations))


def _begin(workdir: epath.Path, config: ConfigDict, task: Task) -> None:
    workdirs.save_config(workdir, config, task.fingerprint, task.notice)
    # Assets that an evaluation fitted stay until the next one replaces them.
    missing = {k: v for k, v in task.assets.items() if not (workdir / workdirs.ASSETS / k).exists()}
    workdirs.save_assets(workdir, missing)


def _to_json(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise TypeError(f"a prediction holds a {type(value).__name__}, which JSON cannot")


def _finish(
    workdir: epath.Path, config: ConfigDict, task: Task, evaluations: Mapping[str, Evaluation]
) -> Results:
    results = {split: history.plain(found.metrics) for split, found in evaluations.items()}
    for found in evaluations.values():
        workdirs.save_assets(workdir, found.assets)
    lines = (
        json.dumps({"split": split, **line}, default=_to_json) + "\n"
        for split, found in evaluations.items()
        for line in found.predictions
    )
    write_whole(workdir / "predictions.jsonl", "".join(lines))
    report = page.render(
        title=workdir.name,
        notice=task.notice,
        results=results,
        best_step=workdirs.describe_params(workdir)["step"],
        losses=history.read_lines(workdir, history.TRAIN),
        scores=history.read_lines(workdir, history.DEV),
        sections={split: found.sections for split, found in evaluations.items()},
        settings=configs.flatten(config),
    )
    write_whole(workdir / "report.html", report)
    write_whole(workdir / "results.json", json.dumps(results, indent=2) + "\n")
    _log.info("Report: %s", workdir / "report.html")
    return results
