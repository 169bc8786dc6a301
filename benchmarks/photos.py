"""Made-up product photographs, and the rounds of a work that encodes them."""

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from benchmarks.work import Setting

SIZES = ((480, 640), (762, 1100), (1000, 1000), (1200, 1600))  # As shops publish them.


def write(setting: Setting, count: int) -> None:
    """JPEGs of a textured shape on white, at about 1.5 bits a pixel."""

    def draw(number: int) -> None:
        rng, (width, height) = np.random.default_rng(number), SIZES[number % len(SIZES)]
        coarse = Image.fromarray(rng.integers(0, 256, (12, 12, 3), np.uint8))
        grain = Image.fromarray(rng.integers(0, 256, (height // 3, width // 3), np.uint8))
        layers = (layer.resize((width, height)).convert("RGB") for layer in (coarse, grain))
        shape, photo = Image.new("1", (width, height)), Image.new("RGB", (width, height), "white")
        ImageDraw.Draw(shape).ellipse((width / 12, height / 12, width * 0.92, height * 0.92), 1)
        photo.paste(Image.blend(next(layers), next(layers), 0.2), mask=shape)
        photo.save(setting.folder / f"{number}.jpg", quality=85)

    with ThreadPoolExecutor() as pool:
        list(pool.map(draw, range(count)))


def ours(setting: Setting, encode: Callable[[list[Path]], Iterable[Any]]) -> Callable[[int], int]:
    """Rounds that each start with an empty feature cache, and fill it."""
    files = sorted(setting.folder.glob("*.jpg"))

    def run(_: int) -> int:
        os.environ["JAXDLG_CACHE"] = tempfile.mkdtemp(dir=setting.folder)
        return len(np.stack(list(encode(files))))

    return run


def theirs(
    setting: Setting, prepare: Callable[[Image.Image], Any], encode: Callable[[Sequence[Any]], Any]
) -> Callable[[int], int]:
    """Rounds in which threads decode and `prepare` pictures ahead of `encode`."""
    files, batch = sorted(setting.folder.glob("*.jpg")), 8 if setting.platform == "cpu" else 64
    pool = ThreadPoolExecutor(os.cpu_count())

    def batches() -> Iterator[list[Any]]:
        prepared = pool.map(lambda file: prepare(Image.open(file).convert("RGB")), files)
        for _ in range(len(files) // batch):
            yield [next(prepared) for _ in range(batch)]

    def run(_: int) -> int:
        outputs = [encode(some) for some in batches()]
        return sum(len(output.float().cpu()) for output in outputs)

    return run
