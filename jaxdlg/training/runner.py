"""Runs a task's predictions and searches over the mesh."""

import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, PartitionSpec
from jaxtyping import Float, Int
from ml_collections import ConfigDict

from jaxdlg.tasks.base import Examples, Pack, Params
from jaxdlg.training import batches, hosts, packers, packing
from jaxdlg.training import mesh as meshes
from jaxdlg.training.search import Index


def _over_packs(function: Callable[[Params, Pack], Any], mesh: Mesh) -> Callable[..., Any]:
    """`function` for a batch, each device running its own packs."""

    def on_device(params: Params, packs: Pack) -> Any:
        if len(jax.tree.leaves(packs)[0]) > 1:
            return jax.vmap(function, (None, 0))(params, packs)
        # Under `vmap`, a decoder's cache would be copied at every step.
        result = function(params, jax.tree.map(lambda x: x[0], packs))
        return jax.tree.map(lambda x: x[None], result)

    rows = PartitionSpec(meshes.AXIS)
    mapped = jax.shard_map(
        on_device, mesh=mesh, in_specs=(PartitionSpec(), rows), out_specs=rows, check_vma=False
    )
    return jax.jit(mapped, out_shardings=meshes.replicated(mesh))


class MeshRunner:
    """The `Runner` of `jaxdlg.tasks.base`. All hosts make the same calls in the same order."""

    def __init__(self, config: ConfigDict, mesh: Mesh | None = None) -> None:
        self._mesh = mesh or meshes.make_mesh()
        self._pack_size = config.train.pack_size
        self._batch_size = math.ceil(config.train.batch_size / config.train.accumulate)
        self._plans: dict[tuple[int, int], tuple[Examples, packing.Plan]] = {}
        self._functions: dict[Callable[..., Any], Callable[..., Any]] = {}

    def _plan(self, examples: Examples, size: int) -> packing.Plan:
        if known := self._plans.get((id(examples), size)):
            return known[1]
        plan = packing.make_plan(examples.costs, len(examples), size, size, assignments=1)
        if examples.costs:  # Without them, a plan is quickly made again.
            self._plans[id(examples), size] = examples, plan  # Holding it keeps its id unique.
        return plan

    def predict(
        self,
        function: Callable[[Params, Pack], Any],
        params: Params,
        examples: Examples,
        pack_size: int | None = None,
    ) -> Any:
        size, mesh = pack_size or self._pack_size, self._mesh
        if function not in self._functions:
            self._functions[function] = _over_packs(function, mesh)
        plan = self._plan(examples, size)
        packs = plan.assignments[0, :, 0]
        a_device = math.ceil(min(len(packs), self._batch_size / size) / mesh.size)
        group = a_device * mesh.size
        groups = batches.pad_packs(packs, group).reshape(-1, group, packs.shape[1])
        params = meshes.replicate(params, mesh)
        lay_out = functools.partial(packers.stacked, examples)
        inputs = batches.prefetch(
            lambda ids: batches.assemble(lay_out, ids, plan.capacity, None, mesh), groups
        )
        results = None
        progress = hosts.progress(groups, desc="predicting", delay=5, leave=False)
        for ids, batch in zip(progress, inputs, strict=True):
            outputs = jax.device_get(self._functions[function](params, batch))
            if results is None:
                rows = len(examples)
                results = jax.tree.map(lambda x: np.empty((rows, *x.shape[2:]), x.dtype), outputs)  # noqa: B023
            for result, output in zip(*map(jax.tree.leaves, (results, outputs)), strict=True):
                result[ids[ids >= 0]] = output[ids >= 0]
        return results

    def top_k(
        self,
        queries: Float[np.ndarray, "queries width"],
        keys: Float[np.ndarray, "keys width"],
        k: int,
    ) -> tuple[Float[np.ndarray, "queries k"], Int[np.ndarray, "queries k"]]:
        return Index(keys, self._mesh).top_k(queries, k)
