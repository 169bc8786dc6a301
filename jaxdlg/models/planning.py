"""Which facts a reply should state, and how far the reply has got with them."""

from typing import TypeAlias

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from jaxdlg.models.joined_inputs import Clauses
from jaxdlg.models.layers import Dense, Dropout, DType, masked_softmax, same_segment
from jaxdlg.models.states import Plan

Trail: TypeAlias = Float[Array, "places 2 facts"]
"""The values copied so far, and the last of them, each marked at its first fact."""

_TIES = 3  # Facts are tied by their value, their candidate and their cell.


def trails(
    copies: Int[Array, " places"], earlier: Bool[Array, "places places"], facts: int
) -> Trail:
    """The trail at each place of whole replies. `copies` is negative for a word."""
    marks = jax.nn.one_hot(copies, facts)
    # A reply's first place is never a copy, so it stands in where there has been none.
    last = jnp.where(earlier, 1 + jnp.arange(len(copies)) * (copies >= 0), 0).argmax(-1)
    return jnp.stack([jnp.minimum(earlier @ marks, 1), marks[last]], axis=1)


def extended(trail: Trail, copies: Int[Array, " places"]) -> Trail:
    """The trail one place later."""
    marks = jax.nn.one_hot(copies, trail.shape[-1])
    last = jnp.where(copies[:, None] >= 0, marks, trail[:, 1])
    return jnp.stack([jnp.maximum(trail[:, 0], marks), last], axis=1)


def pending(
    plan: Plan, trail: Trail, allowed: Bool[Array, "places facts"]
) -> Float[Array, "places width"]:
    """The notes of the planned facts whose values have not been copied yet."""
    return (allowed * nn.sigmoid(plan.logits) * (1 - trail[:, 0] @ plan.same_value)) @ plan.notes


class Planner(nn.Module):
    """Plans the facts, and steers each copy by those before it: to the same row, say."""

    width: int
    dropout: float
    dtype: DType

    def setup(self) -> None:
        width, dtype = self.width, self.dtype
        self.asked, self.hidden = Dense(2 * width, dtype), Dense(width, dtype)
        self.head, self.note = Dense(1), Dense(width, dtype)
        self.gates = Dense(2 * _TIES, kernel_init=nn.initializers.zeros)
        self.drop = Dropout(self.dropout)

    def plan(
        self,
        clauses: Clauses,
        keys: Float[Array, "facts width"],
        query: Float[Array, "facts width"],
        prior: Float[Array, " facts"],
        groups: Float[Array, "facts facts"],
    ) -> Plan:
        """`prior` is the log-probability that a fact's candidate is in play."""
        shift, gain = jnp.split(self.asked(query), 2, -1)
        hidden = nn.relu(self.hidden(keys * (1 + gain) + shift))
        logits = self.head(self.drop(hidden))[:, 0] + prior
        sources = masked_softmax(jax.lax.stop_gradient(nn.log_sigmoid(logits)), groups.T > 0)
        parts = jnp.stack([same_segment(clauses.head), same_segment(clauses.cell)])
        return Plan(logits, self.note(keys), sources, groups.T, parts.astype(jnp.float32))

    def focus(
        self, plan: Plan, trail: Trail, states: Float[Array, "places width"]
    ) -> Float[Array, "places facts"]:
        """What is added to each fact's score."""
        gates = self.gates(states).reshape(len(states), _TIES, 2)
        by_value, *by_part = jnp.einsum("ptk,pkf->tpf", gates, trail)
        tied = jnp.einsum("tpf,tfg->pg", jnp.stack(by_part) @ plan.sources, plan.same_part)
        return nn.log_sigmoid(plan.logits) + by_value @ plan.same_value + tied
