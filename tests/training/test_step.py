import flax.linen as nn
import jax
import numpy as np
import optax
import pytest

from jaxdlg.models.layers import TransformerLayer
from jaxdlg.training import mesh as meshes
from jaxdlg.training import remat
from jaxdlg.training.batches import Batches
from jaxdlg.training.runner import MeshRunner
from jaxdlg.training.step import Step, first_state, learning_rate
from tests.training import toy


def set_up(**train):
    config = toy.get_config()
    config.train.update(train)
    task, mesh = toy.build(config, None), meshes.make_mesh()
    batches = Batches(task.train, config, mesh)
    return config, task, mesh, batches, task.init(jax.random.key(0), None)


@pytest.mark.parametrize("train", [{}, {"accumulate": 3}])
def test_steps_equal_optax_adamw_on_a_loop_over_packs(train):
    config, task, mesh, batches, params = set_up(batch_size=5, clip_norm=0.5, **train)
    step, state = Step(task, config, mesh), first_state(params, config, mesh)
    optimiser = optax.chain(
        optax.clip_by_global_norm(0.5),
        optax.adamw(1.0, weight_decay=0.01, mask=jax.tree.map(lambda p: p.ndim > 1, params)),
    )

    def total(params, packs, number):
        key = jax.random.fold_in(jax.random.key(0), number)
        found = [task.losses(params, p, jax.random.fold_in(key, i)) for i, p in enumerate(packs)]
        return sum(
            factor * sum(f[name][0] for f in found) / sum(f[name][1] for f in found)
            for name, factor in task.loss_weights.items()
        )

    @jax.jit
    def plain_step(params, moments, packs, number, rate):
        loss, gradients = jax.value_and_grad(total)(params, packs, number)
        updates, moments = optimiser.update(gradients, moments, params)
        updates["head"] = optax.tree.scale(0.5, updates["head"])
        return optax.apply_updates(params, optax.tree.scale(rate, updates)), moments, loss

    moments = optimiser.init(params)
    for number in (1, 2, 3):
        capacity, draw = batches.plan.capacity, batches.draw(number)
        packs = [task.train.pack(ids, capacity, draw) for ids in batches.ids(number)]
        rate = learning_rate(config.train, number)
        params, moments, loss = plain_step(params, moments, packs, number, rate)
        state, figures = step(state, batches(number), number)
        np.testing.assert_allclose(figures.loss, loss, rtol=1e-5)
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-4), state["params"], params)


def test_remat_keeps_less_and_changes_no_gradient():
    model = nn.Sequential([lambda x: (x, None), TransformerLayer(16, 2, dropout=0.3)])
    x, key = np.random.default_rng(0).normal(size=(12, 16)), jax.random.key(0)
    params = jax.jit(model.init)(key, x)

    def measure():
        def backward(params):
            return jax.vjp(lambda p: model.apply(p, x, rngs={"dropout": key}).var(), params)[1]

        kept = sum(leaf.size for leaf in jax.tree.leaves(jax.eval_shape(backward, params)))
        return kept - optax.tree.size(params), jax.jit(lambda p: backward(p)(1.0))(params)

    kept, gradients = measure()
    with remat.by_layer():
        fewer, again = measure()
    assert fewer < kept / 4
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-6), again, gradients)


def test_the_learning_rate_warms_up_and_decays():
    train = set_up(steps=110, warmup_steps=10, learning_rate=2.0)[0].train
    rates = [learning_rate(train, step) for step in (1, 10, 11, 61, 110)]
    assert rates[:4] == pytest.approx([0.2, 2, 2, 1]) and 0 < rates[4] < 1e-3
    train.schedule = "constant"
    assert learning_rate(train, 110) == 2


def test_a_step_asked_for_directly_is_the_one_reached_by_iterating(reference):
    """Pitfall 2. The reference run is another process."""
    lines = reference.with_suffix(".trace.0").read_text().splitlines()
    packs = [[int(x) for x in line.split()[2:]] for line in lines if line.startswith("pack 17 ")]
    assert set_up()[3].ids(17).tolist() == packs


@pytest.mark.parametrize(("batch_size", "pack_size"), [(1, 1), (4, 4), (6, 2), (64, 8)])
def test_prediction_covers_each_example_once_in_order(batch_size, pack_size):
    """Pitfall 7."""
    config, task, _, _, params = set_up(batch_size=batch_size, pack_size=pack_size)
    rows = task.data["test"]
    found = MeshRunner(config).predict(task.predict, params, rows)
    assert found["ids"].tolist() == list(range(13))
    predict = jax.jit(task.predict)
    alone = [predict(params, rows.pack([i], {"tokens": 12}, None))["logs"][0] for i in range(13)]
    np.testing.assert_allclose(found["logs"], alone, atol=1e-5)


def test_prediction_of_no_examples_has_no_rows():
    config, task, _, _, params = set_up()
    found = MeshRunner(config).predict(task.predict, params, toy.Rows(0, 0, config.toy))
    assert found["logs"].shape == (0, toy.CLASSES)


@pytest.mark.parametrize(("keys", "k"), [(37, 5), (3, 5), (0, 2)])
def test_top_k_is_exact_and_breaks_ties_by_row(keys, k, monkeypatch):
    monkeypatch.setattr("jaxdlg.training.search._QUERIES", 4)
    monkeypatch.setattr("jaxdlg.training.search._BLOCK", {"cpu": 4})
    rng = np.random.default_rng(0)
    queries, table = rng.integers(-2, 3, (9, 4)), rng.integers(-2, 3, (keys, 4))
    scores, rows = MeshRunner(toy.get_config()).top_k(queries, table, k)
    wanted = np.argsort(-(queries @ table.T), kind="stable")[:, :k]
    assert np.array_equal(rows, wanted)
    assert np.array_equal(scores, np.take_along_axis(queries @ table.T, wanted, 1))
