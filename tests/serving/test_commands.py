"""The commands' own logic, with training and the assistant replaced."""

import io
import json
import sys

import pytest

import jaxdlg
from jaxdlg import cli, training
from jaxdlg import config as configs
from jaxdlg.commands import shop as command
from jaxdlg.data.shop import Shop
from jaxdlg.training import lock
from jaxdlg.training import workdir as workdirs
from jaxdlg.writing import write_whole
from tests.serving import fakes


@pytest.fixture
def runs(monkeypatch, tmp_path, quick_encoder):
    """Each training's steps and products. One of 13 steps is interrupted."""
    runs = []

    def run(config, workdir):
        runs.append((config.train.steps, [item.title for item in Shop(config.data.dir).items]))
        workdirs.save_config(workdirs.locate(workdir), config, "fingerprint")
        if [steps for steps, _ in runs] == [13]:
            raise training.Stopped("Stopped")
        (workdir / "results.json").write_text("{}")
        return {"test": {"right": 1.0}}

    monkeypatch.setattr(training, "run", run)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "hat.png").write_bytes(fakes.picture())
    (tmp_path / "old.csv").write_text("title,price,image\nHat,5,hat.png\n")
    (tmp_path / "new.csv").write_text("Thing;price\nCap;6\nBag;7\n")
    return runs


NEW = ["new.csv", "--column", "title=Thing"]


def shop_command(*words, workdir="made"):
    cli.main(["shop", *words, "--workdir", workdir])


def titles(workdir="made"):
    return [item.title for item in Shop(f"{workdir}/catalog").items]


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_a_trained_shop_takes_a_new_catalogue_without_training(runs, tmp_path, capsys, caplog):
    shop_command("old.csv", "--config.train.steps=7")
    assert json.loads(capsys.readouterr().out) == {"test": {"right": 1.0}}
    (tmp_path / "made").rename(tmp_path / "moved")
    shop_command(*NEW, "--config.train.steps", "7", workdir="moved")
    assert "catalogue is replaced" in caplog.text
    shop_command(workdir="moved")
    assert runs == [(7, ["Hat"])] and titles("moved") == ["Cap", "Bag"]
    assert not (tmp_path / "made").exists()


def test_an_imported_shop_takes_a_new_catalogue_too(runs, tmp_path):
    shop_command("old.csv")
    workdirs.create("back", workdirs.load_config("made"), {}, {"weights": [1.0]})
    (tmp_path / "made/catalog").rename(tmp_path / "back/catalog")
    shop_command(*NEW, workdir="back")
    assert len(runs) == 1 and titles("back") == ["Cap", "Bag"]


def test_no_file_means_the_built_in_shop(runs, monkeypatch):
    monkeypatch.setattr(command, "sample_shop", lambda: "old.csv")
    shop_command()
    assert titles() == ["Hat"]


def test_an_interrupted_run_ends_on_its_own_catalogue_and_settings(runs):
    with pytest.raises(SystemExit, match="130"):
        shop_command("old.csv", "--config.train.steps=13")
    with pytest.raises(SystemExit, match="seed is 0 there and 5 here"):
        shop_command(*NEW, "--config.seed=5")
    shop_command(*NEW)
    assert runs == [(13, ["Hat"])] * 2 and titles() == ["Cap", "Bag"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["missing.csv"], "missing.csv"),
        (["new.csv"], "title"),
        ([*NEW, "--config.train.steps=9"], "trained already, with train.steps = 7"),
        ([*NEW, "--config.train.steps=many"], "train.steps takes a value"),
        ([*NEW, "--config=mmd"], "not of shop"),
    ],
)
def test_a_refusal_leaves_a_trained_shop_as_it_was(runs, tmp_path, words, message):
    shop_command("old.csv", "--config.train.steps=7")
    before = contents(tmp_path)
    with pytest.raises(SystemExit, match=message):
        shop_command(*words)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("held", ["notes.txt", "catalog/mine.csv", "catalog/pictures/a.jpg", None])
def test_a_folder_that_holds_something_else_is_untouched(runs, tmp_path, held):
    folder = workdirs.locate(tmp_path / "made")
    if held:
        write_whole(folder / held, "mine")
    else:
        workdirs.save_config(folder, configs.base_config("carryover"), "fingerprint")
    before = contents(tmp_path)
    with pytest.raises(SystemExit, match="something other than a shop"):
        shop_command("old.csv")
    assert contents(tmp_path) == before and not runs


def test_a_live_run_keeps_its_catalogue(runs):
    shop_command("old.csv")
    with lock.held(workdirs.locate("made")), pytest.raises(SystemExit, match="in use"):
        shop_command(*NEW)
    assert titles() == ["Hat"]


@pytest.fixture
def chat(assistant, monkeypatch, capsys):
    def chat(typed, *flags):
        monkeypatch.setitem(vars(jaxdlg), "Assistant", lambda _: assistant)
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(typed)))
        cli.main(["chat", "anywhere", *flags])
        return capsys.readouterr().out

    return chat


def test_json_chat_has_a_line_for_each_line(chat, tmp_path):
    photo = tmp_path / "my hat.png"
    photo.write_bytes(fakes.picture())
    lines = ["\ufeffbag\r", "", "x" * 501, "/photo gone.png", "/photo", "/what", "a\u2028second"]
    lines += ["/new", f'/photo "{photo}" this', "/photo " + str(photo).replace(" ", "\\ ")]
    out = chat("\n".join(lines).encode() + b"\n\xff", "--json")
    replies = [json.loads(line) for line in out.splitlines()]
    assert ["error" in reply for reply in replies] == [False] + [True] * 5 + [False] * 5
    assert all(reply.keys() - {"error"} == replies[0].keys() for reply in replies)
    assert (replies[6]["text"], replies[6]["selected"]) == ("bag | a\u2028second", ["b2"])
    assert replies[-1]["text"] == "this (40, 30) |  (40, 30) | \ufffd"


def test_plain_chat_numbers_the_list_and_passes_on_no_escape_codes(chat, shop):
    out = chat(b"bag\nback of the second\n/why\n/quit\nunheard\n")
    assert "  2. Bag 2, 20.00\n" in out and "  -> 2. Bag 2\n" in out
    assert str(shop.picture("b2")) in out and "brand of b2 = unknown" in out
    assert "\x1b" not in out and "unheard" not in out
