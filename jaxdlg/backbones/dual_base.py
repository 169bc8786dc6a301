"""All of a dual encoder but its arithmetic: reading, resizing, tokenizing and caching."""

import abc
import functools
import math
import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
from jaxtyping import Bool, Float, Int, UInt8
from PIL import Image, ImageOps

from jaxdlg.backbones import hub, pictures, pretrained, videos
from jaxdlg.backbones.batching import encode_ids, encode_pictures, picture_batch, token_ids
from jaxdlg.backbones.cache import FeatureCache
from jaxdlg.backbones.pictures import Source
from jaxdlg.backbones.spec import Spec
from jaxdlg.errors import InputError

SIGLIP = "google/siglip-base-patch16-224"
ALBEF_CHECKPOINT = "ALBEF.pth"
FRAMES = 7
CROP = 0.625  # The share of a side that a close-up spans.
SQUARES = ((3, 1 / 2), (5, 1 / 4))  # Regions along a side, and the share of it that each spans.
Side = Literal["text", "picture"]
Result = np.ndarray | InputError
_TEXT_BATCH = 16
CLIP_MEAN, CLIP_STD = (0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711)
_ALBEF_LENGTH = 30


class DualBase(abc.ABC):
    """A frozen encoder with a cache. Weights are read only once something is not in the cache.

    Embeddings have length one. With `top` above 0, the methods give instead the states that enter
    that many last stages, from which weights that may be trained go on.
    """

    platform = "cpu"  # Where the arithmetic runs, which decides the size of a batch.

    def __init__(self, model: str, arithmetic: str) -> None:
        """`model` is a hub name or a folder. Each `arithmetic` has a cache of its own."""
        self.model, self._arithmetic = model, arithmetic
        if Path(model, ALBEF_CHECKPOINT).is_file():
            self.family, self.identity = "albef", hub.identity(model, ALBEF_CHECKPOINT)
        else:
            self.family = hub.settings(model).get("model_type", "unknown")
            if self.family not in ("siglip", "clip", "albef"):
                raise InputError(f"{model}: of type {self.family}, not siglip, clip or albef")
            self.identity = hub.identity(model)

    def texts(
        self, texts: Sequence[str], top: int = 0, keep: bool = True
    ) -> Float[np.ndarray, "texts *length width"]:
        """Embeds texts. Without `keep` the cache is left alone, as suits what users say."""
        encode = functools.partial(self._encode, "text", top)
        cache = self._cache("text", top) if keep else None
        rows = encode_ids(self.tokens(texts), encode, _TEXT_BATCH, cache)
        return rows if top else rows.astype(np.float32)

    def pictures(self, paths: Iterable[Source], top: int = 0) -> Iterator[Result]:
        """For each file its error, or float16 [views, width]: the whole, then the `windows`."""

        def prepare(data: bytes, name: Source) -> np.ndarray:
            return self.pixels(pictures.decode(data, name, at_least=2 * self.side))[None]

        def compute(jobs: list[tuple[bytes, Source]]) -> list[Result]:
            rows = self._encode_pictures(top, prepare, jobs)
            return [row if isinstance(row, InputError) else row[0] for row in rows]

        chunk = max(64, 4 * picture_batch(self.platform))
        return self._cache("picture", top).stream(paths, pictures.read, compute, "pictures", chunk)

    def crops(self, paths: Iterable[Source]) -> Iterator[Result]:
        """For each file its error, or what `pictures` gives for a close-up of each corner.

        Close-ups show the small things in a scene. A product on a plain ground gets none.
        """

        def prepare(data: bytes, name: Source) -> np.ndarray:
            picture = pictures.decode(data, name, at_least=2 * self.side)
            pixels = self.pixels(picture)
            if pictures.edge(pictures.foreground(pixels)).mean() < 0.25:
                return np.empty((0, *pixels.shape))
            width, height = picture.size
            boxes = (
                (x * width, y * height, (x + CROP) * width, (y + CROP) * height)
                for y in (0, 1 - CROP)
                for x in (0, 1 - CROP)
            )
            return np.stack(
                [self.pixels(picture.resize(pixels.shape[:2], box=box)) for box in boxes]
            )

        compute = functools.partial(self._encode_pictures, 0, prepare)
        return self._cache("crops", 0, CROP).stream(paths, pictures.read, compute, "close-ups")

    def picture(self, picture: Image.Image) -> Float[np.ndarray, " width"]:
        """Embeds one decoded picture, and leaves the cache alone, as suits what users upload."""
        views = np.asarray(self._encode("picture", 0, self.pixels(picture)[None]))
        return views[0, 0].copy()  # A slice would keep all the views alive with it.

    def videos(self, paths: Iterable[Source], top: int = 0) -> Iterator[Result]:
        """For each file its error, or what `pictures` gives for each of `FRAMES` frames."""

        def prepare(data: bytes, name: Source) -> np.ndarray:
            return np.stack([self.pixels(frame) for frame in videos.frames(data, name, FRAMES)])

        compute = functools.partial(self._encode_pictures, top, prepare)
        read = functools.partial(pictures.read, limit=videos.MAX_BYTES)
        return self._cache("video", top, FRAMES).stream(paths, read, compute, "videos", chunk=4)

    def tokens(self, texts: Sequence[str]) -> Int[np.ndarray, "texts length"]:
        """Ids padded with -1 to the trained length, on which SigLIP's embeddings depend."""
        return token_ids(self._tokenizer, texts)

    def pixels(self, picture: Image.Image) -> UInt8[np.ndarray, "side side 3"]:
        """CLIP keeps the middle square; the others squeeze the whole picture into one."""
        size, bicubic = (self.side, self.side), Image.Resampling.BICUBIC
        if self.family == "clip":
            return np.asarray(ImageOps.fit(picture, size, bicubic))
        return np.asarray(picture.resize(size, bicubic))

    @property
    def side(self) -> int:
        spec = self.spec("picture")
        return spec.grid * spec.patch

    @property
    def picture_width(self) -> int:
        """Of a picture's states."""
        return self.spec("picture").width

    @property
    def windows(self) -> Bool[np.ndarray, "views tokens"]:
        """The tokens of the whole picture, then of the overlapping squares of each `SQUARES`."""
        spec = self.spec("picture")
        line, rows = np.arange(spec.grid), [np.ones((1, spec.positions), bool)]
        for count, share in SQUARES:
            span = math.ceil(spec.grid * share)
            starts = np.linspace(0, spec.grid - span, count).round()[:, None]
            bands = (starts <= line) & (line < starts + span)
            squares = (bands[:, None, :, None] & bands[None, :, None, :]).reshape(count**2, -1)
            rows.append(np.pad(squares, ((0, 0), (spec.positions - spec.grid**2, 0))))
        return np.vstack(rows)

    def top_params(self, side: Side, top: int) -> pretrained.Params:
        """The float32 weights of the `top` last stages."""
        spec, params = self._towers[side]
        if not 0 < top <= spec.stages:
            raise InputError(f"{self.model}: cannot unfreeze {top} of {spec.stages} layers")
        names = [f"layers_{spec.stages - 1 - i}" for i in range(top)]
        names += ["final_norm", "projection"] + ["first"] * (spec.pooling == "probe")
        return {name: params[name] for name in names if name in params}

    def spec(self, side: Side) -> Spec:
        return self._towers[side][0]

    def params(self, side: Side) -> pretrained.Params:
        """All of a tower's weights, in float32."""
        return self._towers[side][1]

    def _cache(self, kind: str, top: int, *recipe: object) -> FeatureCache:
        recipe += () if top or kind == "text" else SQUARES
        return FeatureCache("dual", kind, self.identity, self._arithmetic, top, *recipe)

    def _encode_pictures(self, top: int, prepare: Callable, jobs: Sequence[Any]) -> list[Result]:
        encode = functools.partial(self._encode, "picture", top)
        return encode_pictures(jobs, prepare, encode, picture_batch(self.platform))

    @abc.abstractmethod
    def _encode(self, side: Side, top: int, inputs: np.ndarray) -> Any:
        """Embeddings or states from `tokens` or `pixels`, as something that NumPy can read."""

    @functools.cached_property
    def _tokenizer(self) -> Any:
        length = _ALBEF_LENGTH
        if self.family != "albef":
            config = hub.settings(self.model).get("text_config", {})
            length = config.get("max_position_embeddings", 77 if self.family == "clip" else 64)
        tokenizer = hub.tokenizer(self.model)
        tokenizer.enable_truncation(length)
        return tokenizer

    @functools.cached_property
    def _towers(self) -> dict[Side, pretrained.Loaded]:
        if self.family == "albef":
            text, picture = pretrained.load_albef(self.model, albef_arrays(self.model))
        else:
            text, picture = pretrained.load_pair(self.model, hub.settings(self.model))
        return {"text": text, "picture": picture}


def albef_arrays(model: str) -> dict[str, np.ndarray]:
    path = Path(model, ALBEF_CHECKPOINT)
    if not path.is_file():
        return hub.weights(model)
    try:
        import torch

        saved = torch.load(path, map_location="cpu", weights_only=True)
    except ImportError:
        raise InputError(f"{path}: reading it needs PyTorch: pip install 'jaxdlg[torch]'") from None
    except (pickle.UnpicklingError, RuntimeError, EOFError) as error:
        raise InputError(f"{path}: not a checkpoint of plain tensors") from error
    return {name: tensor.float().numpy() for name, tensor in saved.get("model", saved).items()}
