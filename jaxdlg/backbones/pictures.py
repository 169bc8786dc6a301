"""Decodes pictures as a viewer would show them: upright, in RGB, on white."""

import importlib
import io
import os
import warnings
from pathlib import Path

import numpy as np
from jaxtyping import Bool, UInt8
from PIL import ExifTags, Image, ImageOps

from jaxdlg.errors import InputError

Source = str | os.PathLike[str]
FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF")
MAX_BYTES = 64 * 2**20
MAX_PIXELS = 80_000_000
BACKGROUND_TOLERANCE = 16  # Of 255, in every channel.
_BUCKETS = ("gs://", "s3://", "az://")


def read(path: Source, limit: int = MAX_BYTES) -> bytes:
    """A picture or video file's bytes."""
    try:
        if os.fspath(path).startswith(_BUCKETS):  # Only these need etils, which exports lack.
            file = importlib.import_module("etils.epath").Path(path)
            length = file.stat().length
        else:
            file = Path(path)
            length = file.stat().st_size
        if not 0 < length <= limit:  # Pipes and devices have no length.
            size = f"over the limit of {limit >> 20} MiB" if length else "empty"
            raise InputError(f"{path}: the file is {size}")
        return file.read_bytes()
    except InputError:
        raise
    except (OSError, ValueError, ImportError) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from error


def decode(data: bytes, name: Source, at_least: int | None = None) -> Image.Image:
    """The picture in `data`, or an InputError that starts with `name`.

    With `at_least`, a large JPEG is decoded at a half, quarter or eighth of its size, keeping
    that many pixels a side. `info["full_size"]` is always the upright width and height in full.
    """
    try:
        with warnings.catch_warnings(action="ignore"):  # Of odd metadata, and of size.
            picture = Image.open(io.BytesIO(data), formats=FORMATS)
            width, height = picture.size
            if width * height > MAX_PIXELS:
                raise Image.DecompressionBombError
            if picture.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8):
                width, height = height, width
            if at_least:
                picture.draft("RGB", (at_least, at_least))
            shown = as_shown(picture)
    except Image.DecompressionBombError:
        raise InputError(f"{name}: the picture has over {MAX_PIXELS:,} pixels") from None
    except Image.UnidentifiedImageError:
        raise InputError(f"{name}: not a picture in one of {', '.join(FORMATS)}") from None
    except Exception as error:  # Pillow's decoders raise many kinds on damaged files.
        raise InputError(f"{name}: broken picture ({error})") from error
    shown.info = {"full_size": (width, height)}
    return shown


def load(path: Source, at_least: int | None = None) -> Image.Image:
    """Reads and decodes a picture file."""
    return decode(read(path), path, at_least)


def edge(pixels: np.ndarray) -> np.ndarray:
    """The outermost rows and columns."""
    return np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])


def foreground(pixels: UInt8[np.ndarray, "h w 3"]) -> Bool[np.ndarray, "h w"]:
    """Where a picture differs from the median colour of its edge."""
    ground = np.median(edge(pixels), axis=0).astype(np.int16)
    differs = np.abs(pixels - ground) > BACKGROUND_TOLERANCE
    return differs[..., 0] | differs[..., 1] | differs[..., 2]


def as_shown(picture: Image.Image) -> Image.Image:
    """An opened picture, upright, in RGB, on white."""
    picture = ImageOps.exif_transpose(picture)
    if picture.mode.startswith("I;16"):  # `convert` would clip these, not scale them.
        picture = picture.convert("I").point(lambda value: value / 257).convert("L")
    if picture.has_transparency_data:
        white = Image.new("RGBA", picture.size, "white")
        picture = Image.alpha_composite(white, picture.convert("RGBA"))
    return picture.convert("RGB")
