"""Losses that several models use. Each returns (sum, weight)."""

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Bool, Float, Int


@jax.custom_vjp
def _surprise(logits: Float[Array, "*places classes"], labels: Int[Array, " *places"]) -> Array:
    """Has a gradient of its own: that of picking the label would be a scatter into all logits."""
    return _surprise_and_rest(logits, labels)[0]


def _surprise_and_rest(logits: Array, labels: Array) -> tuple[Array, tuple[Array, ...]]:
    total = jax.nn.logsumexp(logits, axis=-1, keepdims=True)
    right = jnp.take_along_axis(logits, labels[..., None], axis=-1, mode="clip")
    return (total - right)[..., 0], (logits, total, labels)


def _surprise_gradient(kept: tuple[Array, ...], gradient: Array) -> tuple[Array, None]:
    logits, total, labels = kept
    is_right = jnp.arange(logits.shape[-1]) == labels[..., None]
    return (jnp.exp(logits - total) - is_right) * gradient[..., None], None


_surprise.defvjp(_surprise_and_rest, _surprise_gradient)


def cross_entropy(
    logits: Float[Array, "*places classes"],
    labels: Int[Array, " *places"],
    counted: Bool[Array, " *places"],
) -> tuple[Float[Array, ""], Float[Array, ""]]:
    """Negative log-likelihood: UniTranSeR's Eqs. 1, 3 and 8, and its image loss."""
    return _surprise(logits, labels).sum(where=counted), counted.sum(dtype=jnp.float32)


def binary_cross_entropy(
    logits: Float[Array, " *places"],
    labels: Bool[Array, " *places"],
    counted: Bool[Array, " *places"],
) -> tuple[Float[Array, ""], Float[Array, ""]]:
    """Yes-or-no decisions: UniTranSeR's Eq. 6."""
    losses = optax.sigmoid_binary_cross_entropy(logits, labels.astype(jnp.float32))
    return losses.sum(where=counted), counted.sum(dtype=jnp.float32)
