"""A shop's assistant in both frameworks: simulated turns, and whole conversations."""

import collections
import copy
import dataclasses
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax.numpy as jnp
from ml_collections import ConfigDict

from benchmarks.parity import joined
from benchmarks.parity.common import exported, largest_gap
from jaxdlg.assistant.assistant import Assistant
from jaxdlg.tasks.shop.clerk import Reply
from jaxdlg.tasks.shop.task import ShopTask
from jaxdlg.training import workdir as workdirs

_WRITTEN = Path(__file__).parents[1] / "turns" / "test.jsonl"
_PHOTOS = 8
_MOST_TURNS = 16_000  # Of which a fortieth are the dev split.


def _replies(assistant: Any) -> Iterator[Reply]:
    """To the written test turns, each about the assistant's own lists, and then to photos."""
    talks: dict[str, Any] = collections.defaultdict(assistant.conversation)
    for line in map(json.loads, _WRITTEN.read_text(encoding="utf-8").splitlines()):
        yield assistant.reply(talks[line["conversation"]], line["text"])
    for item in assistant.shop.items[:_PHOTOS]:
        if photo := assistant.shop.picture(item.id):
            yield assistant.reply(assistant.conversation(), "anything like this?", photo)


def compare(workdir: str, config: ConfigDict) -> dict[str, float | int]:
    """A reply is the same if its text, list, selection, intentions, facts and limits all are."""
    config = copy.deepcopy(config)
    config.data.turns = min(config.data.turns, _MOST_TURNS)
    task, params = ShopTask(config, jnp.float32), workdirs.load_params(workdir)
    model, assistant = exported(workdir), Assistant(workdir, "float32")
    pairs = list(zip(_replies(assistant), _replies(model), strict=True))
    same = [(a, b) for a, b in pairs if a == dataclasses.replace(b, similarities=a.similarities)]
    return {
        **joined.output_gaps(task, params, model, task.dev),
        **joined.training_gaps(task, params, model, task.dev),
        "cosines_gap": largest_gap(*([pair[i].similarities for pair in same] for i in (0, 1))),
        "examples": len(pairs),
        "same_replies": len(same),
    }
