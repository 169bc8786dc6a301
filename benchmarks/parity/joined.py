"""Compares the joined model's two networks on the same packs."""

import functools
from typing import Any

import jax
import numpy as np
import torch

from benchmarks.parity.common import largest_gap
from jaxdlg.tasks.joined.layout import Examples, Pack
from jaxdlg.tasks.joined.task import JoinedTask
from jaxdlg.torch import convert
from jaxdlg.torch.tensors import lay_out, stack, to_numpy
from jaxdlg.training.workdir import unnest

_PACK, _BATCH = 2, 16  # Examples.


def _logits(network: Any, pack: Pack) -> dict[str, Any]:
    """Works on the network of either framework."""
    tokens, scene, clauses, labels = pack
    states, tags = network.read(tokens)
    intentions, grounds = network.carry(tokens, states, scene)
    source = network.decoder.source(clauses, grounds if network.grounded else None)
    words = network.decoder(labels.replies, source)
    return {
        "tags": tags * (tokens.owner >= 0)[..., None],
        "intentions": intentions * (labels.intentions >= 0),
        "carried": grounds.carried * (scene.candidates.owner >= 0),
        "words": words * (labels.replies.owner >= 0)[..., None],
    }


def output_gaps(task: JoinedTask, params: Any, model: Any, split: Examples) -> dict[str, float]:
    """The largest difference in each kind of logit, over the whole split."""
    flax = jax.jit(functools.partial(task.model.apply, method=_logits))
    packs = np.pad(np.arange(len(split)), (0, -len(split) % _PACK), constant_values=-1)
    packs = packs.reshape(-1, _PACK)
    capacity = {axis: max(int(cost[packs].sum(1).max()), 1) for axis, cost in split.costs.items()}
    gaps = []
    for ids in packs:
        pack = split.pack(ids, capacity, None)
        with torch.no_grad():
            theirs = to_numpy(_logits(model.network, stack([pack])))
        ours = flax({"params": params}, pack)
        gaps.append({name: largest_gap(ours[name], theirs[name][0]) for name in ours})
    return {f"{name}_gap": float(np.max([gap[name] for gap in gaps])) for name in gaps[0]}


def training_gaps(task: JoinedTask, params: Any, model: Any, split: Examples) -> dict[str, float]:
    """The differences in loss and gradient. PyTorch pads its batch, where JAX packs it."""
    ids = np.arange(min(len(split), _BATCH))
    batch = to_numpy(lay_out(split, ids, _PACK, None, "cpu"))

    def total(params: Any, batch: Pack) -> Any:
        losses: Any = jax.vmap(lambda pack: task.model.apply({"params": params}, *pack))(batch)
        weights = task.loss_weights.items()
        return sum(weight * losses[n][0].sum() / losses[n][1].sum() for n, weight in weights)

    loss, gradients = jax.jit(jax.value_and_grad(total))(params, batch)
    model.zero_grad()
    (theirs := model.loss(split.examples[:_BATCH])).backward()
    return {
        "loss_gap": abs(float(loss) - theirs.item()),
        "gradients_gap": largest_gap(
            unnest(gradients), convert.to_flax(model.network, gradients=True)
        ),
    }
