"""A decoder whose every word is either from its vocabulary or a whole value from its memory."""

from collections.abc import Mapping
from typing import Any

import torch
import torch.nn.functional as F
from jaxtyping import Float, Int
from torch import Tensor, nn

from jaxdlg.models.inputs import Replies
from jaxdlg.models.joined_inputs import Clauses
from jaxdlg.models.states import Grounds, Memory, Source
from jaxdlg.torch.decoding import fed_tokens
from jaxdlg.torch.joined.planning import Planner, Trail, extended, one_hot, pending, trails
from jaxdlg.torch.layers import MASKED, TransformerLayer, Words, attend, same_segment
from jaxdlg.torch.memory import MultiHop
from jaxdlg.torch.tensors import owned, take


class CopyDecoder(nn.Module):
    """A causal Transformer that hops over the memory at every word.

    Words and values compete in one softmax. Facts with the same value pool their probability.
    """

    def __init__(self, shape: Mapping[str, Any], encoder_width: int, fact_features: int) -> None:
        super().__init__()
        width, dropout, depth = shape["width"], shape["dropout"], range(shape["decoder_layers"])
        self.vocab_size, self.heads = shape["vocab_size"], shape["heads"]
        self.words = Words(self.vocab_size, shape["positions"], width)
        self.act = nn.Embedding(shape["acts"], width)
        self.relation, self.value = nn.Linear(encoder_width, width), nn.Linear(encoder_width, width)
        self.featuring = nn.Linear(fact_features, width)
        self.key_hidden, self.key = nn.Linear(width, 2 * width), nn.Linear(2 * width, width)
        self.pointer, self.copy_input = nn.Linear(width, width), nn.Linear(width, width)
        self.layers = nn.ModuleList(TransformerLayer(width, self.heads, dropout) for _ in depth)
        self.reader, self.drop = MultiHop(shape["hops"], width), nn.Dropout(dropout)
        self.key_norm, self.value_norm, self.norm = (nn.LayerNorm(width) for _ in range(3))
        if shape["grounded"]:
            self.head, self.planner = nn.Linear(width, width), Planner(width, dropout)
            self.cross_norms = nn.ModuleList(nn.LayerNorm(width) for _ in depth)
            self.cross_queries = nn.ModuleList(nn.Linear(width, width) for _ in depth)
            self.cross_memories = nn.ModuleList(nn.Linear(width, 2 * width, False) for _ in depth)

    def source(self, clauses: Clauses, grounds: Grounds | None) -> Source:
        """Embeds the memory. With `grounds`, also plans which facts to state."""
        condition = self.act(clauses.act)
        keys = self.relation(clauses.relations) + self.featuring(clauses.features)
        values = self.drop(self.value(clauses.values))
        words, words_allowed, plan = [], None, None
        if grounds is not None:
            condition = condition + take(grounds.query, clauses.example)
            keys = keys + take(self.head(grounds.candidates), clauses.head)
            words = [Memory(*f(grounds.words).chunk(2, -1)) for f in self.cross_memories]
            # Padding sees every word, since attention to none is NaN in some kernels.
            example = clauses.example[..., None]
            words_allowed = (example == grounds.word_owner[:, None]) | (example < 0)
        keys = self.key_norm(keys + self.key(F.relu(self.key_hidden(keys + values))))
        memory = Memory(keys, self.value_norm(values + keys))
        groups = one_hot(clauses.first, keys.shape[1])
        pooled = groups.mT @ memory.values / groups.sum(1).clamp(min=1)[..., None]
        if grounds is not None:
            prior = take(F.logsigmoid(grounds.carried), clauses.head)
            plan = self.planner.plan(clauses, keys, take(condition, clauses.owner), prior, groups)
        allowed = owned(condition.shape[1], clauses.owner)
        pointers, copies = self.pointer(keys), self.copy_input(pooled)
        return Source(
            condition, memory, pointers, allowed, groups, copies, words, words_allowed, plan
        )

    def forward(
        self, replies: Replies, source: Source
    ) -> Float[Tensor, "packs places vocab_and_facts"]:
        """The logits of the target replies."""
        fed, earlier = fed_tokens(replies), same_segment(replies.owner).tril()
        trail = trails(fed - self.vocab_size, earlier, source.groups.shape[1])
        x = self._embed(fed, replies.position, trail, replies.owner, source)
        for index, layer in enumerate(self.layers):
            x = layer(self._read_dialog(index, x, replies.owner, source), earlier)
        return self._logits(x, trail, replies.owner, source)

    def empty_cache(self, count: int, length: int, source: Source) -> Any:
        """The state of `count` hypotheses, from all packs, before their first word."""
        layers: Any = self.layers
        trail = source.groups.new_zeros(count, 2, source.groups.shape[1])
        return [layer.empty_cache(count, length) for layer in layers], trail

    def step(
        self,
        cache: Any,
        tokens: Int[Tensor, " hypotheses"],
        place: int,
        rows: Int[Tensor, "packs rows"],
        source: Source,
    ) -> tuple[Float[Tensor, "hypotheses vocab_and_facts"], Any]:
        """The logits at `place` of the clauses `rows`, given the token before it."""
        layers: Any = self.layers
        tokens = tokens.view_as(rows)
        trail = extended(cache[1].unflatten(0, rows.shape), tokens - self.vocab_size)
        x = self._embed(tokens, place, trail, rows, source)
        for index, layer in enumerate(layers):
            x = self._read_dialog(index, x, rows, source)
            x = layer.step(x.flatten(0, 1), cache[0][index], place).view_as(x)
        return self._logits(x, trail, rows, source).flatten(0, 1), (cache[0], trail.flatten(0, 1))

    def _embed(
        self, tokens: Tensor, position: Tensor | int, trail: Trail, rows: Tensor, source: Source
    ) -> Tensor:
        copied = tokens >= self.vocab_size
        x = self.words(tokens * ~copied, position) + take(source.condition, rows)
        x = self.drop(x + take(source.copies, tokens - self.vocab_size) * copied[..., None])
        if source.plan is None:
            return x
        return x + self.drop(pending(source.plan, trail, take(source.allowed, rows)))

    def _read_dialog(self, index: int, x: Tensor, rows: Tensor, source: Source) -> Tensor:
        if source.words_allowed is None:
            return x
        query = self.cross_queries[index](self.cross_norms[index](x))
        allowed = take(source.words_allowed, rows)
        return x + self.drop(attend(query, *source.words[index], allowed, self.heads))

    def _logits(self, x: Tensor, trail: Trail, rows: Tensor, source: Source) -> Tensor:
        allowed, x = take(source.allowed, rows), self.norm(x)
        focus = 0.0 if source.plan is None else self.planner.focus(source.plan, trail, x)
        x = self.reader(x, source.memory, allowed, focus).query
        scores = (x @ source.pointers.mT).float() * x.shape[-1] ** -0.5 + focus
        scores = torch.where(allowed, scores, MASKED)
        top = scores.detach().amax(-1, keepdim=True)
        pooled = (((scores - top).exp() @ source.groups).float() + 1e-20).log() + top
        firsts = source.groups.diagonal(dim1=1, dim2=2)[:, None] > 0
        copies = torch.where(allowed & firsts, pooled, MASKED)
        return torch.cat([self.words.logits(x).float(), copies], dim=-1)
