"""What keeps the PyTorch baselines' work equal to ours."""

import numpy as np
import pytest

torch = pytest.importorskip("torch")

from benchmarks.unitranser import baselines  # noqa: E402
from jaxdlg.models.inputs import EOS, PAD  # noqa: E402
from jaxdlg.models.search import Search  # noqa: E402
from jaxdlg.torch.decoding import decode  # noqa: E402


@pytest.mark.parametrize("shrink", [False, True])
def test_replies_end_at_their_limits(shrink):
    def step(state, tokens, place):
        return torch.eye(EOS + 2)[[EOS] * len(tokens)], state

    limits = torch.tensor([1, 5, 2, 3])
    tokens = decode(baselines._ending(step), ((), limits), limits * 0, Search(length=6), shrink)
    assert (tokens != PAD).sum(-1).tolist() == limits.tolist()


def test_buckets_hold_each_example_once_and_spare_padding():
    rng = np.random.default_rng(0)
    costs = {"round0.words": rng.integers(1, 40, 256), "reply": rng.integers(1, 40, 256)}
    buckets = baselines._buckets(costs, np.arange(256), 8)
    assert sorted(np.concatenate(buckets)) == list(range(256))
    for cost in costs.values():
        assert sum(cost[ids].max() * len(ids) for ids in buckets) < 1.3 * cost.sum()
