"""Losses that several models use. Each returns (sum, weight)."""

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Bool, Float, Int


def cross_entropy(
    logits: Float[Array, "*places classes"],
    labels: Int[Array, " *places"],
    counted: Bool[Array, " *places"],
) -> tuple[Float[Array, ""], Float[Array, ""]]:
    """Negative log-likelihood: UniTranSeR's Eqs. 1, 3 and 8, and its image loss."""
    # A comparison rather than a gather, whose gradient would be a scatter into all the logits.
    right = jnp.sum(logits, -1, where=jnp.arange(logits.shape[-1]) == labels[..., None])
    losses = jax.nn.logsumexp(logits, axis=-1) - right
    return losses.sum(where=counted), counted.sum(dtype=jnp.float32)


def binary_cross_entropy(
    logits: Float[Array, " *places"],
    labels: Bool[Array, " *places"],
    counted: Bool[Array, " *places"],
) -> tuple[Float[Array, ""], Float[Array, ""]]:
    """Yes-or-no decisions: UniTranSeR's Eq. 6."""
    losses = optax.sigmoid_binary_cross_entropy(logits, labels.astype(jnp.float32))
    return losses.sum(where=counted), counted.sum(dtype=jnp.float32)
