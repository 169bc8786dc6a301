"""The joined model on dialogs with facts."""

import dataclasses
import json
import random

import jax
import numpy as np
import pytest

from jaxdlg import training
from jaxdlg.config import load
from jaxdlg.record import Turn
from jaxdlg.tasks.grounded import build
from jaxdlg.tasks.grounded.examples import example


def dialog(name, rng):
    """The phone number is new each time, so it can only be copied."""
    places = rng.sample(["cafe", "bank", "museum", "garage"], 2)
    phones = {place: str(rng.randrange(10**5, 10**6)) for place in places}
    asked = rng.choice(places)
    turns = [
        {"speaker": "user", "text": f"call the {asked}"},
        {"speaker": "system", "text": f"calling {phones[asked]}", "entities": [phones[asked]]},
    ]
    facts = [{"head": place, "relation": "phone", "tail": phones[place]} for place in places]
    return json.dumps({"id": name, "turns": turns, "facts": facts})


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("dialogs"), random.Random(0)
    for split, count in (("train", 200), ("dev", 8), ("test", 21)):
        lines = [dialog(f"{split}{number}", rng) for number in range(count)]
        (folder / f"{split}.jsonl").write_text("\n".join(lines))
    config = load("dialogs")
    config.data.update(dir=str(folder), max_words=6)
    config.model.update(encoder_layers=1, width=32, decoder_layers=1, hops=1, dropout=0.0)
    config.train.update(steps=60, batch_size=8, warmup_steps=5, learning_rate=5e-3, dtype="float32")
    config.eval.update(method="beam", beams=2)
    return config


def test_it_learns_to_copy_values_that_it_never_saw(config, tmp_path):
    test = training.run(config, tmp_path, "train")["test"]
    assert test["examples"] == 21
    assert test["entity_f1"] > 90
    assert test["entity_f1_rule"] < 10


def test_the_target_reaches_no_input(config):
    task = build(config, "float32")
    first, turn = task._turns["train"][0]
    other = Turn("system", f"no {first.facts[0].tail} or {first.facts[1].tail} bank")
    second = dataclasses.replace(first, turns=(first.turns[0], other))
    examples = [example(d, turn, {"bank"}, [""], task.wording, 32, 6) for d in (first, second)]
    both = dataclasses.replace(task.train, examples=examples)
    capacity = {axis: int(cost.max()) for axis, cost in both.costs.items()}
    packs = [both.pack(np.array([index]), capacity, None) for index in (0, 1)]
    jax.tree.map(np.testing.assert_array_equal, packs[0][:3], packs[1][:3])
    assert packs[0].labels.replies.targets.tolist() != packs[1].labels.replies.targets.tolist()
