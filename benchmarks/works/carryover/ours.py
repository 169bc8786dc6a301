"""The trainer's own batches and step, and the same data as files for the baselines."""

import itertools
import json
import shutil
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np
import safetensors.numpy
from ml_collections import ConfigDict

from benchmarks.work import Contender, Setting
from benchmarks.works.carryover import EXAMPLES, PACKS, ROUNDS, STEPS, TASK, WEIGHTS, steps
from jaxdlg import config as configs
from jaxdlg import device
from jaxdlg.data.sample_shop import sample_shop
from jaxdlg.tasks.carryover.encoding import Encoder
from jaxdlg.tasks.carryover.looks import normalised
from jaxdlg.tasks.carryover.selecting import LEXICON
from jaxdlg.tasks.carryover.task import CarryoverTask
from jaxdlg.training import workdir as workdirs
from jaxdlg.training.batches import Batches
from jaxdlg.training.mesh import make_mesh
from jaxdlg.training.step import Step, first_state

WIDTH = 768


class RandomEncoder:
    """Stands in for SigLIP: a text or a file's name seeds its embedding."""

    def texts(self, texts: Iterable[str], keep: bool = True) -> np.ndarray:
        rngs = (np.random.default_rng(zlib.crc32(text.encode())) for text in texts)
        return normalised(np.array([rng.standard_normal(WIDTH, np.float32) for rng in rngs]))

    def pictures(self, paths: Iterable[str]) -> Iterator[np.ndarray]:
        return (self.texts([Path(path).name]) for path in paths)

    videos = crops = pictures


def _task(setting: Setting) -> tuple[CarryoverTask, ConfigDict]:
    config = configs.load("carryover:paper")
    config.data.dir = str(setting.folder / "shop")
    opened: Any = RandomEncoder()
    encoder = Encoder(config.model, lambda _: opened, lambda _: opened)
    return CarryoverTask(config, device.resolve_dtype(), encoder), config


def write_inputs(setting: Setting) -> None:
    """The first weights, every example's arrays, and our own packed batches."""
    folder = setting.folder
    if not (folder / "shop").exists():
        shutil.copytree(sample_shop().parent, folder / "shop")
    task, config = _task(setting)
    batches, train = Batches(task.train, config, make_mesh()), task.train
    params = workdirs.unnest(task.init(jax.random.key(0), batches.first_pack()))
    safetensors.numpy.save_file(jax.tree.map(np.array, params), folder / WEIGHTS)
    record = {"config": config.to_dict(), "lexicon": task.assets[LEXICON].decode()}
    (folder / TASK).write_text(json.dumps(record))
    capacity = {axis: int(costs.sum()) for axis, costs in train.costs.items()}
    whole = train.pack(np.arange(len(train)), capacity, None)
    safetensors.numpy.save_file(jax.tree.map(np.array, whole), folder / EXAMPLES)
    for step in range(ROUNDS * STEPS):
        batch = jax.tree.map(np.array, batches(step + 1))
        safetensors.numpy.save_file(batch, folder / PACKS.format(step))


def _flops(task: CarryoverTask, params: Any) -> float:
    """Of an example's dense layers, forward and back, at its real words and candidates alone."""
    costs = {axis: cost.mean() for axis, cost in task.train.costs.items()}
    rows = {"lstm": costs["dialog"], "context": 1}
    return sum(
        6
        * weights.size
        * next((n for part, n in rows.items() if part in name), costs["candidates"])
        for name, weights in workdirs.unnest(params).items()
        if name.endswith("kernel")
    )


def ours(setting: Setting) -> Contender:
    device.keep_scratch()
    device.keep_compilations()
    (task, config), mesh = _task(setting), make_mesh()
    batches, step = Batches(task.train, config, mesh), Step(task, config, mesh)
    params = workdirs.nest(safetensors.numpy.load_file(setting.folder / WEIGHTS))
    state, numbers, losses = first_state(params, config, mesh), itertools.count(1), []

    def train(number: int) -> int:
        nonlocal state
        own = [at + 1 for at in steps(number)]
        for batch in batches.stream(own):
            state, figures = step(state, batch, next(numbers))
        losses.append(float(figures.loss))
        return sum(int((batches.ids(at) >= 0).sum()) for at in own)

    return Contender(
        train,
        flops=_flops(task, params),
        dtype=str(device.resolve_dtype()),
        figures=lambda: {"loss": losses[-1]},
    )
