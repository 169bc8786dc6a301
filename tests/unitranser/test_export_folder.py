"""`jaxdlg export`, `jaxdlg import`, and the folder between them."""

import json
import shutil
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from hypothesis import given
from hypothesis import strategies as st

import jaxdlg.torch
from jaxdlg import cli, training
from jaxdlg.commands.export import export
from jaxdlg.commands.import_ import bring_back
from jaxdlg.errors import InputError
from jaxdlg.torch import folder, places, source
from jaxdlg.torch.registry import MODELS, model_class
from jaxdlg.training import workdir as workdirs
from jaxdlg.writing import write_whole
from tests.exporting import assert_copies_stand_apart, assert_round_trip, run_card


def refusal(*words):
    with pytest.raises(SystemExit) as stop:
        cli.main(list(map(str, words)))
    return str(stop.value)


def test_a_round_trip_changes_no_bit_and_evaluates_alike(workdir, corpus_folder, tmp_path):
    _, back = assert_round_trip(workdir, tmp_path)
    config = workdirs.load_config(back)
    config.data.dir = str(corpus_folder)
    training.run(config, back, "eval")
    for name in ("results.json", "predictions.jsonl"):
        assert (back / name).read_text() == (workdir / name).read_text()


def test_the_card_runs_without_jax_and_what_it_saves_comes_back(out, workdir, tmp_path):
    printed = run_card(out, f"model.save({str(tmp_path / 'tuned')!r})")
    assert "'b1'" in printed
    for path in [*out.rglob("*.py"), out / "requirements.txt"]:
        assert (tmp_path / "tuned" / path.relative_to(out)).read_text() == path.read_text()
    cli.main(["import", str(tmp_path / "tuned"), str(tmp_path / "back")])
    old, new = (workdirs.load_params(one)["recommender"] for one in (workdir, tmp_path / "back"))
    assert 0 < np.abs(old["kernel"] - new["kernel"]).max() < 1e-3


def test_a_copy_stands_apart_with_its_catalogue(out):
    model = jaxdlg.torch.load(out)
    model.set_catalog([{"id": "b1", "type": "bag"}, {"id": "b2", "type": "hat"}])
    assert_copies_stand_apart(model, lambda one: one.recommend("a red bag"))


def test_another_precision_is_refused_and_changes_no_weight(out):
    model = jaxdlg.torch.load(out)
    for cast in (model.half, model.double, lambda: model.to("cpu", torch.bfloat16)):
        with pytest.raises(InputError, match=r"torch\.autocast"):
            cast()
    assert {weight.dtype for weight in model.to("cpu").parameters()} == {torch.float32}


def test_loading_runs_none_of_the_folders_code(out, tmp_path):
    copy = shutil.copytree(out, tmp_path / "copy")
    for path in copy.rglob("*.py"):
        path.write_text("raise SystemExit")
    model = jaxdlg.torch.load(copy)
    assert isinstance(model, torch.nn.Module) and not model.training
    assert model.state_dict().keys() == safetensors.torch.load_file(copy / folder.WEIGHTS).keys()


def test_unmapped_missing_and_misshapen_tensors_are_named(workdir, out, tmp_path):
    params, config = workdirs.load_params(workdir), workdirs.load_config(workdir)
    params["adapter"] = params.pop("match_head")
    params["recommender"]["bias"] = np.zeros(3, np.float32)
    workdirs.create(tmp_path / "odd", config, workdirs.load_assets(workdir), params)
    message = refusal("export", tmp_path / "odd", tmp_path / "out")
    assert "adapter/kernel is unmapped" in message and "match_head/bias is missing" in message
    assert "recommender/bias has shape (3,), not (16,)" in message

    path = shutil.copytree(out, tmp_path / "copy") / folder.WEIGHTS
    safetensors.torch.save_file(
        safetensors.torch.load_file(out / path.name) | {"lora.a": torch.ones(2)}, path
    )
    assert "lora.a is unmapped" in refusal("import", path.parent, tmp_path / "back")
    assert not (tmp_path / "out").exists() and not (tmp_path / "back").exists()


def edit(**changes):
    return lambda data: json.dumps(json.loads(data) | changes).encode()


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("config.json", None, "not an exported model"),
        ("config.json", lambda data: data[:50], "config.json is damaged"),
        ("config.json", lambda _: b'{"model_type": "bert"}', "not written by `jaxdlg export`"),
        ("config.json", edit(version=2), "has format 2"),
        ("config.json", edit(assets=["../config.json"]), "config.json is damaged"),
        ("config.json", edit(config={"task": "os"}), "'os' has no PyTorch model"),
        ("config.json", edit(config={"task": "unitranser"}), "damaged config"),
        ("config.json", edit(config={"task": "shop", "dir": "./.."}), "outside the folder"),
        ("config.json", edit(config={"task": "shop", "a_file": "notes"}), "outside the folder"),
        ("model.safetensors", lambda data: data[:-9], "model.safetensors is damaged"),
        ("model.safetensors", lambda data: data[:-4] + b"\xff" * 4, "holds NaN"),
        ("assets/tokenizer.json", None, "has no assets/tokenizer.json"),
        ("assets/tokenizer.json", lambda data: data[:50], "damaged config or asset"),
    ],
)
def test_a_damaged_or_foreign_folder_is_refused(out, tmp_path, name, damage, message):
    path = shutil.copytree(out, tmp_path / "copy") / name
    path.write_bytes(damage(path.read_bytes())) if damage else path.unlink()
    assert message in refusal("import", tmp_path / "copy", tmp_path / "back")
    assert not (tmp_path / "back").exists()


def test_wrong_places_are_refused_and_left_alone(workdir, out, tmp_path, monkeypatch):
    (tmp_path / "notes.txt").write_text("mine")
    for target in (tmp_path, tmp_path / "notes.txt"):
        assert "not an empty folder" in refusal("export", workdir, target)
        assert "not an empty folder" in refusal("import", out, target)
    assert "is a workdir" in refusal("import", workdir, tmp_path / "new")
    for words in (("export", out, tmp_path / "new"), ("chat", out), ("shop", "--workdir", out)):
        assert "is an exported folder; `jaxdlg import`" in refusal(*words)
    assert "not a workdir" in refusal("export", tmp_path, tmp_path / "new")
    monkeypatch.setitem(sys.modules, "torch", None)
    assert "jaxdlg[torch]" in refusal("export", workdir, tmp_path / "new")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_local_backbone_travels_along_and_paths_leave_the_notice(workdir, tmp_path):
    config, backbone = workdirs.load_config(workdir), tmp_path / "models" / "resnet"
    backbone.mkdir(parents=True)
    for name in ("config.json", "diary.md"):
        (backbone / name).write_text("{}")
    config.data.backbone, notice = str(backbone), f"{config.data.dir}/x.csv: 3 products."
    parts = workdirs.load_assets(workdir), workdirs.load_params(workdir), notice
    workdirs.create(tmp_path / "own", config, *parts)
    out, back = assert_round_trip(tmp_path / "own", tmp_path)
    assert "mmd/x.csv: 3 products." in (out / "README.md").read_text()
    loaded, imported = jaxdlg.torch.load(out).config, workdirs.load_config(back)
    for home, place in ((out, loaded.data.backbone), (back, imported.data.backbone)):
        assert [path.relative_to(home).name for path in Path(place).iterdir()] == ["config.json"]


def test_albefs_checkpoint_is_the_only_pickle_that_travels(tmp_path):
    for name in ("ALBEF.pth", "optimizer.pth"):
        (tmp_path / name).touch()
    files = places.portable({"encoder": str(tmp_path)}, tmp_path, ()).files
    assert list(files.values()) == [tmp_path / "ALBEF.pth"]


def test_a_failed_export_leaves_nothing(workdir, tmp_path, monkeypatch):
    def write(path, content):
        if path.name == folder.WEIGHTS:
            raise OSError("No space left on device")
        write_whole(path, content)

    monkeypatch.setattr(folder, "write_whole", write)
    with pytest.raises(OSError, match="No space"):
        export(workdir, tmp_path)
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("task", MODELS)
def test_every_models_source_needs_only_what_jaxdlg_needs(task):
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    lines = source.standalone(model_class(task).__module__)["requirements.txt"].decode().split()
    assert set(lines) <= {*project["dependencies"], *project["optional-dependencies"]["torch"]}


def test_source_that_imports_jax_is_not_copied():
    with pytest.raises(ImportError, match="which an exported model may not"):
        source.standalone("jaxdlg.models.layers")


@given(st.recursive(st.none() | st.integers(0, 3) | st.text(max_size=3), st.lists), st.data())
def test_any_value_in_the_config_loads_or_is_refused(out, tmp_path_factory, value, data):
    record = json.loads((out / folder.CONFIG).read_text())
    part = data.draw(st.sampled_from([record, record["config"], record["config"]["model"]]))
    part[data.draw(st.sampled_from(sorted(part)))] = value
    copy = tmp_path_factory.mktemp("copy")
    for name in (folder.WEIGHTS, folder.ASSETS):
        (copy / name).symlink_to(out / name)
    (copy / folder.CONFIG).write_text(json.dumps(record))
    try:
        bring_back(copy, copy / "back")
    except InputError as error:
        assert str(copy) in str(error) or "no PyTorch model" in str(error)
    else:
        assert workdirs.load_params(copy / "back")
