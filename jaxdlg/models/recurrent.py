"""GRUs over packed rows, which stand in for the Transformers in Table 5's ablations."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from jaxdlg.models.layers import Dense, DType
from jaxdlg.models.products import matmul


class GRU(nn.Module):
    """PyTorch's GRU, with a state that starts afresh at each segment."""

    width: int
    dtype: DType

    def setup(self) -> None:
        self.input = Dense(3 * self.width, self.dtype)
        shape = (self.width, 3 * self.width)
        self.kernel = self.param("kernel", nn.initializers.lecun_uniform(), shape)
        self.bias = self.param("bias", nn.initializers.zeros, shape[1:])

    def __call__(
        self, x: Float[Array, "length inputs"], segments: Int[Array, " length"]
    ) -> Float[Array, "length width"]:
        def advance(state: Array, place: tuple[Array, Array]) -> tuple[Array, Array]:
            gates, continues = place
            state = self._update(gates, state * continues)
            return state, state

        continues = segments == jnp.roll(segments, 1)
        return jax.lax.scan(advance, jnp.zeros(self.width), (self.input(x), continues))[1]

    def step(
        self, x: Float[Array, "*batch inputs"], state: Float[Array, "*batch width"]
    ) -> Float[Array, "*batch width"]:
        """The next state."""
        return self._update(self.input(x), state)

    @nn.nowrap
    def _update(self, gates: Array, state: Array) -> Array:
        reset, keep, new = jnp.split(gates, 3, axis=-1)
        own = jnp.split(matmul(state, self.kernel, self.dtype) + self.bias, 3, axis=-1)
        keep = nn.sigmoid(keep + own[1])
        return keep * state + (1 - keep) * jnp.tanh(new + nn.sigmoid(reset + own[0]) * own[2])


class BiGRU(nn.Module):
    """Reads each segment both ways. A segment's places need not be adjacent."""

    width: int
    dtype: DType

    @nn.compact
    def __call__(
        self, x: Float[Array, "length inputs"], segments: Int[Array, " length"]
    ) -> Float[Array, "length width"]:
        order = jnp.argsort(segments, stable=True)
        halves = [
            GRU(self.width // 2, self.dtype, name=name)(x[way], segments[way])[jnp.argsort(way)]
            for name, way in (("forward", order), ("backward", order[::-1]))
        ]
        return jnp.concatenate(halves, axis=-1)
