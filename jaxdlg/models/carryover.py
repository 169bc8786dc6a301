"""Context carryover (Wanigasekara et al. 2022, A.1 and 3.2): one decision over all candidates."""

from typing import NamedTuple

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from jaxdlg.models.layers import Dense, Dropout, DType, TransformerLayer, layer_norm, same_segment


class CarryoverDecoder(nn.Module):
    """The self-attention decoder: a logit for each candidate, in view of the others.

    There are no positions, so reordering the candidates only reorders the logits. The paper does
    not say how the context joins in: here it is added to each candidate, and multiplies it.
    """

    width: int  # A multiple of `heads`.
    heads: int = 12
    layers: int = 1
    dropout: float = 0.0
    dtype: DType = jnp.float32
    from_zero: bool = True  # Starts at logit 0, to be added to a rule's.

    @nn.compact
    def __call__(
        self,
        candidates: Float[Array, "*batch candidates size"],
        features: Float[Array, "*batch candidates features"],
        context: Float[Array, "*batch #candidates context"],
        allowed: Bool[Array, "*batch #candidates candidates"],
    ) -> Float[Array, "*batch candidates"]:
        """`features` are scalars of about unit size. `allowed` hides padding and other examples."""
        drop = Dropout(self.dropout)
        x = Dense(self.width, self.dtype, name="candidate")(drop(candidates))
        x += Dense(self.width, name="features")(features)
        shift, gain = jnp.split(
            Dense(2 * self.width, self.dtype, name="context")(drop(context)), 2, -1
        )
        x = x * (1 + gain) + shift
        for _ in range(self.layers):
            x = TransformerLayer(self.width, self.heads, self.dropout, self.dtype)(x, allowed)
        x = nn.relu(Dense(self.width, self.dtype, name="hidden")(layer_norm()(x)))
        start = nn.initializers.zeros if self.from_zero else nn.initializers.lecun_normal()
        return Dense(1, kernel_init=start, name="logit")(drop(x))[..., 0]


class Inputs(NamedTuple):
    """A pack of examples. Word 0 is padding, as is a candidate whose segment is `examples`."""

    dialog: Int[Array, "examples length"]  # The latest words, padded on the right.
    intent: Int[Array, "examples words"]
    context: Float[Array, "examples context"]  # The utterance's frozen embeddings; may be 0 wide.
    words: Int[Array, "candidates bags words"]  # The key and value, then any other bags.
    vectors: Float[Array, "candidates size"]  # Frozen embeddings; may be 0 wide.
    features: Float[Array, "candidates features"]
    segments: Int[Array, " candidates"]


class Carryover(nn.Module):
    """The slot, dialog and intent encoders, and the decoder.

    Departure: slots' word embeddings are the dialog's, and the decoder's first matrix brings them
    to its width.
    """

    vocabulary: int
    embedding: int
    width: int
    heads: int = 12
    layers: int = 1
    dropout: float = 0.0
    dtype: DType = jnp.float32
    from_zero: bool = True

    @nn.compact
    def __call__(self, inputs: Inputs) -> Float[Array, " candidates"]:
        start = nn.initializers.normal(0.3)
        embed = nn.Embed(self.vocabulary, self.embedding, embedding_init=start, name="words")

        def average(ids: Array) -> Array:
            real = (ids > 0)[..., None]
            return (embed(ids) * real).sum(-2) / jnp.maximum(real.sum(-2), 1)

        lstm = nn.RNN(nn.OptimizedLSTMCell(self.embedding, name="lstm"))
        lengths = (inputs.dialog > 0).sum(-1)
        states = jnp.asarray(lstm(Dropout(self.dropout)(embed(inputs.dialog))))
        last = jnp.arange(states.shape[1]) == lengths[:, None] - 1
        dialog = (states * last[..., None]).sum(1)
        context = jnp.concatenate([dialog, average(inputs.intent), inputs.context], axis=-1)
        slots = average(inputs.words).reshape(len(inputs.words), -1)
        decoder = CarryoverDecoder(
            self.width, self.heads, self.layers, self.dropout, self.dtype, self.from_zero
        )
        return decoder(
            jnp.concatenate([slots, inputs.vectors], axis=-1),
            inputs.features,
            context.at[inputs.segments].get(mode="clip"),
            same_segment(inputs.segments),
        )
