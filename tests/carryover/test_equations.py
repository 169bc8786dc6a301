"""The decoder, the prior, the contrastive loss and the figures, against their definitions."""

import functools

import flax.linen as nn
import jax
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from jaxdlg.metrics import slots
from jaxdlg.models.carryover import Carryover
from jaxdlg.models.carryover_inputs import Inputs, places
from jaxdlg.models.carryover_lstm import LSTM
from jaxdlg.models.carryover_prior import contrastive_loss, item_logits
from jaxdlg.tasks.carryover.deciding import fit_scale, sigmoid

RNG = np.random.default_rng(0)


def test_the_decision_is_joint_within_an_example_and_knows_no_order():
    inputs = Inputs(
        dialog=np.array([[3, 4, 0], [5, 6, 7]]),
        intent=np.array([[2, 0], [3, 0]]),
        context=RNG.normal(size=(2, 3)),
        words=RNG.integers(0, 9, (6, 1, 2)),
        vectors=RNG.normal(size=(6, 4)),
        features=RNG.normal(size=(6, 2)),
        segments=np.array([0, 0, 0, 1, 1, 2]),
        dialog_places=None,
        bag_places=None,
    )

    def placed(x):
        return Inputs(*x[:7], places(6, x.dialog), places(16, x.words, x.intent))

    def apply(params, inputs):
        return compiled(params, placed(inputs))

    model = Carryover(9, 8, 24, from_zero=False)
    params, compiled = jax.jit(model.init)(jax.random.key(0), placed(inputs)), jax.jit(model.apply)
    logits = np.asarray(apply(params, inputs))

    order = np.array([4, 2, 5, 0, 3, 1])
    shuffled = Inputs(*inputs[:3], *(array[order] for array in inputs[3:7]), None, None)
    np.testing.assert_allclose(apply(params, shuffled), logits[order], atol=1e-5)

    def moved(**changes):
        return (np.abs(apply(params, inputs._replace(**changes)) - logits) > 1e-5)[:5].tolist()

    first, second = [True] * 3 + [False] * 2, [False] * 3 + [True] * 2
    assert moved(vectors=inputs.vectors + np.eye(6, 4)[:, :1]) == first
    assert moved(dialog=np.array([[3, 4, 0], [5, 6, 8]])) == second
    assert moved(intent=np.array([[4, 0], [3, 0]])) == first
    assert not any(moved(vectors=inputs.vectors + np.eye(6)[:, 5:]))


@functools.cache
def both_lstms():
    """Loss and gradients over two packs: in lanes, and by Flax's cell on padded dialogs."""
    lanes, cell = LSTM(5), nn.OptimizedLSTMCell(5)
    x, aim = RNG.normal(size=(2, 5, 6, 3)), RNG.normal(size=(5, 5))
    shapes = jax.eval_shape(cell.init, jax.random.key(0), (aim, aim), x[0, :, 0])
    params = jax.tree.map(lambda leaf: RNG.normal(size=leaf.shape), shapes)

    def packed(params, x, lengths, at):
        return lanes.apply(params, x.reshape(-1, 3)[at], lengths, 6)

    def padded(params, x, lengths, at):
        states = nn.RNN(cell).apply({"params": {"cell": params["params"]}}, x)
        return (states * (np.arange(6) == lengths[:, None] - 1)[..., None]).sum(1)

    def measured(read):
        def loss(params, *rest):
            return (jax.vmap(read, (None, 0, 0, 0))(params, *rest) * aim).sum()

        return functools.partial(jax.jit(jax.value_and_grad(loss, (0, 1))), params, x)

    return measured(packed), measured(padded)


@given(
    arrays(int, (2, 5), elements=st.integers(0, 6), fill=st.nothing()), st.sampled_from([19, 30])
)
def test_the_lstm_in_lanes_is_the_padded_one(lengths, room):
    lengths = lengths * (lengths.cumsum(1) <= room)
    at = np.array([places(room, np.arange(6) < row[:, None]) for row in lengths])
    ours, plain = (jax.tree.leaves(form(lengths, at)) for form in both_lstms())
    for found, wanted in zip(ours, plain, strict=True):
        np.testing.assert_allclose(found, wanted, atol=2e-5)


def test_the_prior_is_a_softmax_times_the_support():
    scores = np.array([1.0, 2, 7, 9, 9, -3, 50, 0])
    segments, is_item = np.array([0, 0, 0, 1, 1, 1, 1, 3]), np.arange(8) < 6
    rest = segments, is_item, np.array([0.0, 20, 0]), jax.numpy.array([False, True, False])
    chances = sigmoid(np.asarray(jax.jit(item_logits)(scores, *rest)))
    np.testing.assert_allclose(chances[:3], jax.nn.softmax(scores[:3]) / 2, rtol=1e-4)
    assert chances[3:6].round(1).tolist() == [1, 1, 0]
    assert np.isfinite(jax.jit(jax.grad(lambda s: item_logits(s, *rest).sum()))(scores)).all()


def test_contrastive_loss():
    pictures, texts = (torch.nn.functional.normalize(torch.randn(5, 8)) for _ in range(2))
    logits, pairs = pictures[:4] @ texts[:4].T / 0.1, torch.arange(4)
    sides = [torch.nn.functional.cross_entropy(side, pairs) for side in (logits, logits.T)]
    loss = jax.jit(lambda names: contrastive_loss(pictures.numpy(), texts.numpy(), names, 0.1, 0.3))
    total, weight = loss(np.array([5, 6, 7, 8, -1]))
    assert float(total / weight) == pytest.approx(float(0.3 * sides[0] + 0.7 * sides[1]), abs=1e-4)
    assert loss(np.array([5, 5, -1, -1, -1])) == (0, 2)


def test_weighted_figures():
    right = np.array([1, 1, 1, 0, 0, 0, 0, 0, 0, 0], bool)
    decided = np.array([1, 1, 0, 1, 1, 0, 0, 0, 0, 0], bool)
    counts = slots.count(decided, right)
    assert counts.tolist() == [2, 2, 1, 5]
    assert slots.weighted(counts) == pytest.approx(
        {
            "weighted_precision": 0.3 * 2 / 4 + 0.7 * 5 / 6,
            "weighted_recall": 0.7,
            "weighted_f1": 0.3 * 4 / 7 + 0.7 * 10 / 13,
            "accuracy": 0.7,
        }
    )


def test_intervals_widen_when_examples_come_in_groups():
    rows = np.column_stack([np.arange(400) < 200, np.ones(400)])

    def width(groups):
        low, high = slots.interval(lambda sums: sums[:, 0] / sums[:, 1], rows, groups)
        return high - low

    assert width(range(400)) == pytest.approx(2 * 1.96 * 0.5 / 20, rel=0.1)
    assert width(np.arange(400) // 4) == pytest.approx(2 * 1.96 * 0.5 / 10, rel=0.1)


def test_calibration_undoes_overconfidence():
    logits = RNG.normal(0, 2, 20_000)
    labels = RNG.random(20_000) < sigmoid(logits)
    scale = fit_scale(3 * logits, labels)
    assert scale == pytest.approx(1 / 3, rel=0.08)
    assert slots.calibration_error(sigmoid(3 * logits), labels) > 0.1
    assert slots.calibration_error(sigmoid(3 * scale * logits), labels) < 0.02
