"""Frozen sentence vectors from a BERT, such as all-MiniLM-L6-v2."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jaxtyping import Array, Float

from jaxdlg import device
from jaxdlg.backbones import hub, pretrained
from jaxdlg.backbones.batching import encode_ids, token_ids
from jaxdlg.backbones.cache import FeatureCache
from jaxdlg.backbones.tower import Tower
from jaxdlg.models.layers import unit

LENGTH = 32
BATCH = 32


class SentenceEncoder:
    """The mean of a text's last hidden states, at length one."""

    def __init__(self, model: str, dtype: str = "auto") -> None:
        self._model, self._dtype = model, device.resolve_dtype(dtype)
        self._tokenizer = hub.tokenizer(model)
        self._tokenizer.enable_truncation(LENGTH)
        self._cache = FeatureCache("sentences", hub.identity(model), str(self._dtype))

    def texts(self, texts: Sequence[str], keep: bool = True) -> Float[np.ndarray, "texts width"]:
        """Embeds texts. Without `keep` the cache is left alone."""
        cache = self._cache if keep else None
        ids = token_ids(self._tokenizer, texts)
        return encode_ids(ids, lambda rows: self._encode(rows), BATCH, cache).astype(np.float32)

    @functools.cached_property
    def _encode(self) -> Callable[[np.ndarray], Array]:
        spec, params = pretrained.load(self._model)

        def encode(params: pretrained.Params, ids: Array) -> Array:
            real = ids >= 0
            states: Any = Tower(spec, self._dtype).apply(
                {"params": params}, ids * real, real[:, None]
            )
            return unit((states * real[..., None]).sum(axis=1))

        return functools.partial(jax.jit(encode), jax.device_put(params))
