"""A decoder whose every word is either from its vocabulary or a whole value from its memory."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxdlg.models.decoding import Fed
from jaxdlg.models.embedders import Words
from jaxdlg.models.htr import fed_tokens
from jaxdlg.models.inputs import Replies
from jaxdlg.models.joined_inputs import Clauses
from jaxdlg.models.layers import (
    MASKED,
    Dense,
    Dropout,
    DType,
    TransformerLayer,
    attend,
    empty_cache,
    layer_norm,
    same_segment,
)
from jaxdlg.models.memory import MultiHop
from jaxdlg.models.planning import Planner, Trail, extended, pending, trails
from jaxdlg.models.states import Grounds, Memory, Source


class CopyDecoder(nn.Module):
    """A causal Transformer that hops over the memory at every word.

    Words and values compete in one softmax. Facts with the same value pool their probability.
    """

    vocab_size: int
    positions: int
    acts: int
    width: int
    heads: int
    depth: int
    hops: int
    dropout: float
    dtype: DType

    def setup(self) -> None:
        width, dtype, depth = self.width, self.dtype, range(self.depth)
        self.words = Words(self.vocab_size, self.positions, width, dtype)
        self.act = nn.Embed(self.acts, width, embedding_init=nn.initializers.normal(1.0))
        self.relation, self.value = Dense(width, dtype), Dense(width, dtype)
        self.featuring, self.head = Dense(width), Dense(width, dtype)
        self.key_hidden, self.key = Dense(2 * width, dtype), Dense(width, dtype)
        self.pointer, self.copy_input = Dense(width, dtype), Dense(width, dtype)
        self.layers = [TransformerLayer(width, self.heads, self.dropout, dtype) for _ in depth]
        self.cross_norms = [layer_norm() for _ in depth]
        self.cross_queries = [Dense(width, dtype) for _ in depth]
        self.cross_memories = [Dense(2 * width, dtype, use_bias=False) for _ in depth]
        self.planner = Planner(width, self.dropout, dtype)
        self.reader, self.drop = MultiHop(self.hops, dtype), Dropout(self.dropout)
        self.key_norm, self.value_norm, self.norm = layer_norm(), layer_norm(), layer_norm()

    def source(self, clauses: Clauses, grounds: Grounds | None) -> Source:
        """Embeds the memory. With `grounds`, also plans which facts to state."""
        condition = self.act(clauses.act)
        keys = self.relation(clauses.relations) + self.featuring(clauses.features)
        values = self.drop(self.value(clauses.values))
        words, words_allowed, plan = [], None, None
        if grounds is not None:
            condition += grounds.query[clauses.example]
            keys += self.head(grounds.candidates)[clauses.head]
            words = [Memory(*jnp.split(f(grounds.words), 2, -1)) for f in self.cross_memories]
            words_allowed = clauses.example[:, None] == grounds.word_owner
        keys = self.key_norm(keys + self.key(nn.relu(self.key_hidden(keys + values))))
        memory = Memory(keys, self.value_norm(values + keys))
        groups = jax.nn.one_hot(clauses.first, len(keys))
        pooled = groups.T @ memory.values / jnp.maximum(groups.sum(0), 1)[:, None]
        if grounds is not None:
            prior = nn.log_sigmoid(grounds.carried)[clauses.head]
            plan = self.planner.plan(clauses, keys, condition[clauses.owner], prior, groups)
        allowed = jnp.arange(len(condition))[:, None] == clauses.owner
        pointers, copies = self.pointer(keys), self.copy_input(pooled)
        return Source(
            condition, memory, pointers, allowed, groups, copies, words, words_allowed, plan
        )

    def __call__(self, replies: Replies, source: Source) -> Float[Array, "places vocab_and_facts"]:
        """The logits of the target replies."""
        fed, earlier = fed_tokens(replies), jnp.tril(same_segment(replies.owner))
        trail = trails(fed - self.vocab_size, earlier, len(source.groups))
        x = self._embed(fed, replies.position, replies.owner, source)
        x += self._pending(trail, replies.owner, source)
        for index, layer in enumerate(self.layers):
            x = layer(self._read_dialog(index, x, replies.owner, source), earlier)
        return self._logits(x, trail, replies.owner, source)

    def empty_cache(self, count: int, length: int, source: Source) -> Any:
        """The state of `count` clauses before their first word."""
        layers = [empty_cache(count, length, self.width, self.heads)] * self.depth
        return layers, jnp.zeros((count, 2, len(source.groups)))

    def step(
        self, cache: Any, fed: Fed, source: Source
    ) -> tuple[Float[Array, "rows vocab_and_facts"], Any]:
        """The logits of each row's next token."""
        tokens, rows, clock = fed
        trail = extended(cache[1] * (clock.place > 0)[:, None, None], tokens - self.vocab_size)
        x = self._embed(tokens, clock.place, rows, source) + self._pending(trail, rows, source)
        layers = list(cache[0])
        for index, layer in enumerate(self.layers):
            x = self._read_dialog(index, x, rows, source)
            x, layers[index] = layer.step(x, layers[index], clock)
        return self._logits(x, trail, rows, source), (layers, trail)

    def _embed(self, tokens: Array, position: Array, rows: Array, source: Source) -> Array:
        copied = tokens >= self.vocab_size
        x = self.words(jnp.where(copied, 0, tokens), position) + source.condition[rows]
        copies = source.copies[jnp.maximum(tokens - self.vocab_size, 0)]
        return self.drop(x + copies * copied[:, None])

    def _pending(self, trail: Trail, rows: Array, source: Source) -> Array | float:
        if source.plan is None:
            return 0.0
        return self.drop(pending(source.plan, trail, source.allowed[rows]))

    def _read_dialog(self, index: int, x: Array, rows: Array, source: Source) -> Array:
        if source.words_allowed is None:
            return x
        query = self.cross_queries[index](self.cross_norms[index](x))
        read = attend(query, *source.words[index], source.words_allowed[rows], self.heads)
        return x + self.drop(read)

    def _logits(self, x: Array, trail: Trail, rows: Array, source: Source) -> Array:
        allowed, x = source.allowed[rows], self.norm(x)
        focus = 0.0 if source.plan is None else self.planner.focus(source.plan, trail, x)
        x = self.reader(x, source.memory, allowed, focus).query
        scores = jnp.where(allowed, x @ source.pointers.T * self.width**-0.5 + focus, MASKED)
        top = jax.lax.stop_gradient(scores.max(-1, keepdims=True))
        pooled = jnp.log(jnp.exp(scores - top) @ source.groups + 1e-20) + top
        copies = jnp.where(allowed & (source.groups.diagonal() > 0), pooled, MASKED)
        return jnp.concatenate([self.words.logits(x), copies], axis=-1)
