"""Stores a catalogue in a shop's workdir.

Every file but the index is named after its content, so renaming the index into place replaces the
whole catalogue at once.
"""

import dataclasses
import hashlib
import io
import json
import logging
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from filelock import FileLock
from PIL import Image
from tqdm import tqdm

from jaxdlg.backbones import pictures
from jaxdlg.backbones.dual import DualEncoder
from jaxdlg.backbones.dual_base import SIGLIP
from jaxdlg.data import fetch
from jaxdlg.data.catalog.report import tally
from jaxdlg.data.corpus import Skipped
from jaxdlg.data.shop import INDEX, PICTURES, STORED, VERSION, Folder, Looks, Shop
from jaxdlg.errors import InputError
from jaxdlg.record import Item
from jaxdlg.writing import DRAFTS, write_whole

LOCK = ".lock"
VIEWS = 6  # Pictures kept of a product.
SIDE = 640  # Their longer side, at most.

logger = logging.getLogger(__name__)


def is_store(folder: Path) -> bool:
    """Whether a folder holds nothing but what `write_shop` leaves, finished or not."""
    if not folder.is_dir():
        return False
    names = {path.name for path in (*folder.glob("[!.]*"), *folder.glob(f"{PICTURES}/[!.]*"))}
    return all(map(STORED.fullmatch, names - {INDEX, PICTURES}))


def write_shop(items: Sequence[Item], folder: Folder, encoder_name: str = SIGLIP) -> Shop:
    """Stores products with copies of their pictures. One whose pictures are broken is kept."""
    _check(items)
    encoder, folder = DualEncoder(encoder_name), Path(folder)
    items = fetch.fetch_pictures(items, per_item=VIEWS)
    with FileLock(folder / LOCK):
        copies = _copy_pictures([name for item in items for name in item.images], folder / PICTURES)
        originals = [[name for name in item.images if name in copies] for item in items]
        rows = [row for row, names in enumerate(originals) if names]
        looks = np.zeros((len(items), encoder.texts([""]).shape[1]), np.float16)
        for row, views in zip(rows, encoder.pictures([originals[r][0] for r in rows]), strict=True):
            if isinstance(views, InputError):
                raise views
            looks[row] = views[0]
        stored = [
            dataclasses.replace(item, images=tuple(dict.fromkeys(copies[name] for name in names)))
            for item, names in zip(items, originals, strict=True)
        ]
        return _commit(stored, looks, folder)


def write_features(items: Sequence[Item], looks: Looks, folder: Folder) -> Shop:
    """Stores products with the given features. Their `images` must be stored names, or empty."""
    _check(items)
    if len(looks) != len(items):
        raise InputError(f"there are {len(items):,} products, but {len(looks):,} rows of features")
    with FileLock(Path(folder, LOCK)):
        return _commit(items, np.asarray(looks, np.float16), Path(folder))


def _check(items: Sequence[Item]) -> None:
    if not items:
        raise InputError("the catalogue has no products")
    if len({item.id for item in items}) < len(items):
        raise InputError("two products of the catalogue have the same id")


def _copy_pictures(sources: Sequence[str], folder: Path) -> dict[str, str]:
    """Maps each file that decodes to its copy's name. Only pixels are copied."""

    def copy(source: str) -> str | Skipped:
        try:
            data = pictures.read(source)
            target = folder / _name(data, "jpg")
            if not target.exists():
                picture, jpeg = pictures.decode(data, source, at_least=SIDE), io.BytesIO()
                picture.thumbnail((SIDE, SIDE), Image.Resampling.LANCZOS)
                picture.save(jpeg, "JPEG", quality=88)
                write_whole(target, jpeg.getbuffer())
        except InputError as error:
            return Skipped("broken picture", str(error))
        return target.name

    folder.mkdir(exist_ok=True)
    unique = list(dict.fromkeys(sources))
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as threads:
        copies = threads.map(copy, unique)
        progress = tqdm(copies, "copying pictures", len(unique), False, delay=3, disable=None)
        results = dict(zip(unique, progress, strict=True))
    for line in tally("Pictures left out", (r for r in results.values() if isinstance(r, Skipped))):
        logger.warning("%s", line)
    return {source: name for source, name in results.items() if isinstance(name, str)}


def _commit(items: Sequence[Item], looks: Looks, folder: Path) -> Shop:
    array = io.BytesIO()
    np.save(array, looks, allow_pickle=False)
    looks_name = _name(array.getbuffer(), "npy")
    rows = [(i.id, i.title, i.type, i.price, i.images, dict(i.attributes)) for i in items]
    content = {"looks": looks_name, "items": rows}
    fingerprint = hashlib.sha256(json.dumps(content).encode()).hexdigest()[:16]
    index = {"version": VERSION, "fingerprint": fingerprint, **content}
    write_whole(folder / looks_name, array.getbuffer())
    write_whole(folder / INDEX, json.dumps(index, ensure_ascii=False).encode(errors="replace"))
    used = {looks_name, *(name for item in items for name in item.images)}
    for path in (*folder.iterdir(), *folder.glob(f"{PICTURES}/*")):
        if path.name not in used and (STORED.fullmatch(path.name) or path.match(DRAFTS)):
            path.unlink()
    return Shop(folder)


def _name(data: bytes | memoryview, suffix: str) -> str:
    return f"{hashlib.sha256(data).hexdigest()[:32]}.{suffix}"
