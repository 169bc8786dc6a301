"""Dual encoders, which put texts and pictures in one space: SigLIP, CLIP and ALBEF."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxdlg import device
from jaxdlg.backbones.dual_base import CLIP_MEAN, CLIP_STD, SIGLIP, DualBase, Side
from jaxdlg.backbones.tower import Tower
from jaxdlg.models.layers import unit


class DualEncoder(DualBase):
    """Runs the towers in JAX."""

    def __init__(self, model: str = SIGLIP, dtype: str = "auto") -> None:
        """`model` is a hub name or a folder."""
        self.dtype, self.platform = device.resolve_dtype(dtype), jax.default_backend()
        super().__init__(model, str(self.dtype))
        self._compiled: dict[tuple[Side, int], Callable[[np.ndarray], Array]] = {}

    def finish(
        self,
        side: Side,
        params: Any,
        states: Array,
        top: int,
        ids: Array | None = None,
        regions: bool = True,
    ) -> Float[Array, "batch *views width"]:
        """Embeddings from `states`. Texts need their `ids` too."""
        if ids is None:
            allowed, place = None, jnp.zeros(len(states), int)
            windows = jnp.asarray(self.windows if regions else self.windows[:1])
        else:
            allowed, place, windows = self._text_masks(ids)
        arguments = states.astype(jnp.float32), allowed, place, windows, top
        tower = Tower(self.spec(side), self.dtype)
        views: Any = tower.apply({"params": params}, *arguments, method="upper")
        return unit(views if ids is None else views[:, 0])

    def forward(self, side: Side, params: Any, inputs: Array, top: int = 0) -> Array:
        """Embeddings or states from `tokens` or `pixels`, in float32 and without the cache."""
        ids = allowed = None
        if side == "text":
            ids, allowed = inputs, self._text_masks(inputs)[0]
            inputs = jnp.where(ids < 0, 1, ids)  # SigLIP sees its padding, which is token 1.
        elif self.family == "siglip":
            inputs = inputs / 127.5 - 1
        else:
            inputs = (inputs / 255 - jnp.array(CLIP_MEAN)) / jnp.array(CLIP_STD)
        tower = Tower(self.spec(side), self.dtype)
        states: Any = tower.apply({"params": params}, inputs, allowed, top=top or 1, method="lower")
        return states if top else self.finish(side, params, states, 1, ids)

    def _text_masks(self, ids: Array) -> tuple[Array | None, Array, Array]:
        """What tokens may see, which one is pooled, and what that one sees."""
        real = (ids >= 0)[:, None]
        if self.family == "siglip":
            return None, jnp.full(len(ids), ids.shape[1] - 1), jnp.ones_like(real)
        if self.family == "clip":
            return jnp.tri(ids.shape[1], dtype=bool), real.sum((1, 2)) - 1, real
        return real, jnp.zeros(len(ids), int), real

    def _encode(self, side: Side, top: int, inputs: np.ndarray) -> Array:
        if (side, top) not in self._compiled:
            rounded = jax.tree_util.tree_map_with_path(self._rounded, self.params(side))
            forward = jax.jit(functools.partial(self.forward, side, top=top))
            self._compiled[side, top] = functools.partial(forward, jax.device_put(rounded))
        return self._compiled[side, top](inputs)

    def _rounded(self, path: Any, array: np.ndarray) -> np.ndarray:
        return array.astype(self.dtype) if path[-1].key == "kernel" else array
