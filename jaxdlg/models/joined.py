"""The joined model: carryover picks what is in play, and the decoder copies from that memory.

Like UniTranSeR it is written for one pack, in which an `owner` of -1 is padding. Words come in
as vectors from the pretrained encoder's frozen table, so that words which training never saw
keep their meaning.
"""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from jaxdlg.models.copying import CopyDecoder
from jaxdlg.models.decoding import decode
from jaxdlg.models.joined_inputs import AGES, Clauses, Labels, Scene, Tokens
from jaxdlg.models.layers import (
    Dense,
    Dropout,
    DType,
    TransformerLayer,
    layer_norm,
    masked_softmax,
    same_segment,
)
from jaxdlg.models.losses import binary_cross_entropy, cross_entropy
from jaxdlg.models.search import Search
from jaxdlg.models.states import Grounds


class Decided(NamedTuple):
    """Carryover's logits, and the states behind them."""

    intentions: Float[Array, "examples intentions"]
    grounds: Grounds


class Joined(nn.Module):
    """Three stages, between which a caller may act: `read`, `carry` and `generate`."""

    layers: Sequence[nn.Module]  # The pretrained encoder, above its table of words.
    epsilon: float
    encoder_width: int
    vocab_size: int
    positions: int
    intentions: int
    tags: int
    acts: int
    width: int
    heads: int
    carry_layers: int
    decoder_layers: int
    hops: int
    dropout: float
    grounded: bool  # Whether the decoder sees the dialog, or only its act and focused facts.
    dtype: DType = jnp.float32

    def setup(self) -> None:
        width, dtype = self.width, self.dtype
        self.input_norm = nn.LayerNorm(self.epsilon)
        self.tagger = Dense(self.tags)
        self.narrow, self.naming = Dense(width, dtype), Dense(width, dtype)
        self.asking = Dense(self.encoder_width, dtype)
        self.linking, self.finding = Dense(width, dtype), Dense(width, dtype)
        self.summing, self.agreeing = Dense(width, dtype), Dense(width, dtype)
        flags = nn.initializers.normal(0.5)
        self.featuring, self.situating = Dense(width, kernel_init=flags), Dense(width)
        self.age = nn.Embed(AGES, width)
        self.carryover = [
            TransformerLayer(width, self.heads, self.dropout, dtype)
            for _ in range(self.carry_layers)
        ]
        self.norm, self.drop = layer_norm(), Dropout(self.dropout)
        self.carry_head, self.intention_head = Dense(1), Dense(self.intentions)
        self.decoder = CopyDecoder(
            self.vocab_size,
            self.positions,
            self.acts,
            width,
            self.heads,
            self.decoder_layers,
            self.hops,
            self.dropout,
            dtype,
        )

    def read(
        self, tokens: Tokens
    ) -> tuple[Float[Array, "tokens encoder"], Float[Array, "tokens tags"]]:
        """The pretrained encoder's states, and the tagger's logits."""
        x = self.drop(self.input_norm(tokens.vectors.astype(jnp.float32)))
        for layer in self.layers:
            x = layer(x, same_segment(tokens.owner))
        return x, self.tagger(x)

    def carry(
        self, tokens: Tokens, states: Float[Array, "tokens encoder"], scene: Scene
    ) -> Decided:
        """Decides on all candidates jointly, by self-attention over them and the words."""
        candidates, count = scene.candidates, len(tokens.owner)
        situation = self.situating(scene.situation)
        words = self.narrow(states) + self.age(tokens.age) + situation[tokens.owner]
        names = candidates.names.astype(jnp.float32)
        links = candidates.links / jnp.maximum(candidates.links.sum(-1, keepdims=True), 1)
        # Each candidate looks for its own name, which carries over to names that are new.
        scores = (names + self.asking(names)) @ states.T * states.shape[-1] ** -0.5
        found = masked_softmax(scores, candidates.owner[:, None] == tokens.owner)
        own = jnp.arange(len(situation))[:, None] == tokens.owner
        first = own.argmax(-1)
        what = self.naming(names) + self.featuring(candidates.features)
        said = self.linking(links @ words) + self.finding(found @ words)
        said += self.summing(words[first])[candidates.owner]
        # The product tells at once whether what is said suits what the candidate is.
        slots = what + said + self.agreeing(what * said)
        x = jnp.concatenate([words, slots + situation[candidates.owner]])
        allowed = same_segment(jnp.concatenate([tokens.owner, candidates.owner]))
        for layer in self.carryover:
            x = layer(x, allowed)
        x = self.norm(x)
        query = x[first]
        logits = self.carry_head(x[count:])[:, 0]
        grounds = Grounds(query, x[:count], tokens.owner, x[count:], logits)
        return Decided(self.intention_head(query), grounds)

    def generate(
        self, clauses: Clauses, grounds: Grounds | None, ids: Int[Array, " clauses"], search: Search
    ) -> Int[Array, "clauses length"]:
        """Writes each clause. A token from `vocab_size` up copies the value of that fact."""
        source = self.decoder.source(clauses, grounds)
        model, variables = self.unbind()  # A bound module may not enter a traced loop.

        def step(*state: Any) -> tuple[Array, Any]:
            return model.apply(variables, method=lambda m: m.decoder.step(*state, source))

        cache = functools.partial(self.decoder.empty_cache, length=search.length, source=source)
        return decode(step, cache, ids, search)

    def __call__(
        self, tokens: Tokens, scene: Scene, clauses: Clauses, labels: Labels
    ) -> dict[str, tuple[Float[Array, ""], Float[Array, ""]]]:
        """The training losses."""
        states, tags = self.read(tokens)
        intentions, grounds = self.carry(tokens, states, scene)
        replies, carried = labels.replies, labels.carried
        source = self.decoder.source(clauses, grounds if self.grounded else None)
        logits = self.decoder(replies, source)
        examples = jnp.sum(labels.intentions[:, 0] >= 0, dtype=jnp.float32)
        wanted = binary_cross_entropy(intentions, labels.intentions > 0, labels.intentions >= 0)
        held = binary_cross_entropy(grounds.carried, carried > 0, carried >= 0)
        losses = {
            "tags": cross_entropy(tags, labels.tags, labels.tags >= 0),
            # By the example: nearly all of its many decisions are an easy no.
            "intention": (wanted[0], examples),
            "carryover": (held[0], examples),
            "text": cross_entropy(logits, replies.targets, replies.owner >= 0),
        }
        if source.plan is not None:
            stated = binary_cross_entropy(source.plan.logits, labels.stated > 0, labels.stated >= 0)
            losses["plan"] = stated[0], examples
        return losses
