"""Exact search by dot product, with the keys sharded over the mesh."""

import functools
import math

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, PartitionSpec
from jaxtyping import Array, Float, Int

from jaxdlg.training import mesh as meshes

_QUERIES = 1024  # Taken at once: one pass over the keys serves them all.
# Keys are scored a block at a time. A CPU's block of scores stays in its cache.
_BLOCK = {"cpu": 2048}
_LARGE_BLOCK = 2**17


class Index:
    """Keys on the devices. All hosts make the same calls in the same order."""

    def __init__(self, keys: Float[np.ndarray, "keys width"], mesh: Mesh) -> None:
        self._count, self._mesh = len(keys), mesh
        share = math.ceil(len(keys) / mesh.size)
        self._table = jax.make_array_from_callback(
            (share * mesh.size, keys.shape[1]),
            meshes.by_row(mesh),
            lambda index: _padded(keys[index], share),
        )
        self._block = min(share, _BLOCK.get(jax.default_backend(), _LARGE_BLOCK))

    def top_k(
        self, queries: Float[np.ndarray, "queries width"], k: int
    ) -> tuple[Float[np.ndarray, "queries k"], Int[np.ndarray, "queries k"]]:
        """Scores and rows. Of equal scores the lower row comes first; `k` is cut to the keys."""
        k, count = min(k, self._count), len(queries)
        if not k or not count:
            return np.zeros((count, k), np.float32), np.zeros((count, k), np.int32)
        group = math.ceil(count / math.ceil(count / _QUERIES))
        sizes = self._count, k, self._block, self._mesh
        found = [
            jax.device_get(_search(_padded(queries[at : at + group], group), self._table, *sizes))
            for at in range(0, count, group)
        ]
        scores, rows = (np.concatenate(parts)[:count] for parts in zip(*found, strict=True))
        return scores, rows


def _padded(rows: Float[np.ndarray, "rows width"], count: int) -> Float[np.ndarray, "count width"]:
    rows = np.asarray(rows, np.float32)
    return rows if len(rows) == count else np.pad(rows, ((0, count - len(rows)), (0, 0)))


def _best(scores: Array, rows: Array, k: int) -> tuple[Array, Array]:
    scores, places = jax.lax.top_k(scores, k)
    return scores, jnp.take_along_axis(rows, places, axis=1)


@functools.partial(jax.jit, static_argnums=(2, 3, 4, 5))
def _search(
    queries: Array, table: Array, count: int, k: int, block: int, mesh: Mesh
) -> tuple[Array, Array]:
    """The best `k` of all rows are among the best `k` of each block of each device's rows."""

    def on_device(queries: Array, keys: Array) -> tuple[Array, Array]:
        first = jax.lax.axis_index(meshes.AXIS) * len(keys)

        def merge(number: Array, best: tuple[Array, Array]) -> tuple[Array, Array]:
            start = jnp.minimum(number * block, len(keys) - block)  # The last block overlaps.
            some, places = jax.lax.dynamic_slice_in_dim(keys, start, block), jnp.arange(block)
            counted = (start + places >= number * block) & (first + start + places < count)
            scores = jnp.einsum("qw,kw->qk", queries, some, precision="highest")
            scores, rows = jax.lax.top_k(jnp.where(counted, scores, -jnp.inf), min(k, block))
            return _best(
                jnp.hstack([best[0], scores]), jnp.hstack([best[1], first + start + rows]), k
            )

        none = jnp.full((len(queries), k), -jnp.inf), jnp.zeros((len(queries), k), jnp.int32)
        best = jax.lax.fori_loop(0, math.ceil(len(keys) / block), merge, none)
        scores, rows = jax.lax.all_gather(best, meshes.AXIS, axis=1, tiled=True)
        return _best(scores, rows, k)

    whole, split = PartitionSpec(), PartitionSpec(meshes.AXIS)
    return jax.shard_map(
        on_device, mesh=mesh, in_specs=(whole, split), out_specs=whole, check_vma=False
    )(queries, table)
