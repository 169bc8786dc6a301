"""Writes `mmd_like`'s dialogs as files in the layout of MMD's release, for timing only.

As there, 150,000 dialogs come with a million products, a list comes with 50 wrong pictures, and
most of a product's file is prose. Pictures are named but not written.
"""

import functools
import json
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import mmd_like
from jaxdlg.data import jobs
from jaxdlg.data.mmd.dialogs import LABELS
from jaxdlg.data.mmd.knowledge import STYLE_TIPS
from jaxdlg.record import Turn

_A_JOB = 300  # Dialogs.
_PRODUCTS = 2000  # For that many dialogs.
_VIEWS = ("front", "back", "left", "detail")


def write(root: Path, dialogs: int) -> None:
    """Fills `root`, or finishes filling it."""
    for folder in ("v1/train", "v1/valid", "v1/test", "public_jsons", "knowledge"):
        (root / folder).mkdir(parents=True, exist_ok=True)
    tips = "".join(f"{tip.head} , {tip.tail} , 1\n" for tip in mmd_like.knowledge())
    (root / "knowledge" / STYLE_TIPS).write_text(tips)
    count = dialogs // _A_JOB
    jobs.run_all(functools.partial(_write, root, count * _PRODUCTS), range(count), root / ".done")


def _url(product: int, view: int = 0) -> str:
    return f"https://pictures.shop.example/catalog/{product:09d}/{_VIEWS[view]}_large.jpg"


def _write(root: Path, products: int, job: int) -> jobs.Arrays:
    rng = np.random.default_rng(job)

    def record(turn: Turn) -> dict[str, Any]:
        drawn = rng.integers(products, size=54).tolist() if turn.images else []
        urls = [_url(product, product % 2) for product in drawn]
        utterance = {"nlg": turn.text, "false nlg": None, "images": urls[:4] or None}
        utterance |= {"false images": urls[4:]} if urls else {}
        label = LABELS[turn.intentions[0]] if turn.intentions else "answer"
        return {"speaker": turn.speaker, "type": label, "utterance": utterance}

    for place, dialog in enumerate(mmd_like.dialogs(job * _A_JOB, _A_JOB)):
        split = "train" if place % 20 < 14 else "valid" if place % 20 < 17 else "test"
        content = json.dumps([record(turn) for turn in dialog.turns])
        (root / "v1" / split / f"{dialog.id}.json").write_text(content)
    prose = [mmd_like.words(rng, 60) for _ in range(10)]
    for number, item in enumerate(mmd_like.products(_PRODUCTS, job), job * _PRODUCTS):
        views = {name: [_url(number, view)] for view, name in enumerate(_VIEWS)}
        fields = {key.replace("colour", "color"): value for key, value in item.attributes.items()}
        product = fields | {"id": f"P{number}", "name": item.title, "type": item.type}
        product |= {"taxonomy": f"women/clothing/{item.type}/{item.title}", "currency": "USD"}
        more = {"price": item.price, "available_sizes": ["S", "M", "L"], "review": prose}
        pictured = {"image_filename": _url(number), "image_filename_all": views}
        (root / "public_jsons" / f"P{number}.json").write_text(
            json.dumps(product | more | pictured)
        )
    return {}
