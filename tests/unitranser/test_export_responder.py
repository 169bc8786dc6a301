"""The exported UniTranSeR on raw text and pictures."""

import copy

import numpy as np
import pytest
import torch
from PIL import Image

import jaxdlg.torch
from benchmarks.parity import unitranser as parity
from jaxdlg.backbones.slices import slice_features
from jaxdlg.errors import InputError
from jaxdlg.training import workdir as workdirs

BAGS = [{"id": c, "type": "bag", "attributes": {"colour": c}} for c in ("red", "blue", "black")]


@pytest.fixture
def model(out):
    loaded = jaxdlg.torch.load(out)
    loaded.set_catalog(BAGS)
    return loaded


@pytest.fixture(scope="module")
def photo(tmp_path_factory):
    """A fine checkerboard with a clear corner, stored on its side: pitfalls 17 to 19."""
    pixels = np.uint8(
        np.indices((300, 500)).sum(0)[..., None] % 2 * [255, 0, 90, 0] + [0, 60, 0, 255]
    )
    pixels[:100, :200, 3] = 0
    path, exif = tmp_path_factory.mktemp("photo") / "photo.png", Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(pixels).save(path, exif=exif)
    return path


def test_a_whole_test_split_gets_the_same_replies_and_rankings(workdir):
    figures = parity.compare(workdir, workdirs.load_config(workdir))
    assert figures["examples"] > 30
    assert {count for name, count in figures.items() if "same" in name} == {figures["examples"]}
    assert all(gap < 1e-4 for name, gap in figures.items() if name.endswith("gap"))


def test_files_and_pil_images_get_the_features_of_training(model, photo):
    [expected] = slice_features([photo], dtype="float32")
    with Image.open(photo) as opened:
        for features in model._encode({"file": str(photo), "open": opened}).values():
            np.testing.assert_allclose(features, expected, rtol=2e-3, atol=1e-4)
        by_path, by_image = (model.recommend([{"images": [one]}]) for one in (photo, opened))
        assert dict(by_path) == pytest.approx(dict(by_image), abs=1e-3)
        assert dict(by_path) != pytest.approx(dict(model.recommend([{"text": ""}])), abs=1e-3)
        among = [opened, "red", {"id": "new", "type": "hat"}, np.ones(2048)]
        ranked = model.recommend("a red bag", among)
    assert {id(one) for one, _ in ranked} == set(map(id, among))
    assert [score for _, score in ranked] == sorted((score for _, score in ranked), reverse=True)
    assert not any("resnet" in name for name in model.state_dict())


def test_every_way_to_write_a_dialog_is_the_same_dialog(model):
    shown = {"speaker": "system", "text": "these?", "images": ["red", "blue"]}
    spelt = [{"speaker": "user", "text": "a bag"}, shown, {"speaker": "user", "text": "the 2nd"}]
    inline = ["a bag", {"text": "these?", "items": BAGS[:2]}, "the 2nd"]
    results = [model.recommend(one) for one in (spelt, {"id": 7, "turns": spelt}, inline)]
    assert results[0] == results[1] == results[2]
    assert results[0] != model.recommend(["a bag", "these?", "the 2nd"])
    alone = [model.generate(one) for one in (spelt, "hello")]
    assert [reply.text for reply in model.respond([spelt, "hello"])] == alone


def test_recommendations_follow_new_weights_and_a_new_catalogue(model):
    before = model.recommend("a bag")
    model.network.knowledge.head.weight.data.neg_()
    assert before != model.recommend("a bag") == model.recommend("a bag", ["red", "blue", "black"])
    model.set_catalog([{"id": "hat"}])
    assert model.recommend("a bag") == model.recommend("a bag", ["hat"])


def test_fine_tuning_learns_a_new_reply_and_product(model):
    reply = {"text": "we close at six", "images": ["blue"], "negatives": ["red"]}
    dialogs = [[{"text": "when do you close", "intentions": ["show-image"]}, reply]]
    torch.manual_seed(0)
    optimizer, losses = torch.optim.Adam(model.train().parameters(), lr=1e-2), []
    for _ in range(60):
        optimizer.zero_grad()
        losses.append(model(dialogs))
        losses[-1].backward()
        optimizer.step()
    assert losses[-1] < losses[0] / 2
    [answer] = copy.deepcopy(model).respond(["when do you close"], k=1)
    assert answer == ("we close at six", "show-image", ["blue"])
    assert model.generate("when do you close", method="beam") == answer.text and model.training


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.generate([]), "has no turns"),
        (lambda m: m.generate([{"txt": "hi"}]), r"turns\[0\].txt is not a known field"),
        (lambda m: m.generate([{"images": "a.jpg"}]), "images should be a list"),
        (lambda m: m.generate([{"images": ["absent.jpg"]}]), "absent.jpg is neither a file"),
        (lambda m: m.recommend("hi", among=["b9"]), "b9 is neither a file nor an id"),
        (lambda m: m.generate({"turns": "hi"}), "the dialog: turns should be a list"),
        (lambda m: m.generate([{"images": [np.zeros((9, 9, 3))]}]), "vector of 2048"),
        (lambda m: m.generate("hi", method="best"), "greedy, beam or sample"),
        (lambda m: m.generate("hi", length=99), "length from 1 to 24"),
        (lambda m: m.recommend("hi", k="3"), "k is '3', but must be a whole number"),
        (lambda m: m.respond(["hi"], k=0), "k is 0"),
        (lambda m: m.respond("hi"), "dialogs should be a list"),
        (lambda m: m(["hi"]), "no dialog has a system turn"),
        (lambda m: m.set_catalog([*BAGS, BAGS[1]]), "two products have the id 'blue'"),
        (lambda m: m.set_catalog([{"title": "hat"}]), r"products\[0\]: id is missing"),
        (lambda m: m.set_catalog([]) or m.recommend("hi"), "nothing to recommend"),
    ],
)
def test_bad_input_is_named(model, call, message):
    with pytest.raises(InputError, match=message):
        call(model)
