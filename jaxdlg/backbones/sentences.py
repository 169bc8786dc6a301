"""Frozen sentence vectors from a BERT, such as all-MiniLM-L6-v2."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jaxtyping import Array

from jaxdlg import device
from jaxdlg.backbones import pretrained
from jaxdlg.backbones.sentences_base import SentencesBase
from jaxdlg.backbones.tower import Tower
from jaxdlg.models.layers import unit


class SentenceEncoder(SentencesBase):
    """Runs the BERT in JAX."""

    def __init__(self, model: str, dtype: str = "auto") -> None:
        self._dtype = device.resolve_dtype(dtype)
        super().__init__(model, str(self._dtype))

    def _encode(self, ids: np.ndarray) -> Array:
        return self._compiled(ids)

    @functools.cached_property
    def _compiled(self) -> Callable[[np.ndarray], Array]:
        spec, params = pretrained.load(self.model)

        def encode(params: pretrained.Params, ids: Array) -> Array:
            real = ids >= 0
            states: Any = Tower(spec, self._dtype).apply(
                {"params": params}, ids * real, real[:, None]
            )
            return unit((states * real[..., None]).sum(axis=1))

        return functools.partial(jax.jit(encode), jax.device_put(params))
