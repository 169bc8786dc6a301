import dataclasses
import json
import os

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from jaxdlg.data import shop as shops
from jaxdlg.data.shop_writer import write_features, write_shop
from jaxdlg.errors import InputError
from jaxdlg.record import Item
from tests.serving.fakes import picture

pytestmark = pytest.mark.usefixtures("quick_encoder")


@pytest.fixture
def items(tmp_path):
    contents = {
        "red": picture("red", (2000, 1000)) + b"private note",
        "blue": picture("blue"),
        "cut": picture("green", (500, 500))[:100],
        "text": b"private note",
    }
    for name, content in contents.items():
        (tmp_path / f"{name}.png").write_bytes(content)
    red, blue, cut, text, gone = (str(tmp_path / f"{name}.png") for name in (*contents, "gone"))
    return [
        Item("a", "Red", "bag", 5.0, (red, blue), {"brand": "Corvo"}),
        Item("b", "Blue", "bag", None, (cut, blue)),
        Item("c", "Bare", images=(text, gone)),
    ]


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


def test_only_pixels_are_kept_and_products_without_any_are_sold(items, tmp_path, caplog):
    shop = write_shop(items, tmp_path / "shop", "encoder")
    assert [len(item.images) for item in shop.items] == [2, 1, 0]
    assert dataclasses.replace(shop.items[0], images=items[0].images) == items[0]
    assert shop.looks.tolist() == [[1, 0, 0], [0, 0, 1], [0, 0, 0]]
    assert isinstance(shop.looks, np.memmap) and shop.looks.dtype == np.float16
    with Image.open(shop.picture("a")) as copy:
        assert (copy.format, copy.size) == ("JPEG", (640, 320))
    assert shop.picture("a", 1) == shop.picture("b", 0)
    assert [shop.picture(*at) for at in (("a", 2), ("a", -1), ("c", 0), ("x", 0))] == [None] * 4
    assert not any(b"private note" in content for content in files(tmp_path / "shop").values())
    assert all(f"{name}.png" in caplog.text for name in ("cut", "text", "gone"))


def test_the_folder_is_complete_and_its_fingerprint_follows_the_content(items, tmp_path):
    first = write_shop(items, tmp_path / "one")
    repriced = [dataclasses.replace(items[0], price=6.0), *items[1:]]
    assert write_shop(repriced, tmp_path / "two").fingerprint != first.fingerprint
    assert write_shop(items, tmp_path / "two").fingerprint == first.fingerprint
    (tmp_path / "red.png").unlink()
    moved = shops.Shop((tmp_path / "one").rename(tmp_path / "moved"))
    assert moved.items == first.items and moved.picture("a").is_relative_to(tmp_path / "moved")


def test_replacing_removes_what_is_unused_and_spares_open_readers(items, tmp_path):
    old = write_shop(items, tmp_path / "shop")
    new = write_shop(items[1:], tmp_path / "shop")
    assert sorted(path.suffix for path in files(new.folder)) == [".jpg", ".json", ".npy"]
    assert old.looks[0].tolist() == [1, 0, 0] and old.picture("a") is None


@pytest.mark.parametrize("failing", range(3))
def test_a_full_disk_leaves_the_old_catalogue(items, tmp_path, monkeypatch, failing):
    old = write_shop(items[1:], tmp_path / "shop")
    before, writes = files(old.folder), iter(range(9))

    def fsync(_):
        if next(writes) == failing:
            raise OSError("No space left on device")

    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(OSError, match="No space"):
        write_shop(items, old.folder)
    assert before.items() <= files(old.folder).items()
    assert shops.Shop(old.folder).items == old.items and not list(old.folder.rglob("*.part"))


def test_an_edited_index_or_a_link_gives_out_no_other_file(items, tmp_path):
    shop = write_shop(items, tmp_path / "shop")
    link = shop.picture("b")
    link.unlink()
    link.symlink_to(tmp_path / "text.png")
    names = (str(tmp_path / "text.png"), "../../text.png", "../shop.json", link.name)
    shop = write_features([Item("x", images=names)], np.zeros((1, 3)), shop.folder)
    assert [shop.picture("x", view) for view in range(4)] == [None] * 4


@pytest.mark.parametrize(
    ("change", "message"),
    [({"version": 9}, "format 9"), ({"items": []}, "damaged"), ({"looks": "x.npy"}, "damaged")],
)
def test_a_folder_that_cannot_be_read_is_named(tmp_path, change, message):
    with pytest.raises(InputError, match="holds no catalogue"):
        shops.Shop(tmp_path)
    write_features([Item("a")], np.zeros((1, 3)), tmp_path)
    index = tmp_path / shops.INDEX
    index.write_text(json.dumps(json.loads(index.read_text()) | change))
    with pytest.raises(InputError, match=message):
        shops.Shop(tmp_path)


@pytest.mark.parametrize("bad", [[], [Item("a"), Item("a")]])
def test_no_products_or_one_id_twice_is_refused(tmp_path, bad):
    with pytest.raises(InputError):
        write_shop(bad, tmp_path / "shop")
    assert not (tmp_path / "shop").exists()


words = st.text(max_size=8)
products = st.builds(
    Item,
    words,
    words,
    words,
    st.none() | st.floats(0, 1e9),
    attributes=st.dictionaries(words, words, max_size=3),
)


@given(st.lists(products, min_size=1, max_size=4, unique_by=lambda item: item.id))
def test_any_products_come_back(tmp_path_factory, some):
    shop = write_features(some, np.eye(len(some)), tmp_path_factory.mktemp("shop"))
    assert [shop.items[shop.row[item.id]] for item in some] == some
