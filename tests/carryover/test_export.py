"""Carryover in PyTorch against carryover in JAX."""

import copy
import json

import jax
import numpy as np
import pytest
import torch
import transformers
from PIL import Image

import jaxdlg
import jaxdlg.torch
from benchmarks.parity.carryover import compare
from benchmarks.parity.common import exported
from jaxdlg.commands.export import export
from jaxdlg.commands.import_ import bring_back
from jaxdlg.errors import InputError
from jaxdlg.tasks import carryover
from jaxdlg.torch.tensors import map_tree
from jaxdlg.training import workdir as workdirs
from tests.carryover.videos import save_video
from tests.exporting import assert_copies_stand_apart, assert_round_trip, run_card
from tests.tiny_encoders import SHAPE, save_dual, save_tokenizer, shaken


def assert_parity(workdir):
    found = compare(workdir, workdirs.load_config(workdir), singly=0)
    assert found["same_selections"] == found["same_rankings"] == found["examples"] > 10
    for name in ("logit_gap", "loss_gap", "gradient_gap"):
        assert found[name] < 1e-4, name
    assert found["probability_gap"] < 2e-3  # Each side rounds its own embeddings to float16.


@pytest.fixture(scope="module")
def folders(shop_run, tmp_path_factory):
    return assert_round_trip(shop_run, tmp_path_factory.mktemp("export"))


def test_the_default_model(shop_run):
    assert_parity(shop_run)


def test_the_papers_model_with_unfrozen_layers(paper_run, tmp_path):
    assert_parity(paper_run)
    assert_round_trip(paper_run, tmp_path)


def test_the_other_switches(small, screens_folder, tmp_path):
    """SigLIP with two stages unfrozen, sentence vectors, and slots that training lacked."""
    save_dual(tmp_path / "siglip")
    bert = transformers.BertModel(transformers.BertConfig(vocab_size=40, **SHAPE))
    shaken(bert).save_pretrained(tmp_path / "bert")
    save_tokenizer(tmp_path / "bert")
    for split, more in (("train", {}), ("dev", {"slots": {"colour": "red"}, "carried": {}})):
        lines = map(json.loads, (screens_folder / f"{split}.jsonl").read_text().splitlines()[:15])
        with (tmp_path / f"{split}.jsonl").open("w") as file:
            for line in lines:
                items = [i | {"image": str(screens_folder / i["image"])} for i in line["items"]]
                print(json.dumps(line | more | {"items": items}), file=file)
    config = small("carryover:screens", data__dir=str(tmp_path), train__pack_size=4)
    config.model.update(encoder=str(tmp_path / "siglip"), sentence_encoder=str(tmp_path / "bert"))
    config.model.update(picture=True, similarity=False, crops=False, unfrozen=2, layers=2)
    task, rng = carryover.build(config, np.float32), np.random.default_rng(0)
    pack = task.train.pack(np.arange(1), task.train.room(3), None)
    shapes = jax.eval_shape(task.init, jax.random.key(0), pack)
    params = jax.tree.map(lambda leaf: 0.2 * rng.standard_normal(leaf.shape, np.float32), shapes)
    workdirs.create(tmp_path / "run", config, task.assets, params)
    assert_parity(tmp_path / "run")


def test_raw_pictures_videos_and_history(shop_run, folders, screens_folder, tmp_path):
    save_video(tmp_path / "green.mp4", "green")
    files = [{"id": name, "image": screens_folder / f"{name}1.png"} for name in ("red", "blue")]
    opened = [item | {"image": Image.open(item["image"])} for item in files]
    rest = [{"id": "film", "video": tmp_path / "green.mp4"}, {"id": "gone", "image": "gone.png"}]
    asked = {"utterance": "the blue one", "history": ["show me bag", "what about red"]}
    wanted = jaxdlg.Selector(shop_run, dtype="float32").select(items=files + rest, **asked)
    model = copy.deepcopy(jaxdlg.torch.load(folders[0])).train()
    found = model.select(items=opened + rest, **asked)
    assert found.scores == pytest.approx(wanted.scores, abs=2e-3)
    assert (found.selected, found.problems) == (wanted.selected, wanted.problems)
    assert found.carried == wanted.carried
    assert found.carried["type"] == "bag"
    assert model.training


def test_fine_tuning_comes_back(folders, screens_folder, tmp_path):
    torch.manual_seed(0)
    model = jaxdlg.torch.load(folders[0])
    items = [{"id": name, "image": screens_folder / f"{name}1.png"} for name in ("red", "blue")]
    screen = {"utterance": "the first one", "items": items}
    assert model.select(**screen).selected == ["red"]
    optimiser = torch.optim.Adam(model.train().parameters(), 0.03)
    for _ in range(20):
        optimiser.zero_grad()
        with torch.autocast("cpu", torch.bfloat16):
            loss = model([screen | {"target": "blue"}] * 17)  # The second pack is nearly empty.
        loss.backward()
        optimiser.step()
    model.save(tmp_path / "tuned")
    bring_back(tmp_path / "tuned", tmp_path / "run")
    assert jaxdlg.Selector(tmp_path / "run", dtype="float32").select(**screen).selected == ["blue"]


@pytest.mark.parametrize("run", ["shop_run", "paper_run"])
def test_the_network_follows_its_device(request, run, screens_folder):
    model = exported(request.getfixturevalue(run))
    items = [{"id": name, "image": screens_folder / f"{name}1.png"} for name in ("red", "blue")]
    batch = model.batch([{"utterance": "the red one", "items": items, "target": "red"}])
    losses = model.to("meta").network(map_tree(lambda tensor: tensor.to("meta"), batch))
    assert {total.device.type for total, _ in losses.values()} == {"meta"}


def test_a_copy_stands_apart(folders, screens_folder):
    items = [{"id": name, "image": screens_folder / f"{name}1.png"} for name in ("red", "blue")]
    model = jaxdlg.torch.load(folders[0])
    assert_copies_stand_apart(model, lambda one: one.select("the red one", items).scores)


def test_the_folder_stands_alone(folders):
    assert "['b']" in run_card(folders[0])


@pytest.mark.parametrize(
    ("screens", "message"),
    [
        ({"utterance": "x"}, "screens should be a list"),
        ([{"utterance": "x", "items": [{"id": 1}]}], r"screens\[0\]: target is missing"),
        ([{"utterance": "x", "target": []}], "no screen has an item"),
        ([{"utterance": "x", "items": [{"id": 1, "image": "gone.png"}], "target": 1}], "gone.png"),
    ],
)
def test_bad_screens(folders, screens, message):
    with pytest.raises(InputError, match=message):
        jaxdlg.torch.load(folders[0])(screens)


def test_a_tensor_left_over_is_named(shop_run, tmp_path):
    config, params = workdirs.load_config(shop_run), workdirs.load_params(shop_run)
    config.model.evidence = False
    workdirs.create(tmp_path / "run", config, workdirs.load_assets(shop_run), params)
    with pytest.raises(InputError, match="prior/weights is unmapped"):
        export(tmp_path / "run", tmp_path / "out")
