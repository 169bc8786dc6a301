"""A projection of step time on 8 to 256 chips, from the compiled step of `mmd:paper`.

python -m benchmarks.scaling [--tflops 100] [--gigabytes 100] [--microseconds 5]

Nothing is timed. The step is compiled for 8 simulated devices, and XLA gives one device's FLOPs
and the size of each collective. Neither changes with more chips at the same batch a chip.
"""

import argparse
import collections
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass

import jax
from ml_collections import ConfigDict

from benchmarks import mmd_like
from jaxdlg import device
from jaxdlg.tasks.base import Task
from jaxdlg.tasks.unitranser import build
from jaxdlg.training import mesh as meshes
from jaxdlg.training.batches import Batches
from jaxdlg.training.step import Step

DEVICES = 8
CHIPS = (8, 16, 32, 64, 128, 256)
# How many times a collective sends its whole array round a ring.
PASSES = {
    "all-reduce": 2,
    "all-gather": 1,
    "reduce-scatter": 1,
    "all-to-all": 1,
    "collective-permute": 1,
}


@dataclass(frozen=True)
class Cost:
    """One device's share of a step."""

    flops: float
    collectives: Mapping[str, list[int]]  # The bytes of each, by kind.
    state_bytes: int
    working_bytes: int


def collectives(hlo: str, devices: int) -> dict[str, list[int]]:
    """The bytes of the whole array that each collective of a compiled program works on."""
    found = collections.defaultdict(list)
    for result, kind in re.findall(rf"= (.+?) ({'|'.join(PASSES)})\(", hlo):
        arrays = re.findall(r"(?:pred|[a-z]+(\d+))\[([\d,]*)\]", result)
        size = sum(
            int(bits or 8) // 8 * math.prod(int(n) for n in shape.split(",") if n)
            for bits, shape in arrays
        )
        found[kind].append(size * devices if kind == "reduce-scatter" else size)
    return dict(found)


def compile_step(task: Task, config: ConfigDict) -> Cost:
    mesh = meshes.make_mesh()
    batches, step = Batches(task.train, config, mesh), Step(task, config, mesh)
    shapes = jax.eval_shape(task.init, jax.random.key(0), batches.first_pack())
    shardings = meshes.param_shardings(shapes, mesh, config.mesh.shard_params)
    params = jax.tree.map(lambda shape, split: shape.update(sharding=split), shapes, shardings)
    state = dict.fromkeys(("params", "mu", "nu"), params)
    compiled = step.jitted.lower(state, batches(1), *step.controls(1)).compile()
    flops, memory = compiled.cost_analysis()["flops"], compiled.memory_analysis()  # type: ignore[index]
    sizes = collectives(compiled.as_text() or "", mesh.size)
    return Cost(flops, sizes, memory.alias_size_in_bytes, memory.temp_size_in_bytes)  # type: ignore[union-attr]


def talk_seconds(cost: Cost, chips: int, bandwidth: float, latency: float) -> float:
    """Collectives on a ring, with the latency of a tree."""
    return sum(
        PASSES[kind] * (size * (chips - 1) / chips / bandwidth + math.log2(chips) * latency)
        for kind, sizes in cost.collectives.items()
        for size in sizes
    )


def main() -> None:
    """Prints the tables of docs/scaling.md."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--examples", type=int, default=256, help="a step, on each chip")
    parser.add_argument("--tflops", type=float, default=100, help="that a chip sustains")
    parser.add_argument("--gigabytes", type=float, default=100, help="a second that a chip sends")
    parser.add_argument("--microseconds", type=float, default=5, help="of latency, a hop")
    arguments = parser.parse_args()
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_num_cpu_devices", DEVICES)
    device.keep_compilations()
    config = mmd_like.config()
    config.train.batch_size = arguments.examples * DEVICES
    task, costs = build(config, device.resolve_dtype("float32"), mmd_like.corpus()), {}
    print("| layout | GFLOP | collectives | state, MB | working memory, MB |\n" + "|---" * 5 + "|")
    for name, config.mesh.shard_params in (("data parallel", False), ("FSDP", True)):
        cost = costs[name] = compile_step(task, config)
        talk = ", ".join(
            f"{len(s)} {k} of {sum(s) / 1e6:.0f} MB" for k, s in cost.collectives.items()
        )
        memory = f"{cost.state_bytes / 1e6:.0f} | {cost.working_bytes / 1e6:.0f}"
        print(f"| {name} | {cost.flops / 1e9:.0f} | {talk} | {memory} |")
    print("\n| chips | layout | compute, ms | collectives, ms | examples/s | efficiency |")
    print("|---" * 6 + "|")
    for name, cost in costs.items():
        work = cost.flops / (arguments.tflops * 1e12)
        for chips in CHIPS:
            wait = talk_seconds(
                cost, chips, arguments.gigabytes * 1e9, arguments.microseconds / 1e6
            )
            rate = f"{chips * arguments.examples / (work + wait):,.0f} | {work / (work + wait):.0%}"
            print(f"| {chips} | {name} | {work * 1e3:.1f} | {wait * 1e3:.1f} | {rate} |")


if __name__ == "__main__":
    main()
