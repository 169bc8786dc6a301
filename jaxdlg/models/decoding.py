"""Greedy, beam and sampled decoding, in one loop that stays on the device."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Int

from jaxdlg.errors import InputError
from jaxdlg.models.inputs import CLS, EOS, PAD
from jaxdlg.models.layers import MASKED

Step = Callable[[Any, Array, Array], tuple[Array, Any]]
"""(cache, last tokens, place) -> (logits, cache), with a leading row for each hypothesis."""


@dataclass(frozen=True)
class Search:
    """How to choose words."""

    method: str = "greedy"
    length: int = 48
    beams: int = 4
    temperature: float = 1.0
    seed: int = 0

    def __post_init__(self) -> None:
        if self.method not in ("greedy", "beam", "sample"):
            raise InputError(f"eval.method is {self.method!r}; use greedy, beam or sample")
        if self.beams < 1 or self.temperature <= 0:
            raise InputError("eval.beams and eval.temperature must be positive")

    @property
    def width(self) -> int:
        """Hypotheses kept for each reply; those of one reply are adjacent rows."""
        return self.beams if self.method == "beam" else 1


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

    A sampled reply depends on the seed and its id, not on its neighbours. Beams are compared at
    the end by log-probability per token.
    """
    count, width = len(ids), search.width
    keys = jax.vmap(jax.random.fold_in, (None, 0))(jax.random.key(search.seed), ids)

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
            now = jax.vmap(jax.random.fold_in, (0, None))(keys, place)
            chosen = jax.vmap(jax.random.categorical)(now, logits / search.temperature)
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
    per_token = end.scores / jnp.maximum((end.tokens != PAD).sum(-1), 1)
    return end.tokens[per_token.reshape(count, width).argmax(-1) + width * jnp.arange(count)]
