"""UniTranSeR's picture input: ResNet features of four slices, top to bottom."""

import functools
from collections.abc import Callable, Iterable, Iterator

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, UInt8

from jaxdlg import device
from jaxdlg.backbones import hub, pictures, resnet, slicing
from jaxdlg.backbones.batching import picture_batch
from jaxdlg.backbones.slicing import MEAN, SIDE, SLICES, STD
from jaxdlg.errors import InputError
from jaxdlg.models.layers import DType


def slice_features(
    paths: Iterable[pictures.Source], model: str = "microsoft/resnet-50", dtype: str = "auto"
) -> Iterator[Float[np.ndarray, "4 features"] | InputError]:
    """`slicing.features` in JAX. Each 56x224 slice is pooled on its own."""
    precision, identity = device.resolve_dtype(dtype), hub.identity(model)

    def encode(pixels: np.ndarray) -> Array:
        return _encoder(model, identity, precision)(pixels)

    return slicing.features(
        paths, encode, identity, str(precision), picture_batch(jax.default_backend())
    )


@functools.lru_cache(maxsize=1)
def _encoder(model: str, identity: str, dtype: DType) -> Callable[[np.ndarray], Array]:
    module, params = resnet.load(model, dtype)

    def encode(params: dict, pixels: UInt8[Array, "batch h w 3"]) -> Array:
        x = (pixels / 255 - jnp.array(MEAN)) / jnp.array(STD)
        return resnet.pooled(module, params, x.reshape(len(x), SLICES, -1, SIDE, 3))

    return functools.partial(jax.jit(encode), params)
