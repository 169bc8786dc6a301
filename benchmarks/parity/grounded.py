"""The joined model on a corpus with facts: its test split in both frameworks."""

import copy

import jax.numpy as jnp
from ml_collections import ConfigDict

from benchmarks.parity import joined
from benchmarks.parity.common import exported
from jaxdlg.tasks.grounded.task import GroundedTask
from jaxdlg.training import workdir as workdirs
from jaxdlg.training.runner import MeshRunner


def compare(workdir: str, config: ConfigDict) -> dict[str, float | int]:
    """PyTorch writes its greedy replies from the raw dialogs."""
    config = copy.deepcopy(config)
    config.eval.method = "greedy"
    task, params = GroundedTask(config, jnp.float32), workdirs.load_params(workdir)
    model, name = exported(workdir), task.splits[-1]
    split = task._examples(name)
    ours = task.evaluate(params, name, MeshRunner(config), full=True).predictions
    theirs = model.respond([dialog.before(at) for dialog, at in task._turns[name]], method="greedy")
    return {
        **joined.output_gaps(task, params, model, split),
        **joined.training_gaps(task, params, model, split),
        "examples": len(ours),
        "same_replies": sum(a["text"] == b for a, b in zip(ours, theirs, strict=True)),
    }
