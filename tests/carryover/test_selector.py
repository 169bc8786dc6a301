"""Selection without a trained model."""

import functools
import http.server
import json
import threading

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import jaxdlg
from jaxdlg import cli
from jaxdlg.errors import InputError
from jaxdlg.record import Item
from tests.carryover.videos import save_video

TITLES = ["Red bag", "Blue shoes", "Red dress", "Green shirt"]
ITEMS = [{"id": f"p{n}", "title": title, "price": 40 - 10 * n} for n, title in enumerate(TITLES)]


@pytest.fixture(scope="module")
def selector(encoder):
    return jaxdlg.Selector(encoder=encoder, dtype="float32")


@pytest.mark.parametrize(
    ("utterance", "meant"),
    [
        ("the third one", {"p2"}),
        ("the first and the last", {"p0", "p3"}),
        ("all but the second", {"p0", "p2", "p3"}),
        ("the cheapest", {"p3"}),
        ("the ones cheaper than the second", {"p2", "p3"}),
        ("the ninth one", set()),
        ("none of these", set()),
        ("that one", set()),
    ],
)
def test_references(selector, utterance, meant):
    assert set(selector.select(utterance, ITEMS).selected) == meant


def test_the_history_gives_slots_and_the_item_just_mentioned(selector):
    history = [
        {"text": "red bags", "slots": {"colour": "red", "type": "bag"}},
        {"speaker": "system", "text": "This is our best.", "mentioned": ["p2"]},
    ]
    found = selector.select("that one", [Item("p1"), Item("p2")], history, slots={"colour": "blue"})
    assert (found.selected, found.carried) == (["p2"], {"colour": "blue", "type": "bag"})


@settings(max_examples=10)
@given(st.permutations(range(4)), st.sampled_from(["a red dress", "not blue", "the red ones", "x"]))
def test_reordering_changes_nothing_else(selector, screens_folder, order, utterance):
    pictures = sorted(screens_folder.glob("*.png"))[::9]
    items = [item | {"image": path} for item, path in zip(ITEMS[:3], pictures, strict=False)]
    items.append(ITEMS[3])
    before, after = (selector(utterance, shown) for shown in (items, [items[i] for i in order]))
    assert list(after.scores) == [f"p{n}" for n in order]
    assert after.scores == pytest.approx(before.scores, abs=1e-5)
    assert after.selected == before.selected


def test_own_features_among_thousands_need_no_encoder():
    vectors = np.random.default_rng(0).normal(size=(3000, 16))
    items = [{"id": n, "features": vector} for n, vector in enumerate(vectors)]
    selector = jaxdlg.Selector(encoder="nowhere/none")
    assert selector.select("", items, features=vectors[1234]).selected == ["1234"]


def test_bad_arguments(selector):
    with pytest.raises(InputError, match=r"^select: items\[0\].id is missing"):
        selector.select("x", [{"title": "no id"}])
    with pytest.raises(InputError, match="at most 10000"):
        selector.select("x", [{"id": n} for n in range(10_001)])


def test_the_command_on_released_weights(tmp_path, capsys):
    for colour in ("red", "blue"):
        Image.new("RGB", (64, 64), colour).save(tmp_path / f"{colour}.png")
    save_video(tmp_path / "green.mp4", "green")
    (tmp_path / "broken.jpg").write_text("no picture")
    items = [{"id": c, "image": f"{c}.png"} for c in ("red", "blue")]
    items.append({"id": "green", "video": "green.mp4"})
    broken = [{"id": "x", "image": "broken.jpg"}, {"id": "y", "video": "missing.mp4"}]
    titles = [{"id": n, "title": title} for n, title in enumerate(["Steel kettle", "Sneakers"])]
    asked = [
        ("the blue one", items),
        ("the green one", items),
        ("not the red one or the green one", items),
        ("the running shoes", titles),
        ("the red one", [*broken, *items[:2]]),
        ("the red one", broken),
        ("  ", items),
        ("the red one", []),
    ]
    lines = [json.dumps({"utterance": text, "items": shown}) for text, shown in asked]
    (tmp_path / "in.jsonl").write_text("\r\n".join(["{oops", "", *lines]), "utf-8-sig")
    with pytest.raises(SystemExit, match="1 of its lines could not be read"):
        cli.main(["select", str(tmp_path / "in.jsonl")])
    bad, *answers = map(json.loads, capsys.readouterr().out.splitlines())
    assert "line 1" in bad["error"]
    expected = [["blue"], ["green"], ["blue"], ["1"], ["red"], [], [], []]
    assert [answer["selected"] for answer in answers] == expected
    assert [len(answer["problems"]) for answer in answers] == [0, 0, 0, 0, 2, 2, 1, 1]


def test_pictures_by_url(selector, screens_folder):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=screens_folder)
    names = ["red1.png", "blue1.png", "absent.png"]
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        places = f"http://127.0.0.1:{server.server_port}", screens_folder
        fetched, local = (
            selector("red", [{"id": name, "image": f"{place}/{name}"} for name in names])
            for place in places
        )
        server.shutdown()
    assert fetched.scores == local.scores
    assert ["absent.png" in problem for problem in fetched.problems] == [True]
