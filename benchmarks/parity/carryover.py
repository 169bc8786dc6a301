"""Carryover in JAX and in PyTorch, on the last split."""

import os
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
import torch
from ml_collections import ConfigDict

from benchmarks.parity.common import exported, largest_gap
from jaxdlg.assistant.selector import Selector
from jaxdlg.record import Dialog
from jaxdlg.tasks.carryover import settings, sources
from jaxdlg.tasks.carryover.deciding import Selection
from jaxdlg.tasks.carryover.examples import Examples
from jaxdlg.tasks.carryover.network import make_encoder
from jaxdlg.torch import convert, tensors
from jaxdlg.torch.losses import total_loss
from jaxdlg.training import packers, packing
from jaxdlg.training import workdir as workdirs


def compare(
    workdir: str | os.PathLike[str], config: ConfigDict, singly: int = 4
) -> dict[str, float | int]:
    """`logit_gap` is on the same arrays. The selections are each side's own, from the raw files.

    The last `singly` dialogs go through `resolve` too.
    """
    trained_in = workdirs.load_config(workdir).train.dtype  # Simulated screens depend on it.
    *_, cases = sources.load(config, make_encoder(config.model, trained_in)).splits.values()
    dialogs = [Dialog(case.id, tuple(case.turns)) for case in cases]
    ours, theirs = Selector(workdir, dtype="float32"), exported(workdir)
    sides = ours.examples(dialogs), theirs.examples(dialogs)
    size, logits = config.train.pack_size, jax.jit(jax.vmap(ours.network.logits, (None, 0)))
    plan = packing.make_plan(sides[0].costs, len(cases), size, size, assignments=1)
    gap, pairs = 0.0, []
    for ids in plan.assignments[0]:
        batch, own = (packers.stacked(side, ids, plan.capacity, None) for side in sides)
        with torch.no_grad():
            same, found = (
                theirs.network.logits(tensors.to_tensors(b)).numpy() for b in (batch, own)
            )
        wanted = np.asarray(logits(ours.params, batch))
        real = batch["segments"] < ids.shape[1]
        gap = max(gap, largest_gap(wanted[real], same[real]))
        for slot in np.flatnonzero(ids[0] >= 0):
            case, rows = cases[ids[0, slot]], batch["segments"] == slot
            pairs.append((ours.decide(case, wanted[rows]), theirs.decide(case, found[rows])))
    alone = [(ours.resolve(d), theirs.resolve(d)) for d in dialogs[::-1][:singly]]
    return {
        "examples": len(pairs),
        "logit_gap": gap,
        "probability_gap": max(largest_gap(*map(_chances, pair)) for pair in pairs + alone),
        "same_selections": sum(_decided(a) == _decided(b) for a, b in pairs),
        "same_rankings": sum(_ranked(a) == _ranked(b) for a, b in pairs),
        **_training_gaps(ours, theirs, sides[0], config),
    }


def _chances(selection: Selection) -> np.ndarray:
    return np.array([*selection.scores.values(), *(s["score"] for s in selection.slot_scores)])


def _decided(selection: Selection) -> tuple[Sequence[str], dict[str, str]]:
    return selection.selected, selection.carried


def _ranked(selection: Selection) -> list[str]:
    return sorted(selection.scores, key=lambda name: (-selection.scores[name], name))


def _training_gaps(
    ours: Selector, theirs: Any, examples: Examples, config: ConfigDict
) -> dict[str, float]:
    """Of every loss and every gradient, without dropout, on the split's first batch."""
    ids, weights = (
        range(min(len(examples), config.train.batch_size)),
        settings.loss_weights(config.model),
    )
    batch = tensors.lay_out(examples, ids, config.train.pack_size, None, "cpu")
    losses = theirs.network(batch)
    total_loss(losses, weights).backward()

    def objective(params: Any, batch: Any) -> tuple[Any, Any]:
        found = jax.vmap(lambda pack: ours.network.losses(params, pack, None))(batch)
        means = {name: x.sum() / count.sum().clip(min=1) for name, (x, count) in found.items()}
        return sum(weights[name] * mean for name, mean in means.items()), means

    gradients, means = jax.jit(jax.grad(objective, has_aux=True))(
        ours.params, tensors.to_numpy(batch)
    )
    return {
        "loss_gap": largest_gap(
            means, {name: x / n.clamp(min=1) for name, (x, n) in losses.items()}
        ),
        "gradient_gap": largest_gap(
            workdirs.unnest(gradients), convert.to_flax(theirs.network, True)
        ),
    }
