"""Moves packs between NumPy and PyTorch. A batch has a leading axis of packs."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from jaxtyping import Int, Shaped
from torch import Tensor

from jaxdlg.tasks.draw import Draw


def map_tree(function: Callable[..., Any], *trees: Any) -> Any:
    """Applies `function` to the leaves of like nests of tuples, lists and dictionaries."""
    first = trees[0]
    if first is None:
        return None
    if isinstance(first, Mapping):
        return {key: map_tree(function, *(tree[key] for tree in trees)) for key in first}
    if isinstance(first, tuple | list):
        parts = [map_tree(function, *branches) for branches in zip(*trees, strict=True)]
        return type(first)(*parts) if hasattr(first, "_fields") else type(first)(parts)
    return function(*trees)


def to_tensors(batch: Any, device: torch.device | str = "cpu") -> Any:
    """The same nest in PyTorch: whole numbers as int64, others as float32."""

    def move(leaf: Any) -> Tensor:
        tensor = torch.from_numpy(np.require(leaf, requirements=["C", "W"])).to(device)
        if tensor.dtype == torch.bool:
            return tensor
        return tensor.float() if tensor.is_floating_point() else tensor.long()

    return map_tree(move, batch)


def stack(packs: Sequence[Any], device: torch.device | str = "cpu") -> Any:
    """A batch of tensors from packs of one shape."""
    return to_tensors(map_tree(lambda *leaves: np.stack(leaves), *packs), device)


def to_numpy(batch: Any) -> Any:
    """The same nest in NumPy."""

    def move(tensor: Tensor) -> np.ndarray:
        return (tensor.float() if tensor.is_floating_point() else tensor).numpy(force=True)

    return map_tree(move, batch)


def take(
    x: Shaped[Tensor, "packs rows ..."], index: Int[Tensor, "packs *shape"]
) -> Shaped[Tensor, "packs ..."]:
    """`x[index]` in each pack. Padding's indices wrap around."""
    packs, rows = x.shape[:2]
    starts = torch.arange(packs, device=x.device)[:, None] * rows
    flat = (index.flatten(1) % rows + starts).flatten()
    return x.flatten(0, 1).index_select(0, flat).view(*index.shape, *x.shape[2:])


def owned(count: int, owner: Int[Tensor, "packs places"]) -> Shaped[Tensor, "packs count places"]:
    """For each of `count` owners, a mask of its places."""
    return torch.arange(count, device=owner.device)[:, None] == owner[:, None]


def lay_out(
    examples: Any, ids: Sequence[int] | np.ndarray, pack_size: int, draw: Draw | None, device: Any
) -> Any:
    """One batch of a task's `Examples`, in order, padded to its fullest pack."""
    slots = min(pack_size, len(ids))
    packs = np.pad(ids, (0, -len(ids) % slots), constant_values=-1).reshape(-1, slots)
    capacity = {
        axis: max(int((cost[packs] * (packs >= 0)).sum(1).max()), 1)
        for axis, cost in examples.costs.items()
    }
    return stack([examples.pack(pack, capacity, draw) for pack in packs], device)


def fresh_draw(count: int) -> Draw:
    """The masks and negatives of a batch of `count` examples, from PyTorch's random state."""
    return Draw(int(torch.randint(2**31, ())), 0, np.arange(count))
