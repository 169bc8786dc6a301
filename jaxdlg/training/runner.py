"""Runs a task's predictions and searches over the mesh."""

import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, PartitionSpec
from jaxtyping import Array, Float, Int
from ml_collections import ConfigDict

from jaxdlg.tasks.base import Examples, Pack, Params
from jaxdlg.training import batches, hosts, packing
from jaxdlg.training import mesh as meshes

_SCORES_A_DEVICE = 2**24  # Queries are taken in groups small enough for this.


class MeshRunner:
    """The `Runner` of `jaxdlg.tasks.base`. All hosts make the same calls in the same order."""

    def __init__(self, config: ConfigDict, mesh: Mesh | None = None) -> None:
        self._mesh = mesh or meshes.make_mesh()
        self._pack_size = config.train.pack_size
        self._batch_size = math.ceil(config.train.batch_size / config.train.accumulate)
        self._plans: dict[tuple[int, int], tuple[Examples, packing.Plan]] = {}
        self._functions: dict[Callable[..., Any], Callable[..., Any]] = {}

    def predict(
        self,
        function: Callable[[Params, Pack], Any],
        params: Params,
        examples: Examples,
        pack_size: int | None = None,
    ) -> Any:
        size, mesh = pack_size or self._pack_size, self._mesh
        if (id(examples), size) not in self._plans:
            plan = packing.make_plan(examples.costs, len(examples), size, size, assignments=1)
            self._plans[id(examples), size] = examples, plan  # Holding it keeps its id unique.
        if function not in self._functions:
            mapped = jax.vmap(function, (None, 0))
            self._functions[function] = jax.jit(mapped, out_shardings=meshes.replicated(mesh))
        plan = self._plans[id(examples), size][1]
        packs = plan.assignments[0, :, 0]
        a_device = math.ceil(min(len(packs), self._batch_size / size) / mesh.size)
        group = a_device * mesh.size
        groups = batches.pad_packs(packs, group).reshape(-1, group, packs.shape[1])
        params = meshes.replicate(params, mesh)
        inputs = batches.prefetch(
            lambda ids: batches.assemble(examples, ids, plan.capacity, None, mesh), groups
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
        """Of equal scores the lower row comes first. `k` is cut to the number of keys."""
        k, count, mesh = min(k, len(keys)), len(queries), self._mesh
        if not k or not count:
            return np.zeros((count, k), np.float32), np.zeros((count, k), np.int32)
        share = math.ceil(len(keys) / mesh.size)
        table = jax.make_array_from_callback(
            (share * mesh.size, keys.shape[1]),
            meshes.by_row(mesh),
            lambda index: _padded(keys[index], share),
        )
        group = min(count, max(1, _SCORES_A_DEVICE // share))
        found = [
            jax.device_get(
                _search(_padded(queries[at : at + group], group), table, len(keys), k, mesh)
            )
            for at in range(0, count, group)
        ]
        scores, rows = (np.concatenate(parts)[:count] for parts in zip(*found, strict=True))
        return scores, rows


def _padded(rows: Float[np.ndarray, "rows width"], count: int) -> Float[np.ndarray, "count width"]:
    rows = np.asarray(rows, np.float32)
    return rows if len(rows) == count else np.pad(rows, ((0, count - len(rows)), (0, 0)))


@functools.partial(jax.jit, static_argnums=(2, 3, 4))
def _search(queries: Array, table: Array, count: int, k: int, mesh: Mesh) -> tuple[Array, Array]:
    """The best `k` of all rows are among the best `k` of each device's rows."""

    def on_device(queries: Array, keys: Array) -> tuple[Array, Array]:
        first = jax.lax.axis_index(meshes.AXIS) * len(keys)
        scores = jnp.matmul(queries, keys.T, precision="highest")
        scores = jnp.where(first + jnp.arange(len(keys)) < count, scores, -jnp.inf)
        scores, rows = jax.lax.top_k(scores, min(k, len(keys)))
        scores, rows = jax.lax.all_gather((scores, first + rows), meshes.AXIS, axis=1, tiled=True)
        scores, best = jax.lax.top_k(scores, k)
        return scores, jnp.take_along_axis(rows, best, axis=1)

    whole, split = PartitionSpec(), PartitionSpec(meshes.AXIS)
    return jax.shard_map(
        on_device, mesh=mesh, in_specs=(whole, split), out_specs=whole, check_vma=False
    )(queries, table)
