"""The PyTorch UniTranSeR against Flax's."""

import functools

import jax
import numpy as np
import pytest
import torch

from benchmarks.parity.common import largest_gap
from jaxdlg.models import decoding
from jaxdlg.models.inputs import EOS, PAD
from jaxdlg.models.layers import layer_norm
from jaxdlg.models.search import Search
from jaxdlg.torch import convert
from jaxdlg.torch.decoding import decode
from jaxdlg.torch.layers import TransformerLayer
from jaxdlg.torch.losses import total_loss
from jaxdlg.torch.tensors import lay_out, stack
from jaxdlg.torch.unitranser.model import Responder
from jaxdlg.training.workdir import unnest
from tests.unitranser import tiny


def twins(trial, *off):
    """The trial without some parts, random weights for it, and the network that has those."""
    if off:
        trial = tiny.Trial(tiny.config(trial.config.data.dir, **dict.fromkeys(off, False)))
    shapes = jax.eval_shape(trial.task.init, jax.random.key(0), trial.pack)
    rng = np.random.default_rng(0)

    def draw(path, leaf):  # Biases and norms too, or mixing them up would go unseen.
        spread = min(0.3, leaf.shape[0] ** -0.5)
        return np.float32(rng.normal(path[-1].key == "scale", spread, leaf.shape))

    params = jax.tree.map_with_path(draw, shapes)
    params["patch_head"]["kernel"] *= 0.03  # Its 2,048 errors would drown the other losses.
    network = Responder(trial.config.to_dict(), trial.task.assets).network
    convert.from_flax(network, unnest(params))
    if off:
        trial.params = params
    return trial, params, network


def gradients(network, batch, **options):
    network.zero_grad()
    losses = network(*batch, **options)
    total_loss(losses, dict.fromkeys(losses, 1)).backward()
    return losses, convert.to_flax(network, gradients=True)


@pytest.mark.parametrize(
    "off", [(), ("uts_transformer", "itm", "reasoning"), ("htr_transformer", "wpa")]
)
def test_losses_and_gradients_are_flaxs_packed_or_padded(trial, off):
    trial, params, network = twins(trial, *off)
    gradient, arguments = trial.gradient.func, (params, tiny.stack([trial.pack]))
    if off:  # It runs once, and compiles faster unoptimised.
        gradient = gradient.lower(*arguments).compile({"xla_backend_optimization_level": 0})
    (_, losses), expected = gradient(*arguments)
    assert all(weight > 0 for _, weight in losses.values())
    padded = lay_out(trial.task.train, trial.ids, 1, trial.draw, "cpu")
    for batch, all_places in ((stack([trial.pack]), False), (padded, False), (padded, True)):
        found, slopes = gradients(network, batch, all_places=all_places)
        assert {k: int(v[1]) for k, v in found.items()} == {k: v[1] for k, v in losses.items()}
        means = [{k: total / n for k, (total, n) in one.items()} for one in (found, losses)]
        assert largest_gap(*means) < 1e-4
        assert largest_gap(slopes, unnest(expected)) < 1e-4


@pytest.mark.parametrize(
    "switch", ["uts_transformer", "htr_transformer", "itm", "wpa", "reasoning"]
)
def test_each_ablation_alone_maps_and_generates_alike_without_the_cache(trial, switch):
    trial, params, network = twins(trial, switch)
    assert largest_gap(convert.to_flax(network), unnest(params)) == 0
    condition = network.understand(stack([trial.pack])[0]).condition[0]
    write = functools.partial(network.generate, condition, torch.arange(len(condition)))
    for search in (Search(length=6), Search("beam", 6)):
        assert write(search).equal(write(search, cached=False))


def test_an_empty_pack_in_bfloat16_weighs_nothing(trial):
    """Pitfalls 8 and 9."""
    *_, network = twins(trial)
    train, ids = trial.task.train, trial.ids
    empty = train.pack(np.full(len(ids), -1), tiny.capacity(train, ids, 3), trial.draw)
    exact, _ = gradients(network, stack([trial.pack]))
    with torch.autocast("cpu", torch.bfloat16):
        losses = network(*stack([trial.pack, empty]))
    total_loss(losses, dict.fromkeys(losses, 1)).backward()
    assert all(weights.grad.isfinite().all() for weights in network.parameters())
    for name, (total, weight) in exact.items():
        assert losses[name][0].item() == pytest.approx(total.item(), rel=0.05)
        assert losses[name][1] == weight


def test_layer_norms_agree_where_epsilon_dominates():
    """Pitfall 12."""
    x = np.float32(np.random.default_rng(0).normal(0, 1e-3, (4, 16)))
    expected, _ = layer_norm().init_with_output(jax.random.key(0), x)
    assert largest_gap(TransformerLayer(16, 2).feed_norm(torch.tensor(x)), expected) < 1e-5


@pytest.mark.parametrize("method", ["greedy", "beam"])
@pytest.mark.parametrize("shrink", [False, True])
def test_decoding_is_flaxs_also_when_finished_replies_leave(method, shrink):
    table = np.float32(np.random.default_rng(0).normal(0, 2, (12, 8, 14, 14)))
    search, ids = Search(method, 8, 3), np.array([*range(11), -1])
    rows = np.arange(12).repeat(search.width)

    def in_flax(cache, fed):
        return jax.numpy.asarray(table)[fed.reply, fed.clock.place, fed.tokens], cache

    def in_torch(rows, tokens, place):
        return torch.tensor(table)[rows, place, tokens], rows

    expected = decoding.decode(in_flax, lambda _: (), ids, search)
    found = decode(in_torch, torch.tensor(rows), torch.tensor(ids), search, shrink)
    assert found.tolist() == expected.tolist()
    assert len(set((found != PAD).sum(-1).tolist())) > 3


def test_samples_follow_the_logits_and_depend_on_seed_and_id_alone():
    logits = torch.tensor([*[9.0] * EOS, 0.0, np.log(3)])

    def sample(ids, seed=0):
        search = Search("sample", 4, seed=seed, samples=500)
        return decode(lambda c, t, p: (logits.repeat(len(t), 1), c), [], torch.tensor(ids), search)

    both = sample([3, 4])
    assert both[:, 0].min() == EOS
    assert (both[:, 0] == EOS).float().mean() == pytest.approx(0.25, abs=0.05)
    assert both[500:].equal(sample([4])) and not both[500:].equal(sample([4], seed=1))


def test_the_losses_compile_into_one_graph(trial):
    network, batch = twins(trial)[2], stack([trial.pack])
    compiled = torch.compile(network, backend="eager", fullgraph=True)
    assert largest_gap(compiled(*batch, True), network(*batch)) < 1e-3


def test_no_tensor_stays_behind_on_the_cpu(trial):
    losses = twins(trial)[2].to("meta")(*stack([trial.pack], "meta"), all_places=True)
    assert {part.device.type for loss in losses.values() for part in loss} == {"meta"}
