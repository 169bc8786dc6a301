"""UniTranSeR's text, image and knowledge embedders (section 3.1)."""

import math

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from jaxdlg.models import inputs, losses
from jaxdlg.models.layers import Dense, DType, identity, layer_norm, unit
from jaxdlg.models.products import matmul
from jaxdlg.models.states import Memory

_WEIGHTS_A_PART = 2**20  # A CPU multiplies up to twice as fast by what fits in its cache.


def embedding(count: int, width: int, name: str | None = None) -> nn.Embed:
    """A table whose rows start at about unit length."""
    return nn.Embed(count, width, embedding_init=nn.initializers.normal(width**-0.5), name=name)


class Words(nn.Module):
    """The word table, which encoder, memory and decoder share."""

    vocab_size: int
    positions: int
    width: int
    dtype: DType

    def setup(self) -> None:
        self.table = embedding(self.vocab_size, self.width)
        self.position = embedding(self.positions, self.width)
        self.norm = layer_norm()

    def __call__(
        self, tokens: Int[Array, "*shape"], position: Int[Array, "*#shape"]
    ) -> Float[Array, "*shape width"]:
        """LN(word + position)."""
        return self.norm(self.table(tokens) + self.position(position))

    def pooled(self, tokens: Int[Array, "*phrases length"]) -> Float[Array, "*phrases width"]:
        """A vector for each padded phrase, on the scale of a normalised one."""
        real = tokens != inputs.PAD
        # Place by place, the lookups and the sum become one pass that stores no word's vector.
        total = sum(
            jnp.where(word[..., None] != inputs.PAD, self.table(word), 0)
            for word in jnp.unstack(tokens, axis=-1)
        )
        return total * jnp.sqrt(self.width / jnp.maximum(real.sum(-1, keepdims=True), 1))

    def marker(self, token: int) -> Float[Array, " width"]:
        """A special token's vector."""
        return self.table.embedding[token] * math.sqrt(self.width)

    def logits(self, states: Float[Array, "*shape width"]) -> Float[Array, "*shape vocab"]:
        """Scores every word against each state."""
        return jnp.concatenate(self.logit_parts(states), axis=-1)

    def surprise(
        self, states: Float[Array, "*shape width"], words: Int[Array, "*shape"]
    ) -> Float[Array, "*shape"]:
        """The negative log-likelihood of `words` under `logits`."""
        return losses.surprise(self.logit_parts(states), words)

    def logit_parts(self, states: Float[Array, "*shape width"]) -> list[Float[Array, "*shape _"]]:
        """`logits`, some words at a time. A few states do not repay the cutting of the table."""
        size = _WEIGHTS_A_PART // self.width if states.size > 8 * self.width else self.vocab_size
        parts = jnp.split(self.table.embedding, list(range(size, self.vocab_size, size)))
        return [matmul(states, part, self.dtype, axis=1) for part in parts]


class ImageEmbedder(nn.Module):
    """LN(FC(ResNet features) + FC(position features)). Features are scaled to one length."""

    width: int
    dtype: DType

    def setup(self) -> None:
        self.visual = Dense(self.width, self.dtype)
        self.position = Dense(self.width, use_bias=False)
        self.norm = layer_norm()

    def __call__(
        self, features: Float[Array, "*shape features"], geometry: Float[Array, "*shape 4"]
    ) -> Float[Array, "*shape width"]:
        return self.norm(self.whole(features) + self.position(geometry * 0.25))

    def whole(self, features: Float[Array, "*shape features"]) -> Float[Array, "*shape width"]:
        """The visual half alone, for a picture that stands in a triple."""
        return self.visual(unit(features.astype(jnp.float32)) * math.sqrt(features.shape[-1]))


class KnowledgeEmbedder(nn.Module):
    """Keys from a linear fusion of head and relation; values from tails.

    Departure: an element's words are pooled before the text embedder's Transformer layer, not
    after it, so that a million products can be embedded in seconds.
    """

    words: Words
    images: ImageEmbedder
    width: int
    dtype: DType

    def setup(self) -> None:
        self.rank = embedding(inputs.MAX_RANK + 1, self.width)
        self.head = Dense(self.width, self.dtype, kernel_init=identity)
        self.relation = Dense(self.width, self.dtype, use_bias=False, kernel_init=identity)
        self.key_norm, self.value_norm = layer_norm(), layer_norm()

    def __call__(self, triples: inputs.Triples) -> Memory:
        heads, pictures = self._heads(triples.entities)
        relations = self.words.pooled(triples.tokens[:, : inputs.RELATION_TOKENS])
        tails = self.words.pooled(triples.tokens[:, inputs.RELATION_TOKENS :])
        is_picture = (triples.kind == inputs.Kind.PICTURE)[:, None]
        return Memory(
            keys=self.key_norm(heads[triples.head] + self.relation(relations)),
            values=self.value_norm(jnp.where(is_picture, pictures[triples.head], tails)),
        )

    def picture_keys(self, products: inputs.Entities) -> Float[Array, "*products width"]:
        """The key of each product's triple (product, [URL], picture)."""
        relation = self.relation(self.words.marker(inputs.URL))
        return self.key_norm(self._heads(products)[0] + relation)

    def _heads(self, entities: inputs.Entities) -> tuple[Array, Array]:
        pictures = self.images.whole(entities.pictures)
        rank = self.rank(entities.ranks) * math.sqrt(self.width)
        return self.head(
            self.words.pooled(entities.names) + inputs.PICTURE_SHARE * pictures + rank
        ), pictures
