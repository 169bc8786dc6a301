"""Corpora to candidates. The counts on real data were worked out apart from this code."""

import dataclasses
import json
import shutil

import pytest
from etils import epath

from jaxdlg import config as configs
from jaxdlg.data.carryover import candidates, dstc2, screens, sgd, simmc2
from jaxdlg.data.carryover.corpus import SlotMap
from jaxdlg.errors import InputError
from jaxdlg.record import Item, Slot, Turn
from jaxdlg.tasks.carryover.lexicon import Lexicon
from jaxdlg.tasks.carryover.network import make_encoder


def cases_of(corpus, split):
    slot_map = corpus.slot_map or SlotMap()
    return [case for dialog in corpus.splits[split] for case in candidates.cases(dialog, slot_map)]


def counts(cases):
    """Examples, candidates, keys with a right value, the rule's guesses, and its right ones."""
    pairs = guesses = hits = fills = 0
    for case in cases:
        right = [c.slot in case.turns[-1].carried for c in case.slots]
        rule = candidates.latest(case.slots)
        pairs, guesses = pairs + len(right), guesses + sum(rule)
        hits += sum(map(min, right, rule))
        fills += len({c.key for c, label in zip(case.slots, right, strict=True) if label})
    return len(cases), pairs, fills, guesses, hits


def test_dstc2(real_data, tmp_path):
    listings = tmp_path / "scripts/config"
    source = real_data("dstc2/dstc2_traindev.tar.xz")
    root = next(source.rglob("scripts")).parent
    shutil.copytree(root / "scripts", tmp_path / "scripts")
    (tmp_path / "data").symlink_to(root / "data")
    (listings / "dstc2_train.flist").write_text("")
    assert counts(cases_of(dstc2.read(epath.Path(tmp_path)), "dev"))[1] == 10_031


def test_sgd(real_data, tmp_path):
    dev = next(real_data("sgd/sgd_dev.tar.xz").rglob("schema.json")).parent
    (tmp_path / "dev").symlink_to(dev)
    (tmp_path / "train").mkdir()
    shutil.copy(dev / "schema.json", tmp_path / "train")
    cases = cases_of(sgd.read(epath.Path(tmp_path)), "dev")
    assert counts(cases) == (1719, 40_129, 1159, 134, 96)
    (tmp_path / "train/dialogues_001.json").write_text('[{"turns": []}]')
    with pytest.raises(InputError, match=r"dialogues_001\.json: not laid out .* lacks 'services'"):
        sgd.read(epath.Path(tmp_path))


def test_simmc2(real_data):
    folder = next(real_data("simmc2/simmc2_text.tar.xz").rglob("derived")).parent
    corpus = simmc2.read(epath.Path(folder), visual_attributes=False)
    assert len(corpus.splits["train"]) + len(corpus.splits["tune"]) == 1687
    dev = cases_of(corpus, "dev")
    assert len(dev) == 3494
    assert sum(i.id in case.turns[-1].selected for case in dev for i in case.items) == 2971
    assert not any(item.title for case in dev for item in case.items)


def test_the_slot_map_proposes_other_keys_and_the_screen_lasts():
    turns = [
        Turn("user", slots=(Slot("city", "Oslo"),)),
        Turn("system", slots=(Slot("city", "Rome"),), items=(Item("a"),)),
        Turn("user", slots=(Slot("city", "Bern", 0.2), Slot("city", "Oslo", 0.7))),
    ]
    case = candidates.make_case("", turns, SlotMap(targets={"city": ["to"]}))
    found = [(c.key, c.source.value, len(c.mentions)) for c in case.slots]
    assert found == [("city", "Oslo", 2), ("to", "Oslo", 2), ("city", "Bern", 1), ("to", "Bern", 1)]
    assert candidates.latest(case.slots) == [True, False, False, False]
    assert case.items == (Item("a"),)


def test_labels_reach_no_input():
    model = configs.load("simmc2").model
    items = Item("a", "red bag"), Item("b", "blue bag")
    turn = Turn("user", "the red one", items=items, slots=(Slot("colour", "red"),))
    labelled = dataclasses.replace(turn, selected=("a",), carried=turn.slots)
    cases = [candidates.make_case("", [t, Turn("system"), t], SlotMap()) for t in (turn, labelled)]
    encoder = make_encoder(model, "float32")
    bare, full = encoder.encode(cases, Lexicon(["red", "bag"]), encoder.look(cases), None)
    assert full.labels.tolist() == [True, True, False]
    for name in ("dialog", "intent", "words", "features"):
        assert (getattr(bare, name) == getattr(full, name)).all()


def test_tuning_targets_are_not_training_targets(screens_folder):
    splits = screens.read([epath.Path(screens_folder)]).splits
    train, tune = ({d.turns[-1].selected for d in splits[name]} for name in ("train", "tune"))
    assert len(splits["train"]) + len(splits["tune"]) == 120
    assert tune
    assert not train & tune


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"items": [{"id": 1}]}, "target is missing"),
        ({"items": [{"id": 1}], "target": 2}, "the target '2' is not among"),
        ({"items": [{"id": 1}, {"id": "1"}], "target": 1}, "two items have the id '1'"),
        ({"items": [{}], "target": 1}, r"items\[0\].id is missing"),
        ({"items": [{"id": 1, "features": [1]}], "target": 1}, "the items' features need"),
    ],
)
def test_a_bad_training_line_is_named(tmp_path, fields, message):
    for split in ("train", "dev"):
        (tmp_path / f"{split}.jsonl").write_text("\n" + json.dumps({"utterance": "x"} | fields))
    with pytest.raises(InputError, match=rf"train\.jsonl, line 2: {message}"):
        screens.read([epath.Path(tmp_path)])
