import dataclasses

import jax
import numpy as np
import pytest
from flax.traverse_util import flatten_dict

from jaxdlg.models import inputs
from jaxdlg.models.search import Search
from jaxdlg.record import Route
from tests.unitranser import tiny


def test_every_parameter_gets_a_gradient(trial):
    gradients = flatten_dict(trial.packed[1], sep="/")
    assert [name for name, gradient in gradients.items() if not np.any(gradient)] == []


def test_packed_equals_unpacked(trial):
    train = trial.task.train
    longest = {axis: max(int(cost[trial.ids].max()), 1) for axis, cost in train.costs.items()}
    alone = [train.pack(np.array([index]), longest, trial.draw) for index in [*trial.ids, -1]]
    padded = trial.gradient(tiny.stack(alone))
    for ours, theirs in zip(*map(jax.tree.leaves, (trial.packed, padded)), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=2e-5)


def test_bfloat16_is_close_and_an_empty_pack_weighs_nothing(trial):
    narrow = tiny.Trial(trial.config, "bfloat16")
    narrow.params = trial.params
    train = trial.task.train
    empty = train.pack(np.full(len(trial.ids), -1), tiny.capacity(train, trial.ids, 3), trial.draw)
    (total, losses), gradients = narrow.gradient(tiny.stack([trial.pack, empty]))
    (exact, exact_losses), exact_gradients = trial.packed
    assert float(total) == pytest.approx(float(exact), rel=1e-2)
    assert [loss[1] for loss in losses.values()] == [loss[1] for loss in exact_losses.values()]
    ours, theirs = (
        np.concatenate([np.ravel(leaf) for leaf in jax.tree.leaves(tree)])
        for tree in (gradients, exact_gradients)
    )
    assert 0 < np.linalg.norm(ours - theirs) < 0.1 * np.linalg.norm(theirs)


@pytest.mark.parametrize(
    ("switch", "lost_losses", "lost_part"),
    [
        ("uts_transformer", [], "encoder/unified_0/query"),
        ("htr_transformer", [], "decoder/layers_0"),
        ("itm", ["itm"], "match_head"),
        ("wpa", ["wpa"], "fusion"),
        ("reasoning", ["intention"], "reader"),
    ],
)
def test_an_ablation_removes_its_part(trial, switch, lost_losses, lost_part):
    model = dataclasses.replace(trial.task.model, **{switch: False})
    losses, variables = jax.eval_shape(model.init_with_output, jax.random.key(0), *trial.pack)
    assert set(trial.task.loss_weights) - set(losses) == set(lost_losses)
    assert any(name.startswith(lost_part) for name in flatten_dict(trial.params, sep="/"))
    assert not any(
        name.startswith(lost_part) for name in flatten_dict(variables["params"], sep="/")
    )


def test_the_route_decides_the_decoders_input(trial):
    def conditions(model, context):
        routes = [np.full(len(trial.ids), route) for route in Route]
        found = [model.understand(context, route) for route in routes]
        return found[0].rounds[-1].cls, [understood.condition for understood in found]

    cls, (general, aware, multimodal) = trial.apply(trial.pack[0], method=conditions)
    np.testing.assert_array_equal(general, cls)
    assert not np.allclose(aware, general)
    assert not np.allclose(multimodal, aware)


def test_the_earlier_round_reaches_the_last_through_cls(trial):
    context = trial.pack[0]
    early = context.rounds[0]
    changed = early._replace(words=np.where(early.word_owner == 1, inputs.UNK, early.words))

    def both(model, *contexts):
        return [model.understand(one).rounds[-1].cls for one in contexts]

    other = context._replace(rounds=(changed, context.rounds[1]))
    before, after = trial.apply(context, other, method=both)
    assert np.flatnonzero(np.abs(before - after).max(-1) > 1e-6).tolist() == [1]


@pytest.mark.parametrize("transformer", [True, False])
def test_cached_decoding_equals_uncached(trial, corpus_folder, transformer):
    if not transformer:
        trial = tiny.Trial(tiny.config(corpus_folder, htr_transformer=False, uts_transformer=False))
    condition = np.random.default_rng(0).normal(size=(3, 16)).astype(np.float32)
    length = 8

    def both(model, condition):
        # With two lanes, the third reply follows the first, and its cache wraps around.
        search, limits = Search(length=length, rows=2), np.array([3, length, length])
        tokens = model.generate(condition, np.arange(3), search, limits)
        position, owner = np.tile(np.arange(length), 3), np.arange(3).repeat(length)
        replies = inputs.Replies(tokens.ravel(), position, owner, None)
        return tokens, model.decoder(replies, condition, True)

    tokens, logits = trial.apply(condition, method=both)
    uncached = (logits[:, inputs.EOS :].argmax(-1) + inputs.EOS).reshape(3, length)
    assert (tokens > inputs.EOS).sum(-1).tolist() == [3, length, length]
    np.testing.assert_array_equal(tokens[tokens != inputs.PAD], uncached[tokens != inputs.PAD])
