"""Times the readers on made-up files: python -m benchmarks.reading [--scale 1]."""

import argparse
import functools
import json
import os
import resource
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from jaxdlg.data import mmd
from jaxdlg.data.catalog import read_catalog

MMD_FILES = {
    "dataset/v1/train": 105_439,
    "dataset/v1/valid": 22_595,
    "dataset/v1/test": 22_595,
    "raw_catalog/public_jsons": 1_000_000,
}

T = TypeVar("T")


def _write_mmd(root: Path, scale: float) -> None:
    """Files are hard links to a few, which spares the disk; so they are all in the page cache."""
    urls = [f"https://shop.example/pictures/{number:020d}.jpg" for number in range(55)]
    asked = {"speaker": "user", "type": "question", "utterance": {"nlg": "Show me red bags"}}
    shown = {"speaker": "system", "utterance": {"images": urls[:5], "false images": urls[5:]}}
    dialog = json.dumps([asked, shown, asked, asked | {"speaker": "system"}] * 10)
    product = json.dumps({"name": "Red Bag", "brand": "Corvo", "price": 9, "review": urls})
    for name, count in MMD_FILES.items():
        (root / name).mkdir(parents=True)
        for number in range(round(count * scale)):
            path = f"{root}/{name}/{number:07d}_look_1.json"
            if number % 10_000:
                os.link(f"{root}/{name}/{number - 1:07d}_look_1.json", path)
            else:
                Path(path).write_text(dialog if "dataset" in name else product)


def _timed(work: str, count: int, function: Callable[[], T]) -> T:
    start = time.perf_counter()
    result = function()
    seconds = round(time.perf_counter() - start, 2)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10  # Linux counts kilobytes.
    print(json.dumps({"work": work, "count": count, "seconds": seconds, "peak_mb": peak}))
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=0.1, help="1 is the size of MMD")
    scale = parser.parse_args().scale
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        _write_mmd(root, scale)
        files = round(sum(MMD_FILES.values()) * scale)
        corpus = _timed("list and fingerprint MMD", files, lambda: mmd.read(root))
        for kind, jobs in ("dialogs", corpus.dialogs["train"]), ("products", corpus.products):
            some = jobs[:8]
            count = sum(1 for job in some for _ in job())
            records = (record for job in some for record in job())
            _timed(f"read MMD {kind}", count, functools.partial(list, records))
        count = round(100_000 * scale)
        rows = (f"{n},Bag {n},bag,{n}.99,red,https://shop.example/{n}.jpg\n" for n in range(count))
        (root / "shop.csv").write_text("id,title,type,price,colour,image\n" + "".join(rows))
        _timed("read a catalogue", count, lambda: read_catalog(root / "shop.csv"))


if __name__ == "__main__":
    main()
