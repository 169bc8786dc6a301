"""Paints the built-in shop's pictures."""

import functools

import numpy as np
from jaxtyping import Float
from PIL import Image, ImageChops, ImageDraw, ImageFilter

from jaxdlg.data.outlines import OUTLINES, Layer

SIZE = 224
SUPERSAMPLING = 4
BACKGROUND = (247, 245, 241)
COLOURS = {
    "red": (205, 48, 54),
    "blue": (44, 98, 190),
    "green": (46, 139, 87),
    "yellow": (244, 200, 40),
    "pink": (243, 146, 184),
    "black": (44, 44, 50),
}
TRIMS = {"gold": (226, 172, 48), "silver": (196, 202, 210), "brown": (116, 70, 38)}
PATTERNS = ("plain", "striped", "dotted")

_Y, _X = np.mgrid[:SIZE, :SIZE].astype(np.float32)
_PAINTS = {
    "shade": ((0, 0, 0), 0.2),
    "light": ((255, 255, 255), 0.55),
    "white": ((253, 252, 250), 1.0),
    "ink": ((40, 40, 46), 1.0),
}


def draw(
    kind: str, colour: str, pattern: str, material: str, trim: str, *, back: bool = False
) -> Image.Image:
    """A product from the front or the back."""
    picture = _backdrop(kind).copy()
    for layer, fill, edge in _masks(kind):
        if back and layer.front_only:
            continue
        if layer.paint == "cloth":
            picture.paste(_cloth(colour, pattern, material), mask=fill)
        elif layer.paint == "trim":
            picture.paste(_metal(trim), mask=fill)
        else:
            picture.paste(_PAINTS[layer.paint][0], mask=fill)
        if edge:
            picture.paste((20, 16, 20), mask=edge)
    return picture.transpose(Image.Transpose.FLIP_LEFT_RIGHT) if back else picture


@functools.cache
def _masks(kind: str) -> list[tuple[Layer, Image.Image, Image.Image | None]]:
    """Each layer with its coverage and, if it is solid, that of its outline."""
    masks = []
    for layer in OUTLINES[kind]:
        opacity = _PAINTS[layer.paint][1] if layer.paint in _PAINTS else 1.0
        fill = _coverage(layer, opacity)
        rim = ImageChops.subtract(fill.filter(ImageFilter.MaxFilter(3)), fill, scale=2.2)
        masks.append((layer, fill, rim if layer.paint in ("cloth", "trim", "white") else None))
    return masks


def _coverage(layer: Layer, opacity: float) -> Image.Image:
    side, level = SIZE * SUPERSAMPLING, round(255 * opacity)
    mask = Image.new("L", (side, side))
    pen = ImageDraw.Draw(mask)
    points = [(x * side / 100, y * side / 100) for x, y in layer.points]
    if layer.width:
        width = round(layer.width * side / 100)
        pen.line(points, level, width)
        for point in points:
            pen.circle(point, width / 2 - 0.5, level)
    else:
        pen.polygon(points, level)
    return mask.reduce(SUPERSAMPLING)


@functools.cache
def _backdrop(kind: str) -> Image.Image:
    shape = functools.reduce(ImageChops.lighter, [fill for _, fill, _ in _masks(kind)])
    shadow = ImageChops.offset(shape, 2, 5).filter(ImageFilter.GaussianBlur(5))
    picture = Image.new("RGB", (SIZE, SIZE), BACKGROUND)
    picture.paste((196, 190, 182), mask=shadow)
    return picture


@functools.cache
def _cloth(colour: str, pattern: str, material: str) -> Image.Image:
    from_dot = np.hypot((_X + 9 * (_Y // 16 % 2)) % 18 - 9, _Y % 16 - 8)
    inside = {"plain": 0 * _X, "striped": 3 - abs(_Y % 16 - 8), "dotted": 4.2 - from_dot}[pattern]
    white = inside.clip(0, 1)[..., None] * 0.92
    pixels = np.array(COLOURS[colour]) * (1 - white) + 255 * white
    light = 1.05 - 0.16 * ((_X - 95) / 112) ** 2 - 0.08 * _Y / SIZE
    return _picture(pixels * light[..., None] + _texture(material)[..., None])


@functools.cache
def _metal(trim: str) -> Image.Image:
    gleam = (6 if trim == "brown" else 24) * np.sin((_X + _Y) / 6)
    return _picture(np.array(TRIMS[trim]) + gleam[..., None])


@functools.cache
def _texture(material: str) -> Float[np.ndarray, "height width"]:
    noise = np.random.RandomState(0).standard_normal((SIZE, SIZE))
    blotches = _picture(128 + 40 * noise).filter(ImageFilter.GaussianBlur(2))
    return {
        "canvas": 9 * np.sin(_X * 1.6) * np.sin(_Y * 1.6),
        "cotton": 0 * _X,
        "denim": 9 * np.sin((_X + _Y) * 1.3) + 3 * noise,
        "leather": 42 * np.exp(-(((_X + 0.35 * _Y - 122) / 15) ** 2)),
        "linen": 4.5 * (noise[:1] + noise[:, :1]),
        "silk": 19 * np.sin(_X / 7 + 1.5 * np.sin(_Y / 38)),
        "suede": 1.1 * (np.asarray(blotches) - 128.0),
        "wool": 9 * noise,
    }[material]


def _picture(pixels: Float[np.ndarray, "height width *channels"]) -> Image.Image:
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))
