"""The PyTorch export of a shop."""

import shutil

import numpy as np
import pytest
import torch
from PIL import Image

import jaxdlg
import jaxdlg.torch
from benchmarks.parity.shop import compare
from jaxdlg.commands.import_ import bring_back
from jaxdlg.data.shop import Shop
from jaxdlg.data.shop_writer import write_shop
from jaxdlg.errors import InputError
from jaxdlg.record import Item
from jaxdlg.shopping.candidates import FEATURES
from jaxdlg.training import workdir as workdirs
from tests.exporting import assert_copies_stand_apart, assert_round_trip, run_card
from tests.joined.shops import COLOURS


@pytest.fixture(scope="module")
def workdir(trained, tmp_path_factory):
    """The trained shop, with pictures."""
    folder, items = tmp_path_factory.mktemp("pictured"), []
    for number, colour in enumerate(COLOURS * 3):
        pixels = np.random.default_rng(number).integers(256, size=(2, 2, 3), dtype=np.uint8)
        Image.fromarray(pixels).resize((40, 40)).save(path := folder / f"{number}.png")
        facts = {"colour": colour}
        items.append(Item(f"b{number}", f"{colour} bag", "bag", 10 + number, (str(path),), facts))
    workdir = shutil.copytree(trained[0], folder / "shop")
    write_shop(items, workdir / "catalog", trained[1])
    return workdir


@pytest.fixture(scope="module")
def trip(workdir, tmp_path_factory):
    return assert_round_trip(workdir, tmp_path_factory.mktemp("trip"))


@pytest.fixture
def model(trip):
    return jaxdlg.torch.load(trip[0])


def test_outputs_losses_gradients_and_conversations_are_those_of_jax(workdir):
    config = workdirs.load_config(workdir)
    config.data.turns = 400
    found = compare(workdir, config)
    assert found["same_replies"] == found["examples"] > 160
    assert all(gap < 1e-4 for name, gap in found.items() if name.endswith("_gap")), found


def test_the_catalogue_comes_back_whole(workdir, trip):
    before, after = Shop(workdir / "catalog"), Shop(trip[1] / "catalog")
    assert before.items == after.items and (before.looks == after.looks).all()
    for item in before.items:
        assert before.picture(item.id).read_bytes() == after.picture(item.id).read_bytes()


def test_the_folder_stands_alone_with_its_photos(trip):
    more = "print(model.reply(model.conversation(), '', model.shop.picture('b4')).items[0])"
    assert run_card(trip[0], more).split()[-1] == "b4"


def test_a_copy_stands_apart(model):
    def use(one):
        reply = one.reply(one.conversation(), "a red bag like this", one.shop.picture("b2"))
        return reply.text, reply.items, one.wording.pieces("[SEP]").ids

    assert_copies_stand_apart(model, use)


def test_a_photo_is_a_path_its_bytes_or_a_picture(model, tmp_path):
    path = model.shop.picture("b2")
    with Image.open(path) as picture:
        photos = path, str(path), path.read_bytes(), picture, tmp_path / "gone.jpg"
        *replies, gone = model.reply_all([(model.conversation(), "", photo) for photo in photos])
    assert all(reply == replies[0] for reply in replies) and replies[0].items[0] == "b2"
    assert isinstance(gone, InputError) and "gone.jpg" in str(gone)


def asking(text, **labels):
    shown = {"speaker": "system", "images": ["b3", "b4", "b5"]}
    return [shown, {"text": text, "intentions": ["ask-attribute"], **labels}]


def test_labels_become_carried_candidates_and_the_next_turn_s_state(model, caplog):
    slots = {"colour": "Red", "max_price": 15, "brand": "unsaid"}
    limits = [{"key": key, "value": value} for key, value in slots.items()]
    search = {"text": "red under 15", "intentions": ["give-criteria"], "carried": limits}
    first, second = model.examples([[search, *asking("the last?", selected=["b5"])]])
    assert [n for n, kept in zip(first.view.names, first.carried, strict=True) if kept] == [
        "colour",
        "max_price",
    ]
    assert "brand 'unsaid' is no candidate" in caplog.text
    assert second.view.names[:5] == ["item", "item", "item", "colour", "max_price"]
    assert second.view.features[second.carried > 0, FEATURES.index("place 2")].tolist() == [True]


@pytest.mark.parametrize(
    ("dialog", "message"),
    [
        (["hello"], r"dialogs\[0\]: turns\[0\]: intentions should be"),
        (asking("that?", selected=["b0"]), r"turns\[1\]: 'b0' is selected, but"),
        ([{"speaker": "system", "images": ["x"]}], "no product 'x'"),
        (asking("under 9?", carried=[{"key": "max_price", "value": "low"}]), "be a number"),
    ],
)
def test_bad_labels_are_named(model, dialog, message):
    with pytest.raises(InputError, match=message):
        model([dialog])


def test_what_fine_tuning_teaches_comes_back_to_jax(model, tmp_path):
    def answer(assistant):
        (talk := assistant.conversation()).show(("b3", "b4", "b5"))
        return assistant.reply(talk, "zorp the second one").facts

    taught = [{"item": "b4", "key": "colour", "value": "blue"}]
    assert answer(model) != taught
    colour = {"key": "ask", "value": "colour"}
    lesson = asking("zorp the second one", selected=["b4"], carried=[colour])
    optimizer, simulated = torch.optim.Adam(model.train().parameters(), 5e-4), model.simulate(4)
    for _ in range(12):
        optimizer.zero_grad()
        (model([lesson]) + model.loss(simulated)).backward()
        optimizer.step()
    model.save(tmp_path / "tuned")
    bring_back(tmp_path / "tuned", tmp_path / "back")
    assert answer(model) == answer(jaxdlg.Assistant(tmp_path / "back")) == taught
