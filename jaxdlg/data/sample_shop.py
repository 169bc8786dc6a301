"""The built-in shop: made-up products, each beside neighbours that differ in one attribute."""

import csv
import itertools
import random
import tempfile
from pathlib import Path

from filelock import FileLock

from jaxdlg import paths
from jaxdlg.data import drawing

VERSION = 1  # Raise it when products or pictures change.

# Type: (usual price, materials from cheap to dear, the part that `detail` describes).
TYPES = {
    "bag": (60, ("canvas", "suede", "leather"), "buckle"),
    "shoe": (55, ("canvas", "suede", "leather"), "buckle"),
    "shirt": (25, ("cotton", "linen", "silk"), "buttons"),
    "dress": (50, ("cotton", "linen", "silk"), "belt"),
    "skirt": (30, ("cotton", "denim", "silk"), "buttons"),
    "trousers": (40, ("denim", "linen", "wool"), "belt"),
    "hat": (20, ("canvas", "wool", "suede"), "band"),
    "jacket": (85, ("denim", "wool", "leather"), "zip"),
    "watch": (95, ("canvas", "suede", "leather"), "case"),
}
BRANDS = ("Alderwick", "Brindle", "Corvo", "Halcyon", "Marlo", "Nordhem")
OCCASIONS = ("work", "party", "travel", "everyday")


def sample_shop() -> Path:
    """Returns the shop's `products.csv`, drawing the shop into the cache on first use."""
    cache = paths.cache_dir("sample-shop")
    folder = cache / f"v{VERSION}"
    with FileLock(cache / "lock"):
        if not folder.exists():
            with tempfile.TemporaryDirectory(dir=cache) as scratch:
                _write(Path(scratch, "shop"))
                Path(scratch, "shop").rename(folder)
    return folder / "products.csv"


def _write(folder: Path) -> None:
    (folder / "images").mkdir(parents=True)
    rng = random.Random(0)
    grid = list(itertools.product(TYPES, drawing.COLOURS, drawing.PATTERNS, range(3)))
    rng.shuffle(grid)  # So that neither ids nor order give attributes away.
    rows = []
    for number, (kind, colour, pattern, grade) in enumerate(grid, start=1001):
        price, materials, part = TYPES[kind]
        material, brand, trim = materials[grade], rng.choice(BRANDS), rng.choice([*drawing.TRIMS])
        images = [f"images/{number}.jpg", f"images/{number}-back.jpg"][: 1 + (rng.random() < 0.2)]
        for back, name in enumerate(images):
            picture = drawing.draw(kind, colour, pattern, material, trim, back=bool(back))
            picture.save(folder / name, quality=92, subsampling=0)
        rows.append(
            {
                "id": number,
                "title": f"{brand} {colour} {pattern} {material} {kind}".title(),
                "type": kind,
                "price": round(price * (1 + 0.35 * grade) * rng.uniform(0.75, 1.3)),
                "currency": "USD",
                "colour": colour,
                "pattern": pattern,
                "material": material,
                "brand": brand,
                "detail": f"{trim} {part}",
                "occasion": rng.choice(OCCASIONS),
                "images": "|".join(images),
            }
        )
    with (folder / "products.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
