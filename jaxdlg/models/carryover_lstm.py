"""The dialog encoder: an LSTM that does no work on padding.

The dialogs are laid end to end and cut into lanes of equal length, which are read side by side.
A dialog that is cut begins at the start of the later lane, where its state is parked, and goes on
at the end of the earlier one. No lane is shorter than a dialog, so the first part is done by then.
"""

import functools
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from jaxdlg.models.products import DType, matmul

GATES = "ifgo"
Pair = list[Array]  # The cell and the output of each lane.


class _Route(NamedTuple):
    """How a lane's state is passed on. Without `goes_on` or `resumes`, the next step has zeros."""

    parks: Bool[Array, "steps lanes 1"]
    goes_on: Bool[Array, "steps lanes 1"]
    resumes: Bool[Array, "steps lanes 1"]  # The next step starts from what the next lane parked.


class _Gate(nn.Module):
    """One gate's weights, named and drawn as `nn.OptimizedLSTMCell` has them."""

    shape: tuple[int, int]
    recurrent: bool

    @nn.compact
    def __call__(self) -> tuple[Array, ...]:
        if not self.recurrent:
            return (self.param("kernel", nn.initializers.lecun_normal(), self.shape),)
        kernel = self.param("kernel", nn.initializers.orthogonal(), self.shape)
        return kernel, self.param("bias", nn.initializers.zeros, self.shape[1:])


class LSTM(nn.Module):
    """Gives each dialog's last output."""

    width: int
    dtype: DType = jnp.float32

    @nn.compact
    def __call__(
        self, x: Float[Array, "words inputs"], lengths: Int[Array, " dialogs"], longest: int
    ) -> Float[Array, "dialogs width"]:
        """`x` holds the dialogs end to end, then padding. No length is above `longest`."""
        shapes = (x.shape[1], self.width), (self.width, self.width)
        weights = (
            _Gate(shapes[0], False, name=f"i{gate}")() + _Gate(shapes[1], True, name=f"h{gate}")()
            for gate in GATES
        )
        kernel, recurrent, bias = map(jnp.hstack, zip(*weights, strict=True))
        words, route, lasts = _lay_out(lengths, len(x), max(1, len(x) // longest))
        x = x.at[words].get(mode="clip")
        driven, fixed = matmul(x, kernel, self.dtype), jax.lax.stop_gradient(recurrent)
        loop = jax.lax.stop_gradient((driven, bias))
        outputs, before, saved = _forward(self.dtype, *loop, fixed, route)
        # These gates are never computed. They make each weight's gradient one product, after the
        # loop, and under `vmap` one for all packs.
        gates = driven + matmul(before, recurrent, self.dtype) + bias
        outputs = _tied(self.dtype, gates, outputs, (saved, fixed, route))
        return outputs.at[lasts].get(mode="clip") * (lengths > 0)[:, None]


def _lay_out(lengths: Array, count: int, lanes: int) -> tuple[Array, _Route, tuple[Array, Array]]:
    """The word at each step of each lane, the route, and where each dialog ends."""
    steps = -(-count // lanes)
    ends = jnp.cumsum(lengths)
    starts = ends - lengths
    early = jnp.maximum(ends - (starts // steps + 1) * steps, 0)  # Words in the later lane.
    place = jnp.arange(steps)[:, None] + jnp.arange(lanes) * steps
    owner = jnp.minimum((place[..., None] >= ends).sum(-1), len(lengths) - 1)
    start, cut = starts[owner], early[owner]
    word = (place - start + cut) % jnp.maximum(lengths[owner], 1)
    resumes, parks = (cut > 0) & (place == start), (cut > 0) & (place == ends[owner] - 1)
    following = (jnp.roll(mask, -1, 0) for mask in ((word > 0) & ~resumes, resumes))
    route = _Route(*(mask[..., None] for mask in (parks, *following)))
    last = ends - early - 1
    return start + word, route, (last % steps, last // steps)


def _pass_on(way: _Route, states: Pair, parked: Pair) -> tuple[Pair, Pair]:
    """The states that the next step starts from, and those that are parked."""
    parked = [jnp.where(way.parks, *pair) for pair in zip(states, parked, strict=True)]
    return [
        jnp.where(way.goes_on, state, jnp.where(way.resumes, jnp.roll(kept, -1, 0), 0))
        for state, kept in zip(states, parked, strict=True)
    ], parked


def _forward(dtype: DType, driven: Array, bias: Array, kernel: Array, route: _Route) -> Any:
    """Each place's output, the output that it started from, and what the way back needs."""
    kernel, zeros = kernel.astype(dtype), [jnp.zeros((driven.shape[1], len(kernel)))] * 2
    scale = jnp.asarray(np.repeat([0.5, 0.5, 1, 0.5], len(kernel)))

    def advance(carry: tuple[Pair, Pair], place: tuple[Array, _Route]) -> Any:
        ((kept, before), parked), (gates, way) = carry, place
        # One tanh serves all four gates: sigmoid(x) is tanh(x / 2) / 2 + 1 / 2.
        gates += matmul(before, kernel, dtype) + bias
        gates = scale * jnp.tanh(scale * gates) + (1 - scale)
        take, keep, new, show = jnp.split(gates, 4, -1)
        cell = keep * kept + take * new
        squashed = jnp.tanh(cell)
        found = show * squashed, before, (take, keep, new, show, kept, squashed)
        return _pass_on(way, [cell, found[0]], parked), found

    return jax.lax.scan(advance, (zeros, zeros), (driven, route))[1]


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def _tied(dtype: DType, gates: Array, outputs: Array, saved: Any) -> Array:
    """`outputs`, as a function of the `gates` that led to them."""
    return outputs


def _backward(dtype: DType, saved: Any, gradients: Array) -> tuple[Array, None, None]:
    places, kernel, route = saved
    # XLA's CPU backend takes up to twice as long over one deep product as over one for each gate.
    kernels, zeros = jnp.split(kernel.astype(dtype), 4, 1), [jnp.zeros(gradients.shape[1:])] * 2

    def retreat(carry: tuple[Pair, Pair], place: Any) -> tuple[Any, Array]:
        (take, keep, new, show, kept, squashed), way, gradient = place
        pull = jax.linear_transpose(functools.partial(_pass_on, way), zeros, zeros)
        (cell, output), parked = pull(carry)
        output += gradient
        cell += output * show * (1 - squashed**2)
        pulled = (
            cell * new * take * (1 - take),
            cell * kept * keep * (1 - keep),
            cell * take * (1 - new**2),
            output * squashed * show * (1 - show),
        )
        before = sum(matmul(*pair, dtype, axis=1) for pair in zip(pulled, kernels, strict=True))
        return ([cell * keep, before], parked), jnp.hstack(pulled)

    found = jax.lax.scan(retreat, (zeros, zeros), (places, route, gradients), reverse=True)[1]
    return found, None, None


_tied.defvjp(lambda dtype, gates, outputs, saved: (outputs, saved), _backward)
