"""UniTranSeR's picture input, whatever runs the ResNet: four slices, top to bottom."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from jaxtyping import Float, UInt8
from PIL import Image

from jaxdlg.backbones import pictures
from jaxdlg.backbones.batching import encode_pictures
from jaxdlg.backbones.cache import FeatureCache
from jaxdlg.errors import InputError

SIDE = 224
SLICES = 4
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # ImageNet's.
Encoder = Callable[[UInt8[np.ndarray, "batch side side 3"]], Any]  # To [batch, SLICES, features].


def sliced(
    picture: Image.Image,
) -> tuple[UInt8[np.ndarray, "side side 3"], Float[np.ndarray, "slices 3"]]:
    """The pixels, each `SIDE // SLICES` rows of which are a slice, and the slices' geometry.

    That is the original width and height in pixels over 256, and the share of pixels that differ
    from the background, which is the median colour of the picture's edge.
    """
    width, height = picture.info.get("full_size", picture.size)
    pixels = np.asarray(picture.resize((SIDE, SIDE), Image.Resampling.BICUBIC))
    shares = pictures.foreground(pixels).reshape(SLICES, -1).mean(axis=1)
    return pixels, np.array([(width / 256, height / SLICES / 256, s) for s in shares], np.float16)


def features(
    paths: Iterable[pictures.Source], encode: Encoder, identity: str, arithmetic: str, batch: int
) -> Iterator[Float[np.ndarray, "slices features"] | InputError]:
    """For each picture, in order, its slices' float16 features and geometry, or its error.

    `encode` is called only for pictures that the cache of `identity` and `arithmetic` lacks.
    """

    def compute(jobs: list[tuple[bytes, pictures.Source]]) -> Iterator[np.ndarray | InputError]:
        geometry = {}

        def prepare(data: bytes, name: pictures.Source) -> np.ndarray:
            pixels, geometry[name] = sliced(pictures.decode(data, name, at_least=2 * SIDE))
            return pixels[None]

        results = encode_pictures(jobs, prepare, encode, batch)
        for (_, name), found in zip(jobs, results, strict=True):
            yield found if isinstance(found, InputError) else np.hstack([found[0], geometry[name]])

    cache = FeatureCache("slices", identity, SIDE, SLICES, arithmetic)
    return cache.stream(paths, pictures.read, compute, "picture slices", max(64, 4 * batch))
