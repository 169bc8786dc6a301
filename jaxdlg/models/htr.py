"""The HTR decoder (section 3.3)."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from jaxdlg.models import inputs
from jaxdlg.models.decoding import Fed
from jaxdlg.models.embedders import Words
from jaxdlg.models.layers import (
    Dense,
    DType,
    TransformerLayer,
    best_index,
    empty_cache,
    layer_norm,
    same_segment,
)
from jaxdlg.models.recurrent import GRU
from jaxdlg.record import Route


def fed_tokens(replies: inputs.Replies) -> Int[Array, " places"]:
    """Each place's input: the target before it, or [CLS] at the start of a reply."""
    return jnp.where(replies.position == 0, inputs.CLS, jnp.roll(replies.targets, 1))


class Hierarchy(nn.Module):
    """The decoder's input for each kind of reply: f([CLS]), FC([CLS]; V_T), or that with V_I."""

    dtype: DType

    @nn.compact
    def __call__(
        self,
        route: Int[Array, " examples"],
        cls: Float[Array, "examples width"],
        knowledge: Float[Array, "examples width"],
        pointer: Float[Array, "examples width"],
    ) -> Float[Array, "examples width"]:
        width, route = cls.shape[-1], route[:, None]
        aware = Dense(width, self.dtype, name="knowledge")(jnp.concatenate([cls, knowledge], -1))
        pictures = Dense(width, self.dtype, name="pointer")(pointer)
        return jnp.where(
            route == Route.GENERAL, cls, aware + pictures * (route == Route.MULTIMODAL)
        )


class HTRDecoder(nn.Module):
    """One causal stack for all kinds of reply. Its input vector is added at every place."""

    words: Words
    width: int
    heads: int
    depth: int
    transformer: bool
    dropout: float
    dtype: DType

    def setup(self) -> None:
        settings = (self.width, self.heads, self.dropout, self.dtype)
        if self.transformer:
            self.layers = [TransformerLayer(*settings) for _ in range(self.depth)]
        else:
            self.gru = GRU(self.width, self.dtype)
        self.norm = layer_norm()

    def __call__(
        self, replies: inputs.Replies, condition: Float[Array, "examples width"], forcing: bool
    ) -> Float[Array, "places vocab"]:
        """Eq. 1's logits."""
        return self.words.logits(self.states(replies, condition, forcing))

    def states(
        self, replies: inputs.Replies, condition: Float[Array, "examples width"], forcing: bool
    ) -> Float[Array, "places width"]:
        """The last layer's outputs. Without full `forcing`, a first pass guesses some inputs."""
        if not forcing:
            states = self._states(replies, condition, replies.guessed)
            guesses = best_index(*jax.lax.stop_gradient(self.words.logit_parts(states)))
            places = jnp.where(replies.guessed >= 0, replies.guessed, len(replies.targets))
            fed = jnp.asarray(replies.targets).at[places].set(guesses, mode="drop")
            replies = replies._replace(targets=fed)
        return self._states(replies, condition)

    def _states(self, replies: inputs.Replies, condition: Array, at: Array | None = None) -> Array:
        x = self.words(fed_tokens(replies), replies.position) + condition[replies.owner]
        if not self.transformer:
            return self.norm(self.gru(x, replies.owner)[slice(None) if at is None else at])
        allowed = jnp.tril(same_segment(replies.owner))
        for layer in self.layers[:-1]:
            x = layer(x, allowed)
        return self.norm(self.layers[-1](x, allowed, at))

    def empty_cache(self, count: int, length: int) -> Any:
        """The state of `count` replies before their first word."""
        if not self.transformer:
            return jnp.zeros((count, self.width))
        return [empty_cache(count, length, self.width, self.heads)] * self.depth

    def step(
        self, cache: Any, fed: Fed, condition: Float[Array, "replies width"]
    ) -> tuple[list[Float[Array, "rows _"]], Any]:
        """The logits of each row's next word, in parts."""
        x = self.words(fed.tokens, fed.clock.place) + condition[fed.reply]
        if self.transformer:
            cache = list(cache)
            for index, layer in enumerate(self.layers):
                x, cache[index] = layer.step(x, cache[index], fed.clock)
        else:
            x = cache = self.gru.step(x, cache * (fed.clock.place > 0)[:, None])
        return self.words.logit_parts(self.norm(x)), cache
