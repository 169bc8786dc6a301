"""What a user of one process sees: the workdir, and the messages."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxdlg import config as configs
from jaxdlg import main, training
from jaxdlg.errors import InputError
from jaxdlg.training import history, workdir
from tests.training import toy
from tests.training.processes import TOY, contents, logged, saved


def run(folder, *flags):
    main.main([TOY, f"--workdir={folder}", *flags])


def refusal(folder, *flags):
    with pytest.raises(SystemExit) as caught:
        run(folder, *flags)
    assert "\n" not in caught.value.code
    return caught.value.code


def test_a_run_learns_and_leaves_a_whole_workdir(reference):
    results = json.loads((reference / "results.json").read_text())
    assert json.loads(next(reference.parent.glob("*.out")).read_text()) == results
    assert results["test"]["accuracy"] == 1 and results["test"]["count"] == 13
    assert logged(reference) == list(range(1, 21)) and set(logged(reference, "devices")) == {1}
    lines = history.read_lines(reference, "predictions")
    assert [line["id"] for line in lines if line["split"] == "test"] == list(range(13))
    assert workdir.load_assets(reference) == {"fitted.txt": b"0.5", "labels.txt": b"0 a b c d"}
    assert workdir.load_config(reference).model.width == 32
    assert workdir.load_params(reference)["head"]["kernel"].shape == (32, 4)
    assert b"train/loss" in next(reference.glob("tensorboard/events*")).read_bytes()
    page = (reference / "report.html").read_text()
    assert "&lt;toy&gt;" in page and "<p>test part</p>" in page and page.count("<polyline") == 4
    assert "This is a <toy>." in next(reference.parent.glob("*.log")).read_text()


def test_main_and_reading_a_workdir_need_no_jax():
    code = "import sys, jaxdlg.main, jaxdlg.training.workdir; sys.exit('jax' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--config.train.step=3", "no key train.step; did you mean train.steps?"),
        ("--config.batch_size=3", "did you mean train.batch_size?"),
        ("--config.train.steps=many", "train.steps takes a value like 20, not 'many'"),
        ("--config.train.batch_size=0", "must be at least 1"),
        ("--config.train.dtype=half", "auto, float32, bfloat16"),
        ("--config=nothing", "nothing: no such config"),
        ("--config=sgd:paper", "sgd has no variants"),
        ("--workdir=s3://bucket/run", "gs:// only"),
        ("--steps=3", "unknown argument --steps"),
        ("--mode=eval", "is not a workdir"),
        ("--config.task=nothing", "no module jaxdlg.tasks.nothing"),
        ("--config.data.train=0", "no training examples"),
    ],
)
def test_a_mistake_gets_one_line_and_does_not_spoil_the_folder(folder, flag, message):
    assert message in refusal(folder, flag)
    assert not (folder / "config.json").exists()


@given(st.sampled_from(sorted(configs.flatten(toy.get_config()))), st.text(max_size=8))
def test_any_text_sets_a_value_of_the_same_type_or_is_refused(key, text):
    config = toy.get_config().lock()
    before = config[key]
    try:
        configs.override(config, key, text)
    except InputError as error:
        assert key in str(error) and config[key] == before
    assert type(config[key]) is type(before)


@pytest.mark.parametrize("mode", ["train", "eval"])
@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--config.model.width=16", "model.width is 32 there and 16 here"),
        ("--config.seed=1", "seed is 0 there and 1 here"),
        ("--config.data.train=40", "data.train is 50 there and 40 here"),
        ("--config.task=carryover", "a different model"),
        ("--config.toy.content=1", "different data"),
    ],
)
def test_another_model_or_other_data_is_refused(trained, flag, message, mode):
    before = contents(trained)
    assert message in refusal(trained, flag, f"--mode={mode}")
    assert contents(trained) == before


@pytest.mark.parametrize("name", ["config.json", "results.json"])
def test_another_programs_files_are_left_alone(folder, name):
    folder.mkdir()
    (folder / name).write_text("{}")
    assert name in refusal(folder)
    assert contents(folder) == {folder / name: b"{}"}


def test_a_moved_workdir_evaluates_without_a_config_and_trains_on(trained, tmp_path, capsys):
    results = json.loads((trained / "results.json").read_text())
    main.main(["--workdir", str(trained), "--mode=eval", "--config.data.dir", str(tmp_path)])
    assert json.loads(capsys.readouterr().out)["test"] == pytest.approx(results["test"])
    run(trained, "--config.train.steps=33", f"--config.toy.trace={tmp_path}/trace")
    assert logged(trained) == list(range(1, 34)) and saved(trained) == [30, 33]
    # Pitfall 10: after a restore, and over many batches, one trace for the step and one a split.
    lines = (tmp_path / "trace.0").read_text().splitlines()
    assert lines.count("trace losses") == 1 and lines.count("trace predict") == 2


def test_the_best_weights_on_dev_are_the_ones_evaluated(folder):
    ruinous = ("--config.train.learning_rate=30", "--config.train.warmup_steps=0")
    run(folder, *ruinous, "--config.train.eval_at_start", "--config.train.steps=2")
    first, last = history.read_lines(folder, history.DEV)
    assert first["likelihood"] > last["likelihood"]
    assert workdir.describe_params(folder)["step"] == 0
    results = json.loads((folder / "results.json").read_text())
    assert results["dev"]["likelihood"] == first["likelihood"]


def test_weights_from_elsewhere_make_a_workdir_that_evaluates(reference, folder):
    config, assets = workdir.load_config(reference), workdir.load_assets(reference)
    config.toy.trace = ""
    workdir.create(folder, config, assets, workdir.load_params(reference))
    wanted = json.loads((reference / "results.json").read_text())
    assert training.run(config, folder, "eval")["test"] == pytest.approx(wanted["test"])
    assert "imported" in refusal(folder)
    assert "different data" in refusal(folder, "--mode=eval", "--config.toy.content=1")
    with pytest.raises(InputError, match="not empty"):
        workdir.create(folder, config, {}, {})


def test_a_loss_that_is_not_finite_names_its_step_and_keeps_the_checkpoint(folder, reference):
    message = refusal(folder, "--config.toy.poison_step=14")
    assert "loss is not finite at step 14" in message and "checkpoints/10" in message
    assert saved(folder) == [10]
    run(folder)
    np.testing.assert_allclose(logged(folder, "loss"), logged(reference, "loss"), rtol=1e-5)


def test_parameters_that_are_not_finite_are_never_saved(folder):
    message = refusal(folder, "--config.train.learning_rate=inf", "--config.train.steps=1")
    assert "parameter is not finite at step 1" in message and saved(folder) == []


def largest(folder):
    return max((p for p in folder.rglob("*") if p.is_file()), key=lambda p: p.stat().st_size)


def flip(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 0x10
    path.write_bytes(data)


DAMAGE = {
    "flipped bit": lambda folder: flip(largest(folder)),
    "cut file": lambda folder: largest(folder).write_bytes(b"cut"),
    "lost folder": lambda folder: shutil.rmtree(folder / "about"),
    "all emptied": lambda folder: [path.write_bytes(b"") for path in contents(folder)],
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_checkpoint_is_named_and_set_aside(trained, reference, damage, caplog):
    newest, aside = trained / "checkpoints/20", trained / "checkpoints/20.damaged"
    DAMAGE[damage](newest)
    before = {path.relative_to(newest): data for path, data in contents(newest).items()}
    run(trained)
    assert f"{newest} is damaged" in caplog.text and "Resuming from step 10" in caplog.text
    assert {path.relative_to(aside): data for path, data in contents(aside).items()} == before
    assert saved(trained) == [10, 20]
    np.testing.assert_allclose(logged(trained, "loss"), logged(reference, "loss"), rtol=1e-5)


def test_with_no_sound_checkpoint_nothing_is_touched(trained):
    for step in (10, 20):
        flip(largest(trained / f"checkpoints/{step}"))
    before = contents(trained)
    assert "every checkpoint is damaged" in refusal(trained)
    assert contents(trained) == before


@pytest.mark.parametrize("damage", [flip, lambda path: path.write_bytes(b"cut off here")])
def test_damaged_weights_are_named_and_can_be_made_again(trained, damage):
    damage(trained / "weights.safetensors")
    assert "weights.safetensors is damaged" in refusal(trained, "--mode=eval")
    (trained / "weights.safetensors").unlink()
    run(trained)
    assert workdir.describe_params(trained)["step"] == 20
    assert [line["step"] for line in history.read_lines(trained, history.DEV)] == [10, 20]
