"""Key-value reasoning over triples (section 3.2.2)."""

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from jaxdlg.models.layers import Dense, DType, identity, layer_norm, masked_softmax
from jaxdlg.models.states import Memory, Reading


def knowledge_query(
    query: Float[Array, "queries width"],
    memory: Memory,
    allowed: Bool[Array, "queries triples"],
    focus: Float[Array, "#queries triples"] | float = 0.0,
) -> tuple[Float[Array, "queries width"], Float[Array, "queries triples"]]:
    """Eqs. 9 and 10: (V_T, alpha). Scores are divided by the root of the width, then `focus`ed."""
    weights = masked_softmax(query @ memory.keys.T * query.shape[-1] ** -0.5 + focus, allowed)
    return weights @ memory.values, weights


def image_pointer(
    query: Float[Array, "queries width"],
    memory: Memory,
    allowed: Bool[Array, "queries triples"],
    is_picture: Bool[Array, " triples"],
) -> tuple[Float[Array, "queries width"], Float[Array, "queries triples"]]:
    """Eqs. 11 and 12: one more hop, over the triples whose value is a picture: (V_I, beta)."""
    return knowledge_query(query, memory, allowed & is_picture)


def picture_scores(
    query: Float[Array, "queries width"], keys: Float[Array, "queries candidates width"]
) -> Float[Array, "queries candidates"]:
    """Eq. 11's logits for products outside the example's memory."""
    return jnp.einsum("qw,qcw->qc", query, keys) * query.shape[-1] ** -0.5


class MultiHop(nn.Module):
    """Repeats the knowledge query.

    Departure: the next query is the last one plus what it read, not V_T alone, which would
    forget what was asked for whenever the memory does not hold it. The maps on the way start as
    the identity, so a word of the question finds the same word in a key from the first step.
    """

    hops: int
    dtype: DType

    @nn.compact
    def __call__(
        self,
        query: Float[Array, "queries width"],
        memory: Memory,
        allowed: Bool[Array, "queries triples"],
        focus: Float[Array, "#queries triples"] | float = 0.0,
    ) -> Reading:
        width = query.shape[-1]
        total, weights = jnp.zeros_like(query), []
        for hop in range(self.hops):
            asked = Dense(width, self.dtype, kernel_init=identity, name=f"ask_{hop}")(query)
            value, attention = knowledge_query(asked, memory, allowed, focus)
            update = Dense(width, self.dtype, kernel_init=identity, name=f"update_{hop}")(value)
            query = layer_norm(f"norm_{hop}")(query + update)
            total += value
            weights.append(attention)
        return Reading(total, query, jnp.stack(weights, axis=1))
