"""The joined model on dialogs with facts."""

import dataclasses

import jax
import numpy as np
import pytest

from jaxdlg.errors import InputError
from jaxdlg.record import Dialog, Triple, Turn
from jaxdlg.tasks.grounded import build
from jaxdlg.tasks.grounded.examples import MAX_FACTS, example


def test_it_learns_to_copy_values_that_it_never_saw(grounded):
    test = grounded[1]
    assert test["examples"] == 21
    assert test["entity_f1"] > 90
    assert test["entity_f1_rule"] < 10


def test_too_many_facts_are_refused():
    turns = Turn("user", "hello"), Turn("system", "hello")
    dialog = Dialog("big", turns, (Triple("a", "b", "c"),) * (MAX_FACTS + 1))
    with pytest.raises(InputError, match="'big' has 2,001 facts"):
        example(dialog, 1, (), [""], None, 32, 6)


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
