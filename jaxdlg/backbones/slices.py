"""UniTranSeR's picture input: ResNet features of four slices, top to bottom."""

import functools
from collections.abc import Callable, Iterable, Iterator

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, UInt8
from PIL import Image

from jaxdlg import device
from jaxdlg.backbones import hub, pictures, resnet
from jaxdlg.backbones.batching import encode_rows
from jaxdlg.backbones.cache import FeatureCache
from jaxdlg.errors import InputError
from jaxdlg.models.layers import DType

SIDE = 224
SLICES = 4
BATCH = 4
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # ImageNet's.


def slice_features(
    paths: Iterable[pictures.Source], model: str = "microsoft/resnet-50", dtype: str = "auto"
) -> Iterator[Float[np.ndarray, "4 features"] | InputError]:
    """For each picture, in order, its slices' float16 features, or the error that it gave.

    The picture is resized to 224x224 and each 56x224 slice is pooled on its own. The last three
    columns are the slice's original width and height in pixels over 256, and its share of pixels
    that differ from the background, which is the median colour of the picture's edge.
    """
    precision = device.resolve_dtype(dtype)
    identity = hub.identity(model)

    def compute(jobs: list[tuple[bytes, pictures.Source]]) -> Iterator[np.ndarray | InputError]:
        geometry = []

        def prepare(data: bytes, name: pictures.Source) -> np.ndarray:
            picture = pictures.decode(data, name, at_least=2 * SIDE)
            pixels = np.asarray(picture.resize((SIDE, SIDE), Image.Resampling.BICUBIC))
            geometry.append(_geometry(pixels, *picture.info["full_size"]))
            return pixels[None]

        results = encode_rows(jobs, prepare, _encoder(model, identity, precision), BATCH)
        extras = iter(geometry)
        for result in results:
            yield result if isinstance(result, InputError) else np.hstack([result[0], next(extras)])

    cache = FeatureCache("slices", identity, SIDE, SLICES, str(precision))
    return cache.stream(paths, pictures.read, compute, "picture slices")


def _geometry(pixels: UInt8[np.ndarray, "h w 3"], width: int, height: int) -> np.ndarray:
    shares = pictures.foreground(pixels).reshape(SLICES, -1).mean(axis=1)
    return np.array([(width / 256, height / SLICES / 256, share) for share in shares], np.float16)


@functools.lru_cache(maxsize=1)
def _encoder(model: str, identity: str, dtype: DType) -> Callable[[np.ndarray], Array]:
    module, params = resnet.load(model, dtype)

    def encode(params: dict, pixels: UInt8[Array, "batch h w 3"]) -> Array:
        x = (pixels / 255 - jnp.array(MEAN)) / jnp.array(STD)
        pooled = module.apply({"params": params}, x.reshape(-1, SIDE // SLICES, SIDE, 3))
        return jnp.reshape(pooled, (len(pixels), SLICES, -1))  # type: ignore[arg-type]

    return functools.partial(jax.jit(encode), params)
