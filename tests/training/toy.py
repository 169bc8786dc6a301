"""A small task with all that real ones have: packing, masks, in-batch negatives and dropout.

It is its own config file too. An example is a row of tokens, and its label is their usual class.
"""

import os
import time
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np

from jaxdlg.config import base_config
from jaxdlg.errors import InputError
from jaxdlg.tasks.base import Evaluation

WORDS, CLASSES = 64, 4


def get_config(variant=""):
    config = base_config("tests.training.toy")
    config.data.update(train=50, dev=7, test=13)
    config.model.width = 32
    config.toy = {"content": 0, "poison_step": 0, "pause": 0.0, "trace": ""}
    config.train.update(steps=20, batch_size=10, pack_size=2, dtype="float32", learning_rate=0.02)
    config.train.update(warmup_steps=2, log_every=1, checkpoint_every=10, weight_decay=0.01)
    return config


class Rows:
    def __init__(self, count, seed, toy):
        rng = np.random.default_rng((seed, toy.content))
        self.toy, self.labels = toy, rng.integers(CLASSES, size=count)
        self.rows = [
            rng.integers(WORDS // CLASSES, size=rng.integers(2, 12)) * CLASSES + label
            for label in self.labels
        ]
        self.costs = {"tokens": np.array([len(row) for row in self.rows], int)}

    def __len__(self):
        return len(self.rows)

    def pack(self, ids, capacity, draw):
        tokens, segments = np.zeros(capacity["tokens"], int), np.full(capacity["tokens"], -1)
        labels, others, at = np.zeros(len(ids), int), np.zeros(len(ids), int), 0
        for slot, example in enumerate(ids):
            if example < 0:
                continue
            row, labels[slot] = self.rows[example], self.labels[example]
            if draw:
                rng = draw.rng(example)
                row = np.where(rng.random(len(row)) < 0.2, 0, row)
                others[slot] = self.labels[rng.choice(draw.batch)]
            tokens[at : at + len(row)], segments[at : at + len(row)] = row, slot
            at += len(row)
        if draw:
            time.sleep(self.toy.pause)
            note(self.toy, f"pack {draw.step} {' '.join(map(str, ids))}")
        scale = np.float32(np.nan if draw and draw.step == self.toy.poison_step else 1)
        return {"tokens": tokens, "segments": segments, "labels": labels, "others": others,
                "ids": ids, "scale": scale}  # fmt: skip


def note(toy, text):
    if toy.trace:
        with open(f"{toy.trace}.{jax.process_index()}", "a") as file:
            file.write(text + "\n")


@dataclass
class Toy:
    config: object
    data: dict
    notice = "This is a <toy>."
    splits = ("dev", "test")
    best_metric = "likelihood"
    __hash__ = object.__hash__

    def __post_init__(self):
        self.train, self.fingerprint = self.data["train"], str(self.config.toy.content)
        self.assets = {"labels.txt": f"{self.fingerprint} a b c d".encode()}
        self.loss_weights, self.rate_scales = {"label": 1.0, "token": 0.3}, {"head": 0.5}

    def init(self, key, pack):
        rng, width = (
            np.random.default_rng(jax.random.key_data(key).tolist()),
            self.config.model.width,
        )
        shapes = (WORDS, width), (width, width), (width, CLASSES)
        table, mix, head = (rng.normal(0, 0.3, shape).astype(np.float32) for shape in shapes)
        return {"table": table, "mix": mix, "head": {"kernel": head, "bias": head[0] * 0}}

    def hidden(self, params, pack, key=None):
        x = jnp.tanh(params["table"][pack["tokens"]] @ params["mix"]) * pack["scale"]
        if key is not None:
            x *= jax.random.bernoulli(key, 0.8, x.shape) / 0.8
        pooled = (pack["segments"] == jnp.arange(len(pack["ids"]))[:, None]) @ x
        return x, jax.nn.log_softmax(pooled @ params["head"]["kernel"] + params["head"]["bias"])

    def losses(self, params, pack, key):
        note(self.config.toy, "trace losses")
        x, logs = self.hidden(params, pack, key)
        slots, real, used = jnp.arange(len(logs)), pack["ids"] >= 0, pack["segments"] >= 0
        label = 0.1 * jnp.exp(logs[slots, pack["others"]]) - logs[slots, pack["labels"]]
        return {
            "label": (label.sum(where=real), real.sum()),
            "token": (jnp.square(x - 0.5).mean(-1).sum(where=used), used.sum()),
        }

    def predict(self, params, pack):
        note(self.config.toy, "trace predict")
        return {"logs": self.hidden(params, pack)[1], "ids": pack["ids"]}

    def evaluate(self, params, split, runner, full):
        rows = self.data[split]
        found = runner.predict(self.predict, params, rows)
        metrics = {"likelihood": found["logs"][np.arange(len(rows)), rows.labels].mean()}
        if not full:
            return Evaluation(metrics)
        table = np.asarray(params["table"])
        _, near = runner.top_k(table[:3], table[:61], 20)
        metrics |= {"accuracy": (found["logs"].argmax(-1) == rows.labels).mean()}
        metrics |= {"count": len(found["ids"]), "neighbours": int((near * np.arange(20)).sum())}
        lines = [{"id": example} for example in found["ids"]]
        return Evaluation(metrics, lines, [f"<p>{split} part</p>"], {"fitted.txt": b"0.5"})


def build(config, dtype):
    if config.data.dir and not os.path.exists(config.data.dir):
        raise InputError(f"{config.data.dir} does not exist")
    note(config.toy, f"build {time.time()}")
    splits = enumerate(("train", "dev", "test"))
    return Toy(config, {name: Rows(config.data[name], seed, config.toy) for seed, name in splits})
