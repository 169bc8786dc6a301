"""Dual encoders, which put texts and pictures in one space: SigLIP, CLIP and ALBEF."""

import functools
import math
import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, UInt8
from PIL import Image, ImageOps

from jaxdlg import device
from jaxdlg.backbones import hub, pictures, pretrained, videos
from jaxdlg.backbones.batching import encode_ids, encode_rows, token_ids
from jaxdlg.backbones.cache import FeatureCache
from jaxdlg.backbones.pictures import Source
from jaxdlg.backbones.tower import Tower
from jaxdlg.errors import InputError
from jaxdlg.models.layers import unit

SIGLIP = "google/siglip-base-patch16-224"
ALBEF_CHECKPOINT = "ALBEF.pth"
FRAMES = 7
CROP = 0.625  # The share of a side that a close-up spans.
SQUARES = ((3, 1 / 2), (5, 1 / 4))  # Regions along a side, and the share of it that each spans.
Side = Literal["text", "picture"]
Result = np.ndarray | InputError
_BATCH = {"text": 16, "picture": 4}
_CLIP_MEAN, _CLIP_STD = (0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711)
_ALBEF_LENGTH = 30


class DualEncoder:
    """A frozen encoder with a cache. Weights are read only once something is not in the cache.

    Embeddings have length one. With `top` above 0, the methods give instead the states that enter
    that many last stages, from which `finish` goes on with weights that may be trained.
    """

    def __init__(self, model: str = SIGLIP, dtype: str = "auto") -> None:
        """`model` is a hub name or a folder."""
        self.model, self.dtype = model, device.resolve_dtype(dtype)
        if Path(model, ALBEF_CHECKPOINT).is_file():
            self.family, self.identity = "albef", hub.identity(model, ALBEF_CHECKPOINT)
        else:
            self.family = hub.settings(model).get("model_type", "unknown")
            if self.family not in ("siglip", "clip", "albef"):
                raise InputError(f"{model}: of type {self.family}, not siglip, clip or albef")
            self.identity = hub.identity(model)
        self._compiled: dict[tuple[Side, int], Callable[[np.ndarray], Array]] = {}

    def texts(
        self, texts: Sequence[str], top: int = 0, keep: bool = True
    ) -> Float[np.ndarray, "texts *length width"]:
        """Embeds texts. Without `keep` the cache is left alone, as suits what users say."""
        encode = functools.partial(self._encode, "text", top)
        cache = self._cache("text", top) if keep else None
        rows = encode_ids(self.tokens(texts), encode, _BATCH["text"], cache)
        return rows if top else rows.astype(np.float32)

    def pictures(self, paths: Iterable[Source], top: int = 0) -> Iterator[Result]:
        """For each file its error, or float16 [views, width]: the whole, then the `windows`."""

        def prepare(data: bytes, name: Source) -> np.ndarray:
            return self.pixels(pictures.decode(data, name, at_least=2 * self.side))[None]

        def compute(jobs: list[tuple[bytes, Source]]) -> list[Result]:
            rows = self._encode_pictures(top, prepare, jobs)
            return [row if isinstance(row, InputError) else row[0] for row in rows]

        return self._cache("picture", top).stream(paths, pictures.read, compute, "pictures")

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
        spec = self._towers["picture"][0].spec
        return spec.grid * spec.patch

    @property
    def picture_width(self) -> int:
        """Of a picture's states."""
        return self._towers["picture"][0].spec.width

    @property
    def windows(self) -> Bool[np.ndarray, "views tokens"]:
        """The tokens of the whole picture, then of the overlapping squares of each `SQUARES`."""
        spec = self._towers["picture"][0].spec
        line, rows = np.arange(spec.grid), [np.ones((1, spec.positions), bool)]
        for count, share in SQUARES:
            span = math.ceil(spec.grid * share)
            starts = np.linspace(0, spec.grid - span, count).round()[:, None]
            bands = (starts <= line) & (line < starts + span)
            squares = (bands[:, None, :, None] & bands[None, :, None, :]).reshape(count**2, -1)
            rows.append(np.pad(squares, ((0, 0), (spec.positions - spec.grid**2, 0))))
        return np.vstack(rows)

    def top_params(self, side: Side, top: int) -> pretrained.Params:
        """The float32 weights that `finish` needs."""
        tower, params = self._towers[side]
        if not 0 < top <= tower.spec.stages:
            raise InputError(f"{self.model}: cannot unfreeze {top} of {tower.spec.stages} layers")
        names = [f"layers_{tower.spec.stages - 1 - i}" for i in range(top)]
        names += ["final_norm", "projection"] + ["first"] * (tower.spec.pooling == "probe")
        return {name: params[name] for name in names if name in params}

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
        tower = self._towers[side][0]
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
            inputs = (inputs / 255 - jnp.array(_CLIP_MEAN)) / jnp.array(_CLIP_STD)
        tower = self._towers[side][0]
        states: Any = tower.apply({"params": params}, inputs, allowed, top=top or 1, method="lower")
        return states if top else self.finish(side, params, states, 1, ids)

    def params(self, side: Side) -> pretrained.Params:
        """All of a tower's weights, in float32."""
        return self._towers[side][1]

    def _text_masks(self, ids: Array) -> tuple[Array | None, Array, Array]:
        """What tokens may see, which one is pooled, and what that one sees."""
        real = (ids >= 0)[:, None]
        if self.family == "siglip":
            return None, jnp.full(len(ids), ids.shape[1] - 1), jnp.ones_like(real)
        if self.family == "clip":
            return jnp.tri(ids.shape[1], dtype=bool), real.sum((1, 2)) - 1, real
        return real, jnp.zeros(len(ids), int), real

    def _cache(self, kind: str, top: int, *recipe: object) -> FeatureCache:
        recipe += () if top or kind == "text" else SQUARES
        return FeatureCache("dual", kind, self.identity, str(self.dtype), top, *recipe)

    def _encode_pictures(self, top: int, prepare: Callable, jobs: Iterable[Any]) -> list[Result]:
        encode = functools.partial(self._encode, "picture", top)
        return encode_rows(jobs, prepare, encode, _BATCH["picture"])

    def _encode(self, side: Side, top: int, inputs: np.ndarray) -> Array:
        if (side, top) not in self._compiled:
            rounded = jax.tree_util.tree_map_with_path(self._rounded, self.params(side))
            forward = jax.jit(functools.partial(self.forward, side, top=top))
            self._compiled[side, top] = functools.partial(forward, jax.device_put(rounded))
        return self._compiled[side, top](inputs)

    def _rounded(self, path: Any, array: np.ndarray) -> np.ndarray:
        return array.astype(self.dtype) if path[-1].key == "kernel" else array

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
    def _towers(self) -> dict[Side, tuple[Tower, pretrained.Params]]:
        if self.family == "albef":
            text, picture = pretrained.load_albef(self.model, _albef_arrays(self.model))
        else:
            text, picture = pretrained.load_pair(self.model, hub.settings(self.model))
        return {
            "text": (Tower(text[0], self.dtype), text[1]),
            "picture": (Tower(picture[0], self.dtype), picture[1]),
        }


def _albef_arrays(model: str) -> dict[str, np.ndarray]:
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
