"""The joined model, trained for a moment on each of its tasks."""

import json
import random

import pytest

from jaxdlg import training
from jaxdlg.config import load
from tests import tiny_encoders
from tests.joined.shops import store


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    encoder, workdir = tmp_path_factory.mktemp("encoder"), tmp_path_factory.mktemp("shop")
    tiny_encoders.save_dual(encoder)
    (workdir / "catalog").mkdir()
    store(workdir, str(encoder), ("bag", "hat"), 10)
    config = load("shop")
    config.data.update(dir=str(workdir / "catalog"), encoder=str(encoder), turns=4000)
    config.model.update(encoder_layers=1, width=48, carry_layers=1, dropout=0.0)
    config.train.update(steps=400, batch_size=16, warmup_steps=20, learning_rate=6e-3)
    return workdir, str(encoder), training.run(config, workdir, "train")["dev"]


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


@pytest.fixture(scope="session")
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


@pytest.fixture(scope="session")
def grounded(config, tmp_path_factory):
    workdir = tmp_path_factory.mktemp("grounded")
    return workdir, training.run(config, workdir, "train")["test"]
