"""Where arrays live: one `data` axis over all devices of all hosts."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec

AXIS = "data"
_SMALLEST_SHARDED = 1024  # Elements. Below this a collective costs more than the memory is worth.


def make_mesh(devices: Sequence[Any] | None = None) -> Mesh:
    return Mesh(np.array(devices or jax.devices()), (AXIS,), axis_types=(AxisType.Auto,))


def replicated(mesh: Mesh) -> NamedSharding:
    return NamedSharding(mesh, PartitionSpec())


def by_row(mesh: Mesh) -> NamedSharding:
    return NamedSharding(mesh, PartitionSpec(AXIS))


def param_shardings(tree: Any, mesh: Mesh, shard: bool) -> Any:
    """With `shard` (FSDP), splits each array along its longest axis that the devices divide."""

    def choose(leaf: Any) -> NamedSharding:
        axes = [axis for axis, size in enumerate(leaf.shape) if size % mesh.size == 0]
        if not shard or not axes or mesh.size == 1 or leaf.size < _SMALLEST_SHARDED:
            return replicated(mesh)
        longest = max(axes, key=leaf.shape.__getitem__)
        return NamedSharding(mesh, PartitionSpec(*[None] * longest, AXIS))

    return jax.tree.map(choose, tree)


def place(array: Any, sharding: NamedSharding) -> jax.Array:
    """Shards an array that every host holds whole, with no traffic between hosts."""
    if isinstance(array, jax.Array) and array.sharding == sharding:
        return array
    whole = np.asarray(array)
    return jax.make_array_from_callback(whole.shape, sharding, whole.__getitem__)


def _unchanged(tree: Any) -> Any:
    return tree


def replicate(tree: Any, mesh: Mesh) -> Any:
    """Gives every device, and so every host, the whole of each array."""
    leaves = jax.tree.leaves(tree)
    if any(isinstance(leaf, jax.Array) and not leaf.is_fully_replicated for leaf in leaves):
        return jax.jit(_unchanged, out_shardings=replicated(mesh))(tree)
    return jax.tree.map(lambda leaf: place(leaf, replicated(mesh)), tree)
