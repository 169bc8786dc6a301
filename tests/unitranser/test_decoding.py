import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxdlg.errors import InputError
from jaxdlg.models.decoding import decode
from jaxdlg.models.inputs import CLS, EOS, PAD
from jaxdlg.models.search import Search

A, B = EOS + 1, EOS + 2
NEXT = np.full((B + 1, B + 1), 1e-9, np.float32)
# Greedy takes A, after which nothing is likely; B then the end is the better reply.
NEXT[CLS, [A, B]] = 0.6, 0.4
NEXT[A, [EOS, A, B]] = 0.36, 0.34, 0.3
NEXT[B, [EOS, A]] = 0.99, 0.01


def run(ids, **search):
    def step(cache, fed):
        return jnp.log(NEXT)[fed.tokens], cache

    return np.asarray(
        decode(step, lambda _: (), jnp.array(ids), Search(length=3, **search))
    ).tolist()


def test_greedy_stops_at_the_end_and_skips_empty_slots():
    assert run([0, -1]) == [[A, EOS, PAD], [PAD] * 3]


def test_a_wide_beam_finds_the_best_reply():
    def per_token(reply):
        return np.mean([np.log(NEXT[pair]) for pair in itertools.pairwise([CLS, *reply])])

    replies = [(*words, EOS) for n in (1, 2) for words in itertools.product((A, B), repeat=n)]
    best = max(replies, key=per_token)
    assert best != (A, EOS)
    assert run([0, 1], method="beam", beams=8) == [[*best, PAD][:3]] * 2
    assert run([0], method="beam", beams=1) == run([0])


def test_samples_follow_the_model_and_their_own_id():
    many = run(list(range(2000)), method="sample")
    assert np.mean([reply[0] == A for reply in many]) == pytest.approx(0.6, abs=0.04)
    assert run([7, 3], method="sample") == [many[7], many[3]]
    assert run(list(range(20)), method="sample", seed=1) != many[:20]


def test_the_cutoff_leaves_out_unlikely_words():
    def firsts(cutoff):
        return {reply[0] for reply in run(list(range(50)), method="sample", cutoff=cutoff)}

    assert firsts(0.6) == {A, B}
    assert firsts(0.7) == {A}


@pytest.mark.parametrize("method", ["greedy", "beam", "sample"])
def test_the_number_of_lanes_changes_no_reply(method):
    ids = [4, -1, 2, 9, -1, 5, 6, 1]
    search = {"method": method, "beams": 2, "samples": 3}
    assert run(ids, rows=4, **search) == run(ids, **search)


def test_the_cache_follows_its_beam_in_every_pack():
    def step(previous, fed):
        # The end is possible only straight after B B, which only the cache can tell.
        ends = jnp.where((previous == B) & (fed.tokens == B), 50.0, -50.0)
        logits = jnp.zeros((len(previous), B + 1)).at[:, A].set(0.1).at[:, EOS].set(ends)
        return logits, fed.tokens

    search = Search("beam", length=3, beams=4)
    replies = jax.vmap(lambda ids: decode(step, lambda n: jnp.zeros(n, int), ids, search))(
        np.eye(2, 1, 0, int)
    )
    assert replies.tolist() == [[[B, B, EOS]]] * 2


def test_an_unknown_method_is_refused():
    with pytest.raises(InputError, match="greedy, beam or sample"):
        Search("nucleus")
