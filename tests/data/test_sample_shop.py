import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

from jaxdlg.data import drawing
from jaxdlg.data import sample_shop as shop
from jaxdlg.data.catalog import read_catalog


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.rglob("*.*")}


def test_every_product_has_near_neighbours_and_shows_its_colour(tmp_path, monkeypatch):
    monkeypatch.setenv("JAXDLG_CACHE", str(tmp_path))
    catalog = read_catalog(shop.sample_shop())
    assert not catalog.left_out + catalog.notes
    facets = ("colour", "pattern", "material")
    kinds = {(item.type, *map(item.attributes.get, facets)) for item in catalog.items}
    assert len(kinds) == len(catalog.items) == 9 * 6 * 3 * 3
    palette = np.array([*drawing.COLOURS.values()])
    for item in catalog.items[::10]:
        with Image.open(item.images[0]) as picture:
            pixels = np.asarray(picture)[::4, ::4].reshape(-1, 1, 3)
        near = (np.abs(pixels - palette).max(-1) < 35).sum(0)
        assert [*drawing.COLOURS][near.argmax()] == item.attributes["colour"], item.title


def test_the_shop_is_whole_and_the_same_however_it_is_made(tmp_path, monkeypatch):
    monkeypatch.setattr(shop, "TYPES", {"hat": shop.TYPES["hat"]})
    monkeypatch.setenv("JAXDLG_CACHE", str(tmp_path / "raced"))
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda _: contents(shop.sample_shop().parent), range(2))
    monkeypatch.setenv("JAXDLG_CACHE", str(tmp_path / "interrupted"))
    with monkeypatch.context() as broken, pytest.raises(TypeError):
        broken.setattr(drawing, "draw", None)
        shop.sample_shop()
    assert first == second == contents(shop.sample_shop().parent)


def test_readers_and_metrics_do_not_import_jax():
    readers = "camrest, catalog, fetch, jsonl, kvret, mmd_writer, sample_shop"
    code = (
        f"import sys; from jaxdlg.data import {readers}; "
        "from jaxdlg.metrics import entities, ranking, text; sys.exit('jax' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
