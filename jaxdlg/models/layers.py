"""Layers that all models share.

`dtype` is the precision of matrix products' inputs only. Parameters, activations and sums stay
in float32, which is also the only form in which XLA uses a CPU's bfloat16 instructions.
"""

import math
from typing import Any, NamedTuple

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


def best_index(*parts: Float[Array, "*batch _"]) -> Int[Array, " *batch"]:
    """`argmax` of the parts side by side. By blocks, it is many times as fast on a CPU."""
    start, best, index = 0, jnp.array(-jnp.inf), jnp.int32(0)
    for part in parts:
        size = part.shape[-1]
        count = next(n for n in range(math.isqrt(size), 0, -1) if size % n == 0)
        blocks = part.reshape(*part.shape[:-1], count, -1)
        tops = blocks.max(-1)
        block, top = tops.argmax(-1), tops.max(-1)
        within = jnp.take_along_axis(blocks, block[..., None, None], axis=-2)[..., 0, :]
        index = jnp.where(top > best, start + block * (size // count) + within.argmax(-1), index)
        start, best = start + size, jnp.maximum(top, best)
    return index


def _by_head(x: Float[Array, "*batch places width"], heads: int) -> Array:
    return x.reshape(*x.shape[:-1], heads, -1).swapaxes(-2, -3)


def _attend(queries: Array, keys: Array, values: Array, allowed: Array | None) -> Array:
    """`attend`, for keys and values that are laid out by head."""
    scale = 1 / math.sqrt(keys.shape[-1])
    scores = jnp.einsum("...qd,...kd->...qk", _by_head(queries * scale, keys.shape[-3]), keys)
    if allowed is not None:
        scores = jnp.where(allowed[..., None, :, :], scores, MASKED)
    return (nn.softmax(scores) @ values).swapaxes(-2, -3).reshape(queries.shape)


def attend(
    queries: Float[Array, "*batch queries width"],
    keys: Float[Array, "*batch keys width"],
    values: Float[Array, "*batch keys width"],
    allowed: Bool[Array, "*#batch #queries keys"] | None,
    heads: int,
) -> Float[Array, "*batch queries width"]:
    """Multi-head attention (Vaswani et al. 2017, Eq. 1)."""
    return _attend(queries, _by_head(keys, heads), _by_head(values, heads), allowed)


class Clock(NamedTuple):
    """Where decoding stands. All rows write to their caches at `tick`, which wraps around."""

    place: Int[Array, " rows"]  # Within each row's own reply.
    tick: Int[Array, ""]


Cache = tuple[Float[Array, "rows heads places size"], Float[Array, "rows heads places size"]]


def empty_cache(rows: int, length: int, width: int, heads: int) -> Cache:
    """A layer's room for the keys and values of `length` places."""
    zeros = jnp.zeros((rows, heads, length, width // heads))
    return zeros, zeros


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
        at: Int[Array, " wanted"] | None = None,
    ) -> Float[Array, "*batch wanted width"]:
        """The outputs `at` some places, by default at all."""
        normed = self.attention_norm(x)
        keys, values = self.key(normed), self.value(normed)
        if at is not None:
            x, normed, allowed = x[..., at, :], normed[..., at, :], allowed[..., at, :]
        return self._mix(x, attend(self.query(normed), keys, values, allowed, self.heads))

    def step(
        self, x: Float[Array, "rows width"], cache: Cache, clock: Clock
    ) -> tuple[Float[Array, "rows width"], Cache]:
        """The causal layer at one place, given the keys and values of those before it."""
        normed, length = self.attention_norm(x)[:, None], cache[0].shape[2]
        keys, values = (
            jax.lax.dynamic_update_slice_in_dim(
                kept, _by_head(project(normed), self.heads), clock.tick % length, 2
            )
            for kept, project in zip(cache, (self.key, self.value), strict=True)
        )
        allowed = (clock.tick - jnp.arange(length)) % length <= clock.place[:, None, None]
        attended = _attend(self.query(normed), keys, values, allowed)
        return self._mix(x, attended[:, 0]), (keys, values)

    def _mix(self, x: Array, attended: Array) -> Array:
        x += self.drop(self.out(attended))
        return x + self.drop(self.down(nn.relu(self.up(self.feed_norm(x)))))
