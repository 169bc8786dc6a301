"""Layers that all models share.

`dtype` is the precision of matrix products' inputs only. Parameters, activations and sums stay
in float32, which is also the only form in which XLA uses a CPU's bfloat16 instructions.
"""

import math
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from jaxdlg.models.products import DType as DType
from jaxdlg.models.products import matmul

MASKED = -1e9  # Finite, so that a row with nothing to attend to stays free of NaN.


class Dense(nn.Module):
    """`nn.Dense` on `matmul`."""

    features: int
    dtype: DType = jnp.float32
    use_bias: bool = True
    kernel_init: Any = nn.initializers.variance_scaling(1.0, "fan_in", "uniform")

    @nn.compact
    def __call__(self, x: Float[Array, "*batch inputs"]) -> Float[Array, "*batch features"]:
        kernel = self.param("kernel", self.kernel_init, (x.shape[-1], self.features))
        y = matmul(x, kernel, self.dtype)
        if self.use_bias:
            y += self.param("bias", nn.initializers.zeros, (self.features,))
        return y


def identity(key: Array, shape: tuple[int, int], dtype: DType = jnp.float32) -> Array:
    """A first kernel that passes its input through, or the sum of inputs laid side by side."""
    return jnp.tile(jnp.eye(shape[1], dtype=dtype), (shape[0] // shape[1], 1))


def layer_norm(name: str | None = None) -> nn.LayerNorm:
    """Layer normalisation with PyTorch's epsilon."""
    return nn.LayerNorm(epsilon=1e-5, name=name)


class Dropout(nn.Module):
    """Dropout that is on exactly when `apply` is given a "dropout" key.

    The mask is an integer hash of each element's index. It fuses into its neighbours, where
    Threefry's would be a pass of its own.
    """

    rate: float

    @nn.compact
    def __call__(self, x: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
        if not self.rate or not self.has_rng("dropout"):
            return x
        salt = jax.random.key_data(self.make_rng("dropout"))
        bits = jnp.arange(x.size, dtype=jnp.uint32).reshape(x.shape) + salt[0]
        bits = (bits ^ (bits >> 16)) * jnp.uint32(0x85EBCA6B) + salt[1]
        bits = (bits ^ (bits >> 13)) * jnp.uint32(0xC2B2AE35)
        return jnp.where(bits >= jnp.uint32(self.rate * 2**32), x / (1 - self.rate), 0)


def masked_softmax(
    scores: Float[Array, "*batch keys"], allowed: Bool[Array, "*#batch keys"]
) -> Float[Array, "*batch keys"]:
    """Softmax over the allowed places; all zeros where there are none."""
    return nn.softmax(jnp.where(allowed, scores, MASKED)) * allowed


def unit(x: Float[Array, "*batch width"]) -> Float[Array, "*batch width"]:
    """Scales to length one, with a finite gradient at zero."""
    return x * jax.lax.rsqrt(jnp.sum(x * x, axis=-1, keepdims=True) + 1e-12)


def same_segment(segments: Int[Array, " length"]) -> Bool[Array, "length length"]:
    """The attention mask of a packed row: each place sees its own segment."""
    return segments[:, None] == segments[None, :]


def attend(
    queries: Float[Array, "*batch queries width"],
    keys: Float[Array, "*batch keys width"],
    values: Float[Array, "*batch keys width"],
    allowed: Bool[Array, "*#batch #queries keys"] | None,
    heads: int,
) -> Float[Array, "*batch queries width"]:
    """Multi-head attention (Vaswani et al. 2017, Eq. 1)."""

    def split(x: Array) -> Array:
        return x.reshape(*x.shape[:-1], heads, -1).swapaxes(-2, -3)

    scale = 1 / math.sqrt(queries.shape[-1] // heads)
    scores = split(queries * scale) @ split(keys).swapaxes(-1, -2)
    if allowed is not None:
        scores = jnp.where(allowed[..., None, :, :], scores, MASKED)
    return (nn.softmax(scores) @ split(values)).swapaxes(-2, -3).reshape(queries.shape)


Cache = tuple[Float[Array, "*batch places width"], Float[Array, "*batch places width"]]


class TransformerLayer(nn.Module):
    """Pre-norm self-attention, then a ReLU feed-forward layer four times as wide."""

    width: int
    heads: int
    dropout: float = 0.0
    dtype: DType = jnp.float32

    def setup(self) -> None:
        self.attention_norm, self.feed_norm = layer_norm(), layer_norm()
        self.query = Dense(self.width, self.dtype)
        self.key = Dense(self.width, self.dtype, use_bias=False)  # Softmax would cancel a bias.
        self.value = Dense(self.width, self.dtype)
        self.out = Dense(self.width, self.dtype)
        self.up = Dense(4 * self.width, self.dtype)
        self.down = Dense(self.width, self.dtype)
        self.drop = Dropout(self.dropout)

    def __call__(
        self,
        x: Float[Array, "*batch length width"],
        allowed: Bool[Array, "*#batch #length length"],
    ) -> Float[Array, "*batch length width"]:
        normed = self.attention_norm(x)
        return self._mix(x, normed, (self.key(normed), self.value(normed)), allowed)

    def step(
        self, x: Float[Array, "*batch width"], cache: Cache, place: Int[Array, ""]
    ) -> tuple[Float[Array, "*batch width"], Cache]:
        """The causal layer at one place, given the keys and values of those before it."""
        x = x[..., None, :]
        normed = self.attention_norm(x)
        keys = jax.lax.dynamic_update_slice_in_dim(cache[0], self.key(normed), place, -2)
        values = jax.lax.dynamic_update_slice_in_dim(cache[1], self.value(normed), place, -2)
        allowed = jnp.arange(keys.shape[-2])[None] <= place
        return self._mix(x, normed, (keys, values), allowed)[..., 0, :], (keys, values)

    def _mix(self, x: Array, normed: Array, seen: Cache, allowed: Array) -> Array:
        mixed = attend(self.query(normed), *seen, allowed, self.heads)
        x += self.drop(self.out(mixed))
        return x + self.drop(self.down(nn.relu(self.up(self.feed_norm(x)))))
