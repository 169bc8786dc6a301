import json

import pytest

from jaxdlg.data import camrest, kvret
from jaxdlg.errors import InputError
from jaxdlg.record import Dialog, Triple, Turn

KVR = """#navigate#
0 2_miles no_traffic cafe poi blue_cup
0 blue_cup distance 2_miles
0 alton monday low 20f
1 coffee ?\tblue_cup is near\t['blue_cup']

#weather#
1 no tabs here
"""


def run(corpus, split):
    return [found for job in corpus.dialogs[split] for found in job()]


def replies(dialogs):
    found = (dialog for dialog in dialogs if isinstance(dialog, Dialog))
    return [turn for dialog in found for turn in dialog.turns if turn.speaker == "system"]


def test_kvret(tmp_path):
    for split in "train", "dev", "test":
        (tmp_path / f"{split}.txt").write_text(KVR)
    entities = {"party": ["Sales Team"], "poi": [{"poi": "Blue Cup", "type": "cafe"}]}
    (tmp_path / "kvret_entities.json").write_text(json.dumps(entities))
    corpus = kvret.read(tmp_path)
    dialog, skipped = run(corpus, "dev")
    assert dialog.facts == (
        Triple("blue_cup", "poi", "blue_cup"),
        Triple("blue_cup", "distance", "2_miles"),
        Triple("alton", "monday low", "20f"),
    )
    assert dialog.turns == (
        Turn("user", "coffee ?", intentions=("navigate",)),
        Turn("system", "blue_cup is near", entities=("blue_cup",)),
    )
    assert "dev.txt, line 8" in skipped.place
    assert corpus.entities == {"sales_team", "blue_cup", "cafe"}


def test_real_kvret_keeps_every_reply_and_value(real_data):
    folder = real_data("kvret/kvret_glmp.tar.xz")
    corpus = kvret.read(folder)
    assert len(replies(run(corpus, "dev"))) == 777
    dialogs = run(corpus, "test")
    assert len(replies(dialogs)) == 807
    assert sum(bool(turn.entities) for turn in replies(dialogs)) == 454
    blocks = (folder / "KVR" / "test.txt").read_text().strip().split("\n\n")
    for block, dialog in zip(blocks, dialogs, strict=True):
        lines = [line.split()[1:] for line in block.splitlines() if line.startswith("0 ")]
        values = {word for words in lines for word in (words if "poi" in words else words[-1:])}
        assert {fact.tail for fact in dialog.facts} == values - {"poi"}


def test_camrest_rows_are_unknown_before_the_call(tmp_path):
    said = ["thai food", "api_call thai", "<silence>", "try bangkok"]
    rows = [{"name": "bangkok", "food": "thai"}]
    records = [
        {"did": 3, "context": said[:n], "output": said[n], "kb": kb, "gold_entities": []}
        for n, kb in [(1, []), (3, rows)]
    ]
    for split in "train", "val", "test":
        (tmp_path / f"{split}.json").write_text(json.dumps([*records, {"did": 4}]))
    (tmp_path / "entities.json").write_text('{"all_entities_list": ["thai"]}')
    dialog, skipped = run(camrest.read(tmp_path), "dev")
    assert [turn.text for turn in dialog.turns] == said
    assert dialog.before(1).facts == ()
    assert Triple("bangkok", "food", "thai") in dialog.before(3).facts
    assert "val.json, dialog 4" in skipped.place


def test_real_camrest_gives_each_reply_its_records_rows(real_data):
    folder = real_data("camrest/camrest_cdnet.tar.xz")
    records = json.loads((folder / "CamRest" / "test.json").read_bytes())
    ours = [
        (dialog.turns[index].text, {fact.head for fact in dialog.before(index).facts})
        for dialog in run(camrest.read(folder), "test")
        for index in range(1, len(dialog.turns), 2)
    ]
    assert len(ours) == 643
    assert ours == [(r["output"], {row["name"] for row in r["kb"]}) for r in records]


@pytest.mark.parametrize("reader", [kvret, camrest])
def test_a_wrong_folder_is_refused(tmp_path, reader):
    with pytest.raises(InputError, match="lacks train"):
        reader.read(tmp_path)
