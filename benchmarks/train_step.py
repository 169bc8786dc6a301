"""UniTranSeR's training step at the paper's size: packed, and padded to the batch's longest.

python -m benchmarks.train_step [--dtype float32] [--steps 10]
"""

import argparse
import itertools
import json
import statistics
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from benchmarks import measure, mmd_like
from jaxdlg import device
from jaxdlg.tasks.draw import Draw
from jaxdlg.tasks.unitranser import build
from jaxdlg.training.batches import Batches
from jaxdlg.training.mesh import make_mesh
from jaxdlg.training.step import Step, first_state


def main() -> None:
    """Prints the figures as JSON."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dtype", default="auto")
    parser.add_argument("--steps", type=int, default=10)
    parser.add_argument("--batch-size", type=int, default=64)
    arguments = parser.parse_args()
    device.keep_memory()
    device.keep_compilations()
    config, dtype = mmd_like.config(), device.resolve_dtype(arguments.dtype)
    config.train.batch_size = arguments.batch_size
    task, mesh = build(config, dtype, mmd_like.corpus()), make_mesh()
    batches, step = Batches(task.train, config, mesh), Step(task, config, mesh)
    params = task.init(jax.random.key(0), batches.first_pack())

    ids = np.sort(batches.plan.epoch(0)[0].ravel())
    ids = ids[ids >= 0]
    longest = {axis: max(int(cost[ids].max()), 1) for axis, cost in task.train.costs.items()}
    rows = [task.train.pack(one, longest, Draw(0, 1, ids)) for one in ids[:, None]]
    padded = jax.device_put(jax.tree.map(lambda *leaves: np.stack(leaves), *rows))
    losses: dict[str, list[Any]] = {"packed": [], "padded": []}

    def training(name: str, source: Callable[[int], Any]) -> Callable[[], Any]:
        state, numbers = first_state(params, config, mesh), itertools.count(1)

        def advance() -> Any:
            nonlocal state
            number = next(numbers)
            state, figures = step(state, source(number), number)
            losses[name].append(figures.loss)
            return state

        return advance

    works = {"packed": training("packed", batches), "padded": training("padded", lambda _: padded)}
    times = measure.interleaved(works, arguments.steps)
    seconds = {name: statistics.median(each) for name, each in times.items()}
    traced = step.jitted.trace(first_state(params, config, mesh), batches(1), *step.controls(1))
    flops, peak = measure.matmul_flops(traced.jaxpr.jaxpr), measure.matmul_peak(dtype)
    figures = {
        "dtype": np.dtype(dtype).name,
        "seconds": seconds,
        "range": {name: [min(each), max(each)] for name, each in times.items()},
        "responses_per_second": len(ids) / seconds["packed"],
        "packed_over_padded": seconds["padded"] / seconds["packed"],
        "gflop_a_step": flops / 1e9,
        "peak_gflops": peak / 1e9,
        "share_of_peak": flops / seconds["packed"] / peak,
        "first_and_last_loss": [float(losses["packed"][at]) for at in (0, -1)],
    }
    print(json.dumps(figures, indent=1))


if __name__ == "__main__":
    main()
