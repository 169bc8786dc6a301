import json
import pickle
import re
import shutil
from pathlib import Path

import pytest
from PIL import Image

from jaxdlg import cli
from jaxdlg.data import jsonl
from jaxdlg.errors import InputError
from jaxdlg.record import Route, Triple

DOCUMENTED = re.search(
    r"```jsonl\n(.*?)```", (Path(__file__).parents[2] / "docs/own-dialogs.md").read_text(), re.S
)[1]


def run(jobs):
    return [found for job in jobs for found in pickle.loads(pickle.dumps(job))()]


def fill(folder, text):
    folder.mkdir(exist_ok=True)
    for split in jsonl.SPLITS:
        (folder / f"{split}.jsonl").write_text(text)
    return folder


def line(**turn):
    return json.dumps({"id": 9, "turns": [{"speaker": "user", "text": "Hi"} | turn]})


def test_the_documented_example(tmp_path):
    folder = fill(tmp_path / "own", DOCUMENTED)
    (folder / "products.csv").write_text("id,title,image\nb1,Tote,b1.png\nb2,Clutch,\n")
    (folder / "knowledge.jsonl").write_text('{"head": "bag", "relation": "match", "tail": "hat"}')
    Image.new("RGB", (4, 4)).save(folder / "b1.png")
    corpus = jsonl.read(folder)
    hours, bags = run(corpus.dialogs["train"])
    assert hours.facts == (Triple("shop", "closes", "6pm"),)
    assert (bags.turns[1].images, bags.turns[1].negatives) == (("b1.png",), ("b2",))
    assert [item.images for item in run(corpus.products)] == [("b1.png",), ("b2",)]
    assert corpus.pictures.path("b1.png").exists()
    assert corpus.intentions == {"ask-hours": Route.INTENTION_AWARE, "browse": Route.MULTIMODAL}
    assert corpus.knowledge == [Triple("bag", "match", "hat")]
    assert not corpus.entities  # The model reads that list, so no label may reach it.

    moved = shutil.copytree(folder, tmp_path / "moved")
    assert jsonl.read(moved).fingerprint == corpus.fingerprint
    Image.new("RGB", (4, 4), "red").save(moved / "b1.png")
    assert jsonl.read(moved).fingerprint != corpus.fingerprint


def test_unlabelled_turns_are_labelled_by_their_answer(tmp_path):
    asked = {"speaker": "user", "text": "Hats?", "images": None}
    turns = [asked, {"speaker": "system", "items": [{"id": "h", "title": "Hat"}]}, asked]
    corpus = jsonl.read(fill(tmp_path, json.dumps({"id": "a", "turns": turns})))
    (dialog,) = run(corpus.dialogs["dev"])
    assert [turn.intentions for turn in dialog.turns] == [("see",), (), ("ask",)]
    assert dialog.turns[1].images == run(corpus.products)[0].images


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (line(speaker="agent"), "turns[0].speaker should be 'user' or 'system'"),
        (line(txt="a"), "turns[0].txt is not a known field"),
        (line(images="a.png"), "turns[0].images should be a list"),
        (line(text=" "), "turns[0] has no text"),
        (line(images=["a"], negatives=["a"]), "both images and negatives"),
        (line()[:-3], "not valid JSON"),
        ('{"id": "x"}', "turns is missing"),
        ('{"version": 2}', "this release reads 1"),
        ("[]", "one JSON object a line"),
        (DOCUMENTED.splitlines()[0], "also on line 1"),
    ],
)
def test_a_bad_line_is_named(tmp_path, bad, message):
    with pytest.raises(InputError, match=rf"train\.jsonl, line 4.*{re.escape(message)}"):
        jsonl.read(fill(tmp_path, f"{DOCUMENTED}\n{bad}\n"))


def test_half_a_character_becomes_a_question_mark(tmp_path):
    (dialog,) = run(jsonl.read(fill(tmp_path, line(text="café \ud83d"))).dialogs["train"])
    assert dialog.turns[0].text == "café ?"


def test_check_lists_every_bad_line(tmp_path, capsys, caplog):
    file = tmp_path / "a.jsonl"
    file.write_text(DOCUMENTED)
    cli.main(["check", str(file)])
    assert json.loads(capsys.readouterr().out)["dialogs"] == 2
    file.write_text(f"{{\n{DOCUMENTED}[]")
    with pytest.raises(SystemExit, match="2 bad lines"):
        cli.main(["check", str(file)])
    assert re.findall(r"line (\d)", caplog.text) == ["1", "4"]
    file.write_text("\n")
    with pytest.raises(SystemExit, match="no dialogs"):
        cli.main(["check", str(file)])
