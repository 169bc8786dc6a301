"""Whole runs, and their workdirs in `Selector`."""

import json
import shutil

import jax
import numpy as np
import pytest

import jaxdlg
from jaxdlg.data.sample_shop import sample_shop
from jaxdlg.errors import InputError
from jaxdlg.tasks import carryover
from jaxdlg.tasks.carryover.network import UNTRAINED
from jaxdlg.training import workdir as workdirs


def predictions(workdir, split):
    lines = map(json.loads, (workdir / "predictions.jsonl").read_text().splitlines())
    return [line for line in lines if line["split"] == split]


def results(workdir):
    return json.loads((workdir / "results.json").read_text())


def first_pack(task):
    ids = np.arange(8)
    return task.train.pack(ids, {k: int(v[ids].sum()) for k, v in task.train.costs.items()}, None)


def test_the_built_in_shop_then_text_alone(shop_run, tmp_path):
    test = results(shop_run)["test"]
    assert test["slot_f1"] > test["rule_slot_f1"]
    assert test["position/top1"] == 1
    assert "simulated" in (shop_run / "report.html").read_text()

    selector = jaxdlg.Selector(shutil.copytree(shop_run, tmp_path / "moved"), dtype="float32")
    history = ["show me bag", "what about red"]
    assert selector("make it blue", history=history).carried == {"type": "bag", "colour": "blue"}
    assert selector("now show me hat", history=history).carried == {"type": "hat"}
    many = selector("the last one", [{"id": n} for n in range(300)], history)
    assert (many.selected, len(many.scores)) == (["299"], 300)


def test_the_papers_model_with_unfrozen_layers(paper_run):
    found, folder = results(paper_run), paper_run.parent / "data"
    assert found["dev"]["top1"] > 0.9 > 0.7 > found["dev"]["rule_top1"]
    assert (found["tune"]["filtered_training_phrases"], found["dev"]["examples"]) == (1, 25)
    assert "<script>" not in (paper_run / "report.html").read_text()
    assert {"text", "picture"} < set(workdirs.load_params(paper_run))

    line = json.loads((folder / "dev.jsonl").read_text().splitlines()[3])
    items = [item | {"image": folder / item["image"]} for item in line["items"]]
    served = jaxdlg.Selector(paper_run, dtype="float32").select(line["utterance"], items)
    assert served.scores == pytest.approx(predictions(paper_run, "dev")[3]["scores"], abs=2e-3)


def test_the_default_model_starts_as_its_prior_and_trains_jointly(small, screens_folder):
    config = small("carryover:screens", data__dir=str(screens_folder), data__dialogs=20)
    config.data.update(joint_reader="catalog", joint_dir=str(sample_shop()))
    task = carryover.build(config, np.float32)
    assert task.splits == ["tune", "dev", "joint_test"]
    assert any(example.case.slots for example in task.train.examples)
    pack, logits = first_pack(task), jax.jit(task.network.logits)
    started = logits(task.init(jax.random.key(0), pack), pack)
    np.testing.assert_allclose(started, logits(UNTRAINED, pack), atol=1e-5)


@pytest.mark.parametrize("switch", ["picture", "utterance", "similarity"])
def test_each_augmentation_is_its_own_switch(small, screens_folder, switch):
    def sizes(**switches):
        config = small("carryover:screens,paper", data__dir=str(screens_folder))
        config.model.update(
            dict.fromkeys(("picture", "utterance", "similarity"), False), **switches
        )
        task = carryover.build(config, np.float32)
        inputs = jax.jit(lambda pack: task.network.inputs({}, pack)[1])(first_pack(task))
        seen = inputs.vectors, inputs.context, inputs.features[:, 1:]
        return dict(zip(("picture", "utterance", "similarity"), map(np.any, seen), strict=True))

    assert [name for name, used in sizes(**{switch: True}).items() if used] == [switch]


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("dstc2", {}, "needs its data"),
        ("sgd", {"data__dir": ".", "model__sentence_encoder": ""}, "is not SGD"),
        ("carryover", {"model__contrastive": 1.0}, "model.unfrozen"),
        ("carryover", {"data__filter": "all"}, "data.filter"),
    ],
)
def test_bad_settings(small, name, settings, message):
    with pytest.raises(InputError, match=message):
        carryover.build(small(name, **settings), np.float32)
