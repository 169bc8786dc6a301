"""jaxdlg's own training step and evaluator, with their input pipelines."""

import itertools
import time
from typing import Any

import jax
import numpy as np
from ml_collections import ConfigDict

from benchmarks import measure
from benchmarks.unitranser import jobs
from benchmarks.work import Contender, Setting
from jaxdlg import device
from jaxdlg.commands.export import export
from jaxdlg.tasks.unitranser.batches import Questions
from jaxdlg.tasks.unitranser.task import UniTranSeRTask
from jaxdlg.training import packers
from jaxdlg.training import workdir as workdirs
from jaxdlg.training.batches import Batches
from jaxdlg.training.mesh import make_mesh
from jaxdlg.training.runner import MeshRunner
from jaxdlg.training.step import Step, first_state


def _task(name: str, dtype: str = "auto") -> tuple[ConfigDict, UniTranSeRTask]:
    device.keep_scratch()
    device.keep_compilations()
    config, corpus = jobs.job(name)
    return config, UniTranSeRTask(config, device.resolve_dtype(dtype), corpus)


def _params(setting: Setting, name: str) -> Any:
    return jax.device_put(workdirs.load_params(jobs.folder(setting, name, "workdir")))


def prepare(setting: Setting, name: str) -> None:
    """Prepares the data, and exports the first weights, which all contenders start from."""
    workdir, out = (jobs.folder(setting, name, kind) for kind in ("workdir", "export"))
    if not out.exists():
        config, task = _task(name)
        params = task.init(jax.random.key(0), Batches(task.train, config, make_mesh()).first_pack())
        workdirs.create(workdir, config, task.assets, params)
        export(workdir, out)


def train(setting: Setting, name: str, steps: int, batch_size: int | None = None) -> Contender:
    """A round is `steps` steps."""
    config, task = _task(name)
    config.train.batch_size = batch_size or config.train.batch_size
    mesh = make_mesh()
    batches, step = Batches(task.train, config, mesh), Step(task, config, mesh)
    state, numbers = first_state(_params(setting, name), config, mesh), itertools.count(1)
    # The useful work is that of packs which are exactly as large as their mean load.
    slots = config.train.pack_size
    loads = {axis: max(round(cost.mean() * slots), 1) for axis, cost in task.train.costs.items()}
    unpadded = packers.stacked(task.train, np.full((mesh.size, slots), -1), loads, None)
    traced = step.jitted.trace(state, unpadded, *step.controls(1))
    stream, shares = batches.stream(itertools.count(1)), []

    def run(_: int) -> int:
        nonlocal state
        began, idle, responses, figures = time.perf_counter(), 0.0, 0, None
        for number in itertools.islice(numbers, steps):
            asked = time.perf_counter()
            batch, before = next(stream), figures
            if before is None or before.loss.is_ready():  # The device had nothing left to do.
                idle += time.perf_counter() - asked
            state, figures = step(state, batch, number)
            jax.block_until_ready(before)
            responses += int((batches.ids(number) >= 0).sum())
        jax.block_until_ready(state)
        shares.append(idle / (time.perf_counter() - began))
        return responses

    return Contender(
        run,
        flops=measure.matmul_flops(traced.jaxpr.jaxpr) / slots,
        dtype=np.dtype(task.model.dtype).name,
        figures=lambda: {"input_wait": float(np.median(shares[2:]))},
    )


def generate(setting: Setting, name: str, count: int) -> Contender:
    """A round answers `count` questions, as evaluation does."""
    config, task = _task(name)
    split, params, runner = task.train.split, _params(setting, name), MeshRunner(config)
    questions = Questions(split, jobs.asked(len(split), count))
    limits = split.sizes["reply"][questions.chosen]

    def run(_: int) -> int:
        return len(task.evaluator.answers(params, questions, runner, limits).tokens)

    return Contender(run, dtype=np.dtype(task.model.dtype).name)


def reply(setting: Setting, name: str, count: int, dtype: str) -> Contender:
    """A round answers `count` questions one by one, each padded to the longest of them."""
    _, task = _task(name, dtype)
    split, params = task.train.split, _params(setting, name)
    questions = Questions(split, jobs.asked(len(split), count))
    capacity = {axis: max(int(cost.max()), 1) for axis, cost in questions.costs.items()}
    packs = [questions.pack(np.array([index]), capacity, None) for index in range(count)]

    def answer(model: Any, question: Any, limit: Any) -> Any:
        condition = model.understand(question.context).condition
        return model.generate(condition, question.ids, task.evaluator.search, limit)

    compiled = jax.jit(lambda params, *rest: task.model.apply(params, *rest, method=answer))

    def run(_: int) -> int:
        for pack in packs:
            np.asarray(compiled({"params": params}, pack, split.sizes["reply"][pack.ids]))
        return count

    return Contender(run, dtype=dtype)
