"""The UTS encoder and its two losses (section 3.1)."""

from collections.abc import Sequence
from typing import Any

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from jaxdlg.models import inputs
from jaxdlg.models.embedders import ImageEmbedder, Words, embedding
from jaxdlg.models.layers import DType, TransformerLayer, layer_norm, same_segment, unit
from jaxdlg.models.losses import summed
from jaxdlg.models.recurrent import BiGRU
from jaxdlg.models.states import Encoded, Memory


class UTSEncoder(nn.Module):
    """Eq. 2: H = f([CLS] h_t [TXT] h_v [IMG] h_k [KNG]).

    The three markers are added to their tokens, as the paper's indices into H imply. Attention
    does not depend on order, so all utterances' [CLS] tokens come first, then all words, and so
    on, and a mask keeps utterances apart.
    """

    words: Words
    images: ImageEmbedder
    width: int
    heads: int
    text_layers: int
    layers: int
    transformer: bool
    dropout: float
    dtype: DType

    def setup(self) -> None:
        def stack(depth: int) -> list[TransformerLayer]:
            settings = (self.width, self.heads, self.dropout, self.dtype)
            return [TransformerLayer(*settings) for _ in range(depth)]

        self.text = stack(self.text_layers)
        self.unified: Sequence[Any] = (
            stack(self.layers) if self.transformer else [BiGRU(self.width, self.dtype)]
        )
        self.speaker = embedding(3, self.width)
        self.text_norm, self.norm = layer_norm(), layer_norm()

    def embed_text(self, utterances: inputs.Utterances) -> Float[Array, "words width"]:
        """The text embedder, h_t."""
        x = self.words(utterances.words, utterances.word_position)
        for layer in self.text:
            x = layer(x, same_segment(utterances.word_owner))
        return self.text_norm(x)

    def __call__(
        self,
        utterances: inputs.Utterances,
        memory: Memory,
        carried: Float[Array, "utterances width"] | None = None,
        wanted: Int[Array, " wanted"] | None = None,
    ) -> Encoded:
        """Encodes a round. `carried` is the previous round's [CLS].

        With `wanted`, only those words' states are returned, and the last layer spares the rest.
        """
        count, marker = len(utterances.speaker), self.words.marker
        if carried is None:
            carried = jnp.broadcast_to(marker(inputs.CLS), (count, self.width))
        links = utterances.links / jnp.maximum(utterances.links.sum(-1, keepdims=True), 1)
        patches = self.images(utterances.patches, utterances.geometry)
        parts = [
            carried + self.speaker(utterances.speaker),
            self.embed_text(utterances) + marker(inputs.TXT),
            patches.reshape(-1, self.width) + marker(inputs.IMG),
            links @ (memory.keys + memory.values) + marker(inputs.KNG),
        ]
        owner = jnp.concatenate(
            [
                jnp.arange(count),
                utterances.word_owner,
                utterances.picture_owner.repeat(inputs.SLICES),
                utterances.link_owner,
            ]
        )
        x, words_end, at = jnp.concatenate(parts), count + len(utterances.words), None
        if wanted is not None:
            slices = words_end + jnp.arange(len(parts[2]))
            at = jnp.concatenate([jnp.arange(count), count + wanted, slices])
            words_end = count + len(wanted)
        if self.transformer:
            for layer in self.unified[:-1]:
                x = layer(x, same_segment(owner))
            x = self.unified[-1](x, same_segment(owner), at)
        else:
            x = self.unified[0](x, owner)[slice(None) if at is None else at]
        x = self.norm(x)
        return Encoded(
            cls=jnp.where(utterances.speaker[:, None] > 0, x[:count], carried),
            words=x[count:words_end],
            patches=x[words_end : words_end + len(parts[2])].reshape(patches.shape),
        )


def patch_loss(
    predicted: Float[Array, "pictures slices features"],
    features: Float[Array, "pictures slices features"],
    masked: Bool[Array, "pictures slices"],
) -> tuple[Float[Array, ""], Float[Array, ""]]:
    """MPM, Eqs. 4 and 5: squared distance to the masked patches' features, scaled to length one."""
    errors = jnp.square(predicted - unit(features.astype(jnp.float32))).sum(-1)
    return summed(errors, masked)
