"""Context carryover (Wanigasekara et al. 2022, A.1 and 3.2): one decision over all candidates."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from jaxdlg.models.carryover_inputs import Inputs
from jaxdlg.models.carryover_lstm import LSTM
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
        candidates: Float[Array, "candidates size"],
        features: Float[Array, "candidates features"],
        context: Float[Array, "examples context"],
        segments: Int[Array, " candidates"],
    ) -> Float[Array, " candidates"]:
        """`features` are scalars of about unit size. `segments` gives each candidate's example."""
        drop, allowed = Dropout(self.dropout), same_segment(segments)
        x = Dense(self.width, self.dtype, name="candidate")(drop(candidates))
        x += Dense(self.width, name="features")(features)
        context = Dense(2 * self.width, self.dtype, name="context")(drop(context))
        shift, gain = jnp.split(context.at[segments].get(mode="clip"), 2, -1)
        x = x * (1 + gain) + shift
        for _ in range(self.layers):
            x = TransformerLayer(self.width, self.heads, self.dropout, self.dtype)(x, allowed)
        x = nn.relu(Dense(self.width, self.dtype, name="hidden")(layer_norm()(x)))
        start = nn.initializers.zeros if self.from_zero else nn.initializers.lecun_normal()
        return Dense(1, kernel_init=start, name="logit")(drop(x))[..., 0]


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
        inputs = jax.tree.map(jnp.asarray, inputs)
        said = Dropout(self.dropout)(embed(inputs.dialog.ravel()[inputs.dialog_places]))
        lengths, longest = (inputs.dialog > 0).sum(-1), inputs.dialog.shape[1]
        dialog = LSTM(self.embedding, self.dtype, name="lstm")(said, lengths, longest)
        bags = jnp.vstack([inputs.words.reshape(-1, inputs.intent.shape[1]), inputs.intent])
        owners = inputs.bag_places // bags.shape[1]  # The sum drops padding's, which is -1.
        sums = jax.ops.segment_sum(embed(bags.ravel()[inputs.bag_places]), owners, len(bags))
        means = sums / jnp.maximum((bags > 0).sum(-1, keepdims=True), 1)
        slots, intent = jnp.split(means, [len(bags) - len(lengths)])
        slots = slots.reshape(len(inputs.words), -1)
        decoder = CarryoverDecoder(
            self.width, self.heads, self.layers, self.dropout, self.dtype, self.from_zero
        )
        return decoder(
            jnp.concatenate([slots, inputs.vectors], axis=-1),
            inputs.features,
            jnp.concatenate([dialog, intent, inputs.context], axis=-1),
            inputs.segments,
        )
