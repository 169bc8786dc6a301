"""Greedy, beam and sampled decoding, in one loop that stays on the device.

The loop has a fixed number of lanes. When a lane's reply ends, the next reply takes the lane, so
that little work goes to waiting for the longest.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from jaxdlg.models.inputs import CLS, EOS, PAD
from jaxdlg.models.layers import MASKED, Clock, best_index
from jaxdlg.models.search import Search

_BLOCK = 64


class Fed(NamedTuple):
    """A step's input, with a row for each hypothesis. At place 0 a row's cache is stale."""

    tokens: Int[Array, " rows"]
    reply: Int[Array, " rows"]  # Which of the replies each row is writing.
    clock: Clock


Step = Callable[[Any, Fed], tuple[Array | list[Array], Any]]
"""From a cache to the rows' logits, whole or in parts side by side, and the next cache."""


@jax.custom_batching.custom_vmap
def _all(flags: Bool[Array, "..."]) -> Bool[Array, ""]:
    return flags.all()


@_all.def_vmap
def _all_packs(size: int, batched: Any, flags: Array) -> tuple[Array, bool]:
    # With a condition for each pack, the loop would copy the whole cache at every step.
    return _all(flags), False


class _Lanes(NamedTuple):
    """The hypotheses under way."""

    place: Int[Array, " lanes"]
    tokens: Int[Array, "lanes width length"]
    scores: Float[Array, "lanes width"]
    done: Bool[Array, "lanes width"]


def _fresh(count: int, search: Search) -> _Lanes:
    shape = count, search.width
    return _Lanes(
        jnp.zeros(count, jnp.int32),
        jnp.full((*shape, search.length), PAD, jnp.int32),
        jnp.full(shape, MASKED).at[:, 0].set(0),
        jnp.zeros(shape, bool),
    )


def _best_beams(lanes: _Lanes, cache: Any, logits: Array) -> tuple[_Lanes, Any, Array]:
    count, width, size = logits.shape
    ended = jnp.where(jnp.arange(size) == PAD, 0, MASKED)
    gains = jnp.where(lanes.done[..., None], ended, jax.nn.log_softmax(logits))
    scores, best = jax.lax.top_k((lanes.scores[..., None] + gains).reshape(count, -1), width)
    parents, chosen = jnp.divmod(best, size)
    kept = jnp.arange(count)[:, None], parents
    cache = jax.tree.map(lambda x: x[(kept[0] * width + parents).ravel()], cache)
    return _Lanes(lanes.place, lanes.tokens[kept], scores, lanes.done[kept]), cache, chosen


def _drawn(logits: Array, ids: Array, place: Array, search: Search) -> Array:
    """Draws a block of words, then a word in it. `random.categorical` takes a number for each."""

    def uniform(one: Array, place: Array) -> Array:
        key = jax.random.fold_in(jax.random.fold_in(jax.random.key(search.seed), one), place)
        return jax.random.uniform(key, (2, search.width, 1))

    def draw(weights: Array, share: Array) -> Array:
        sums = weights.cumsum(-1)
        return (sums > share * sums[..., -1:]).argmax(-1)

    shares = jax.vmap(uniform, out_axes=1)(ids, place)
    weights = jnp.exp((logits - logits.max(-1, keepdims=True)) / search.temperature)
    weights = jnp.where(weights >= search.cutoff, weights, 0)
    weights = jnp.pad(weights, ((0, 0), (0, 0), (0, -weights.shape[-1] % _BLOCK)))
    blocks = weights.reshape(*weights.shape[:2], -1, _BLOCK)
    block = draw(blocks.sum(-1), shares[0])
    within = jnp.take_along_axis(blocks, block[..., None, None], axis=-2)[..., 0, :]
    return block * _BLOCK + draw(within, shares[1])


def _finished(lanes: _Lanes, search: Search) -> Int[Array, "lanes kept length"]:
    if search.method != "beam":
        return lanes.tokens
    per_token = lanes.scores / jnp.maximum((lanes.tokens != PAD).sum(-1), 1)
    return jnp.take_along_axis(lanes.tokens, per_token.argmax(-1)[:, None, None], axis=1)


def decode(
    step: Step,
    empty_cache: Callable[[int], Any],
    ids: Int[Array, " replies"],
    search: Search,
    limits: Int[Array, " replies"] | None = None,
) -> Int[Array, "replies length"]:
    """Writes a reply for each of `ids`, padded after its [EOS]; none where the id is negative.

    A reply is cut at its limit, by default `search.length`. Sampled replies, `search.samples`
    rows for each id, depend on the seed and the id, not on their neighbours. Beams are compared
    at the end by log-probability per token.
    """
    ids, count, width = jnp.asarray(ids), len(ids), search.width
    most = jnp.full(count, search.length) if limits is None else jnp.minimum(limits, search.length)
    queue, wanted = jnp.argsort(ids < 0, stable=True), (ids >= 0).sum()
    fresh = _fresh(min(count, max(1, search.rows // width)), search)
    size = len(fresh.place)

    def advance(state: tuple[Any, ...]) -> tuple[Any, ...]:
        tick, turns, lanes, cache, written = state
        reply, at = queue[jnp.minimum(turns, count - 1)], lanes.place[:, None, None]
        last = jnp.take_along_axis(lanes.tokens, at - 1, axis=2)
        clock = Clock(lanes.place.repeat(width), tick)
        logits, cache = step(
            cache, Fed(jnp.where(at == 0, CLS, last).ravel(), reply.repeat(width), clock)
        )
        parts = [part.reshape(size, width, -1) for part in jax.tree.leaves(logits)]
        parts[0] = jnp.where(jnp.arange(parts[0].shape[-1]) < EOS, MASKED, parts[0])
        logits = jnp.concatenate(parts, axis=-1)
        if search.method == "beam":
            lanes, cache, chosen = _best_beams(lanes, cache, logits)
        elif search.method == "sample":
            chosen = _drawn(logits, ids[reply], lanes.place, search)
        else:
            chosen = best_index(*parts)
        here = (jnp.arange(search.length) == at) & ~lanes.done[..., None]
        tokens, done = (
            jnp.where(here, chosen[..., None], lanes.tokens),
            lanes.done | (chosen == EOS),
        )
        lanes = _Lanes(lanes.place + 1, tokens, lanes.scores, done)

        ends = done.all(-1) | (lanes.place >= most[reply])
        rows = jnp.where(ends & (turns < wanted), reply, count)
        written = written.at[rows].set(_finished(lanes, search), mode="drop")
        turns = jnp.where(ends, turns.max() + ends.cumsum(), turns)
        lanes = jax.tree.map(lambda new, old: jnp.where(ends, new.T, old.T).T, fresh, lanes)
        return tick + 1, turns, lanes, cache, written

    nothing = _finished(_fresh(count, search), search)
    start = jnp.int32(0), jnp.arange(size), fresh, empty_cache(size * width), nothing
    end = jax.lax.while_loop(lambda state: ~_all(state[1] >= wanted), advance, start)
    return end[-1].reshape(-1, search.length)
