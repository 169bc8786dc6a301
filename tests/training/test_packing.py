import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxdlg.training import packing


def made_up(count, seed=0):
    rng = np.random.default_rng(seed)
    return {
        "words": rng.lognormal(3, 0.5, count).astype(int).clip(1, 90),
        "pictures": (rng.random(count) < 0.4) * rng.integers(1, 6, count),
        "unused": np.zeros(count, int),
    }


def assert_sound(plan, costs, count, batch_size, pack_size, epochs):
    for number in range(epochs):
        epoch = plan.epoch(number)
        assert np.array_equal(np.sort(epoch[epoch >= 0]), np.arange(count))
        sizes = (epoch >= 0).sum((1, 2))
        assert len(epoch) == -(-count // batch_size)
        assert sizes.max() <= batch_size and sizes.min() >= 1 and epoch.shape[2] <= pack_size
        if count % batch_size == 0:
            assert (sizes == batch_size).all()
        for name, cost in costs.items():
            assert plan.capacity[name] >= max(1, np.append(cost, 0)[epoch].sum(2).max())


@given(st.integers(1, 200), st.integers(1, 70), st.integers(1, 12), st.booleans())
def test_each_example_comes_once_an_epoch_and_fits(count, batch_size, pack_size, has_costs):
    costs = made_up(count) if has_costs else {}
    plan = packing.make_plan(costs, count, batch_size, pack_size)
    assert_sound(plan, costs, count, batch_size, pack_size, epochs=5)


@pytest.mark.parametrize(("count", "batch_size"), [(5_000, 64), (150_001, 61)])
def test_packs_are_nearly_full(count, batch_size):
    costs = made_up(count)
    plan = packing.make_plan(costs, count, batch_size, 8)
    assert_sound(plan, costs, count, batch_size, 8, epochs=2)
    for name in ("words", "pictures"):  # Random packs need about twice and thrice the mean.
        assert plan.capacity[name] <= 1.2 * 8 * costs[name].mean()


def test_the_seed_and_the_epoch_decide_the_order():
    first, again, other = (packing.make_plan(made_up(300), 300, 16, 4, s) for s in (0, 0, 1))
    assert np.array_equal(first.epoch(7), again.epoch(7))
    assert not np.array_equal(first.epoch(0), other.epoch(0))
    batches = [{frozenset(b.ravel()) for b in first.epoch(number)} for number in (0, 4)]
    assert not batches[0] & batches[1]  # The packs of epoch 0 return, but in other batches.
