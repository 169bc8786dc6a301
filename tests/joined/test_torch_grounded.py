"""The PyTorch export of the joined model on dialogs with facts."""

import dataclasses
import json
from pathlib import Path

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import jaxdlg.torch
from benchmarks.parity import joined
from benchmarks.parity.grounded import compare
from jaxdlg.commands.export import export
from jaxdlg.errors import InputError
from jaxdlg.tasks.grounded import build
from jaxdlg.training import workdir as workdirs
from tests.exporting import assert_round_trip, run_card

PHONES = [{"head": h, "relation": "phone", "tail": t} for h, t in (("cafe", "71"), ("bank", "82"))]


@pytest.fixture(scope="module")
def out(grounded, tmp_path_factory):
    return assert_round_trip(grounded[0], tmp_path_factory.mktemp("trip"))[0]


@pytest.fixture
def model(out):
    return jaxdlg.torch.load(out)


def test_outputs_losses_gradients_and_greedy_replies_are_those_of_jax(grounded, config):
    found = compare(grounded[0], config)
    assert found["same_replies"] == found["examples"] == 21
    assert all(gap < 1e-4 for name, gap in found.items() if name.endswith("_gap")), found


def test_cells_shared_values_and_absent_facts_give_the_logits_of_jax(grounded, config, model):
    weather = [
        {"head": city, "relation": f"{day} sky", "tail": sky}
        for city, skies in (("oslo", ("rain", "snow")), ("rome", ("rain", "sun")))
        for day, sky in zip(("monday", "friday"), skies, strict=True)
    ]
    weather += [{"head": day, "relation": "is", "tail": day} for day in ("monday", "friday")]
    turns = ["oslo on monday", "rain monday , snow friday", "rome", "rain then sun"]
    examples = model.examples([{"turns": turns, "facts": weather}, ["call", "calling"]])
    task, params = build(config, "float32"), workdirs.load_params(grounded[0])
    split = dataclasses.replace(task.train, examples=examples)
    assert max(joined.output_gaps(task, params, model, split).values()) < 1e-4


def test_beam_search_writes_what_the_evaluation_wrote(grounded, config, model):
    lines = Path(config.data.dir, "test.jsonl").read_text().splitlines()
    asked = [one | {"turns": one["turns"][:1]} for one in map(json.loads, lines)]
    written = map(json.loads, (grounded[0] / "predictions.jsonl").read_text().splitlines())
    assert model.respond(asked) == [one["text"] for one in written if one["dialog"][:4] == "test"]


def test_samples_agree_on_the_value_whatever_the_neighbours(model):
    search = {"method": "sample", "samples": 8}
    dialogs = [{"turns": [f"call the {fact['head']}"], "facts": PHONES} for fact in PHONES]
    assert model.respond(dialogs, **search) == ["calling 71", "calling 82"]
    search |= {"samples": 1, "temperature": 5.0}
    assert model.respond(dialogs, **search)[1] == model.generate("call the bank", PHONES, **search)


def test_the_folder_stands_alone(out):
    assert run_card(out).strip()


def test_fine_tuning_under_autocast_teaches_a_new_reply_that_can_be_saved(model, tmp_path):
    lesson = [{"turns": ["call the cafe", "71 calling"], "facts": PHONES}, ["call", "calling"]]
    optimizer = torch.optim.Adam(model.train().parameters(), 3e-3)
    for _ in range(25):
        optimizer.zero_grad()
        with torch.autocast("cpu", torch.bfloat16):
            loss = model(lesson)
        loss.backward()
        optimizer.step()
    model.save(tmp_path / "tuned")
    assert jaxdlg.torch.load(tmp_path / "tuned").generate("call the cafe", PHONES) == "71 calling"


def test_a_tensor_without_a_place_is_named(grounded, tmp_path):
    workdir = grounded[0]
    params = workdirs.load_params(workdir)
    params["decoder"]["spare"] = params["decoder"].pop("pointer")
    settings = workdirs.load_config(workdir), workdirs.load_assets(workdir)
    workdirs.create(tmp_path / "odd", *settings, params)
    with pytest.raises(InputError, match=r"decoder/spare/kernel is unmapped.*pointer/bias is miss"):
        export(tmp_path / "odd", tmp_path / "out")


def test_bad_input_is_named(model):
    with pytest.raises(InputError, match=r"facts\[0\]: tail is missing"):
        model.generate("hello", [{"head": "a", "relation": "b"}])
    with pytest.raises(InputError, match="2,002 facts; the limit"):
        model.generate("hello", PHONES * 1001)
    with pytest.raises(InputError, match="no turn to learn from"):
        model([["hello"]])


def test_any_text_and_facts_get_a_reply_and_a_finite_loss(model):
    text = st.text(max_size=12)
    fact = st.fixed_dictionaries({"head": text, "relation": text, "tail": text})

    @settings(max_examples=25)
    @given(text, st.lists(fact, max_size=3))
    def check(said, facts):
        assert isinstance(model.generate([said], facts), str)
        assert model([{"turns": [said, "calling"], "facts": facts}]).isfinite()

    check()
