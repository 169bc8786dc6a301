"""Losses that several models use. Each returns (sum, weight)."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Bool, Float, Int


@jax.custom_vjp
def surprise(
    parts: Sequence[Float[Array, "*places _"]], labels: Int[Array, " *places"]
) -> Float[Array, " *places"]:
    """Each label's negative log-likelihood. The logits are `parts`, side by side.

    It has a gradient of its own: that of picking the label would be a scatter into all logits.
    """
    return _surprise_and_rest(parts, labels)[0]


def _with_own_labels(parts: Sequence[Array], labels: Array) -> Iterator[tuple[Array, Array]]:
    starts = itertools.accumulate((part.shape[-1] for part in parts), initial=0)
    return ((part, labels[..., None] - start) for part, start in zip(parts, starts, strict=False))


def _surprise_and_rest(parts: Sequence[Array], labels: Array) -> tuple[Array, Any]:
    totals = jnp.stack([jax.nn.logsumexp(part, axis=-1, keepdims=True) for part in parts])
    total, right = jax.nn.logsumexp(totals, axis=0), jnp.zeros(())
    for part, own in _with_own_labels(parts, labels):
        right = jnp.where(own >= 0, jnp.take_along_axis(part, own, axis=-1, mode="clip"), right)
    return (total - right)[..., 0], (parts, total, labels)


def _surprise_gradient(kept: Any, gradient: Array) -> tuple[list[Array], None]:
    parts, total, labels = kept
    return [
        (jnp.exp(part - total) - (jnp.arange(part.shape[-1]) == own)) * gradient[..., None]
        for part, own in _with_own_labels(parts, labels)
    ], None


surprise.defvjp(_surprise_and_rest, _surprise_gradient)


def summed(
    losses: Float[Array, " *places"], counted: Bool[Array, " *places"]
) -> tuple[Float[Array, ""], Float[Array, ""]]:
    """The sum of the losses that count, and how many those are."""
    return losses.sum(where=counted), counted.sum(dtype=jnp.float32)


def cross_entropy(
    logits: Float[Array, "*places classes"],
    labels: Int[Array, " *places"],
    counted: Bool[Array, " *places"],
) -> tuple[Float[Array, ""], Float[Array, ""]]:
    """Negative log-likelihood: UniTranSeR's Eq. 8, and its image loss."""
    return summed(surprise([logits], labels), counted)


def binary_cross_entropy(
    logits: Float[Array, " *places"],
    labels: Bool[Array, " *places"],
    counted: Bool[Array, " *places"],
) -> tuple[Float[Array, ""], Float[Array, ""]]:
    """Yes-or-no decisions: UniTranSeR's Eq. 6."""
    return summed(optax.sigmoid_binary_cross_entropy(logits, labels.astype(jnp.float32)), counted)
