"""A UniTranSeR that compiles in seconds, on simulated dialogs about part of the built-in shop."""

import functools

import jax
import numpy as np

from jaxdlg.config import load
from jaxdlg.data.catalog import read_catalog
from jaxdlg.data.sample_shop import sample_shop
from jaxdlg.data.simulator.corpus import simulated_folder
from jaxdlg.tasks.draw import Draw
from jaxdlg.tasks.unitranser import build


def write_corpus(folder):
    items = [item for item in read_catalog(sample_shop()).items if item.type.lower() == "bag"]
    (folder / "mmd").symlink_to(simulated_folder(items, 40, 0, "the bags"))
    return folder / "mmd"


def config(folder, **model):
    settings = load("mmd")
    settings.data.update(dir=str(folder), vocab_size=400, max_words=24)
    settings.model.update({"width": 16, "dropout": 0.0, "teacher_forcing": 0.9} | model)
    settings.train.update(steps=4, batch_size=16, pack_size=4, dtype="float32", warmup_steps=0)
    return settings


def capacity(examples, ids, spare=0):
    real = ids[ids >= 0]
    return {axis: max(int(cost[real].sum()), 1) + spare for axis, cost in examples.costs.items()}


class Trial:
    """A task, its first parameters, and examples that between them feed every loss."""

    def __init__(self, settings, dtype="float32"):
        self.config, self.task = settings, build(settings, dtype)
        train = self.task.train
        pairs = np.flatnonzero(train.split.sizes["pair_picture"])
        ranked = np.flatnonzero(train.split.sizes["ranked"])
        self.ids = np.unique(np.concatenate([pairs[:10], ranked[:4], [0]]))
        self.draw = Draw(0, 1, self.ids)
        self.pack = train.pack(self.ids, capacity(train, self.ids, spare=3), self.draw)

    @functools.cached_property
    def params(self):
        return jax.device_get(self.task.init(jax.random.key(0), self.pack))

    def apply(self, *arguments, method):
        run = functools.partial(self.task.model.apply, method=method)
        return jax.device_get(jax.jit(run)({"params": self.params}, *arguments))

    @functools.cached_property
    def gradient(self):
        """From stacked packs to ((total, losses), gradients)."""

        def total(params, packs):
            each = jax.vmap(self.task.losses, (None, 0, None))(params, packs, jax.random.key(1))
            losses = jax.tree.map(lambda x: x.sum(), each)
            return sum(value / (weight + 1e-9) for value, weight in losses.values()), losses

        return functools.partial(jax.jit(jax.value_and_grad(total, has_aux=True)), self.params)

    @functools.cached_property
    def packed(self):
        return self.gradient(stack([self.pack]))


def stack(packs):
    return jax.tree.map(lambda *leaves: np.stack(leaves), *packs)
