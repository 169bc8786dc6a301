"""Greedy, beam and sampled decoding, in one loop that stays on the device."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Int

from jaxdlg.models.inputs import CLS, EOS, PAD
from jaxdlg.models.layers import MASKED
from jaxdlg.models.search import Search

Step = Callable[[Any, Array, Array], tuple[Array, Any]]
"""(cache, last tokens, place) -> (logits, cache), with a leading row for each hypothesis."""


@jax.custom_batching.custom_vmap
def _all(flags: Bool[Array, "..."]) -> Bool[Array, ""]:
    return flags.all()


@_all.def_vmap
def _all_packs(size: int, batched: Any, flags: Array) -> tuple[Array, bool]:
    # With a condition for each pack, the loop would copy the whole cache at every step.
    return _all(flags), False


class _State(NamedTuple):
    place: Array
    tokens: Array
    scores: Array
    done: Array
    cache: Any


def decode(
    step: Step, cache: Any, ids: Int[Array, " replies"], search: Search
) -> Int[Array, "replies length"]:
    """Writes a reply for each of `ids`, padded after its [EOS]; none where the id is negative.

    Sampled replies, `search.samples` rows for each id, depend on the seed and the id, not on
    their neighbours. Beams are compared at the end by log-probability per token.
    """
    count, width = len(ids), search.width
    keys = jax.vmap(jax.random.fold_in, (None, 0))(jax.random.key(search.seed), ids)
    draws = jax.vmap(lambda key: jax.random.uniform(key, (width, search.length)))(keys)

    def advance(state: _State) -> _State:
        place, tokens, scores, done, cache = state
        logits, cache = step(cache, jnp.where(place == 0, CLS, tokens[:, place - 1]), place)
        vocabulary = jnp.arange(logits.shape[-1])
        logits = jnp.where(vocabulary < EOS, MASKED, logits)
        if search.method == "beam":
            ended = jnp.where(vocabulary == PAD, 0, MASKED)
            totals = scores[:, None] + jnp.where(done[:, None], ended, jax.nn.log_softmax(logits))
            scores, best = jax.lax.top_k(totals.reshape(count, -1), width)
            parents, chosen = jnp.divmod(best, len(vocabulary))
            parents = (parents + width * jnp.arange(count)[:, None]).ravel()
            tokens, done, cache = jax.tree.map(lambda x: x[parents], (tokens, done, cache))
            scores, chosen = scores.ravel(), chosen.ravel()
        elif search.method == "sample":
            # One draw a word, where `jax.random.categorical` takes one for each candidate.
            sums = jax.nn.softmax(logits / search.temperature).cumsum(-1)
            chosen = (sums > draws[..., place].reshape(-1, 1) * sums[:, -1:]).argmax(-1)
        else:
            chosen = logits.argmax(-1)
        tokens = tokens.at[:, place].set(jnp.where(done, PAD, chosen))
        return _State(place + 1, tokens, scores, done | (chosen == EOS), cache)

    start = _State(
        place=jnp.int32(0),
        tokens=jnp.full((count * width, search.length), PAD, jnp.int32),
        scores=jnp.where(jnp.arange(count * width) % width == 0, 0.0, MASKED),
        done=(ids < 0).repeat(width),
        cache=cache,
    )
    end = jax.lax.while_loop(lambda s: (s.place < search.length) & ~_all(s.done), advance, start)
    if search.method != "beam":
        return end.tokens
    per_token = end.scores / jnp.maximum((end.tokens != PAD).sum(-1), 1)
    return end.tokens[per_token.reshape(count, width).argmax(-1) + width * jnp.arange(count)]
