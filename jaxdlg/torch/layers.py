"""Layers that all models share."""

import math

import torch
import torch.nn.functional as F
from jaxtyping import Bool, Float, Int
from torch import Tensor, nn

from jaxdlg.models.inputs import PAD

MASKED = -1e9  # Finite, so that a row with nothing to attend to stays free of NaN.


def masked_softmax(
    scores: Float[Tensor, "*batch keys"], allowed: Bool[Tensor, "*#batch keys"]
) -> Float[Tensor, "*batch keys"]:
    """Softmax over the allowed places; all zeros where there are none."""
    return torch.where(allowed, scores.float(), MASKED).softmax(-1) * allowed


def unit(x: Float[Tensor, "*batch width"]) -> Float[Tensor, "*batch width"]:
    """Scales to length one, with a finite gradient at zero."""
    return x * torch.rsqrt(x.square().sum(-1, keepdim=True) + 1e-12)


def same_segment(segments: Int[Tensor, "packs length"]) -> Bool[Tensor, "packs length length"]:
    """The attention mask of packed rows: each place sees its own segment."""
    return segments[..., :, None] == segments[..., None, :]


def attend(
    queries: Float[Tensor, "batch queries width"],
    keys: Float[Tensor, "batch keys width"],
    values: Float[Tensor, "batch keys width"],
    allowed: Bool[Tensor, "#batch #queries keys"] | None,
    heads: int,
    causal: bool = False,
) -> Float[Tensor, "batch queries width"]:
    """Multi-head attention (Vaswani et al. 2017, Eq. 1). `causal` stands in for `allowed`."""
    split = (x.unflatten(-1, (heads, -1)).transpose(-2, -3) for x in (queries, keys, values))
    mask = None if allowed is None else allowed.unsqueeze(-3)
    mixed = F.scaled_dot_product_attention(*split, attn_mask=mask, is_causal=causal)  # type: ignore[misc]
    return mixed.transpose(-2, -3).flatten(-2)


Cache = tuple[Float[Tensor, "rows places width"], Float[Tensor, "rows places width"]]


class TransformerLayer(nn.Module):
    """Pre-norm self-attention, then a ReLU feed-forward layer four times as wide."""

    def __init__(self, width: int, heads: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.heads = heads
        self.attention_norm, self.feed_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.query, self.key = nn.Linear(width, width), nn.Linear(width, width, bias=False)
        self.value, self.out = nn.Linear(width, width), nn.Linear(width, width)
        self.up, self.down = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)
        self.drop = nn.Dropout(dropout)

    def forward(
        self,
        x: Float[Tensor, "batch length width"],
        allowed: Bool[Tensor, "#batch #length length"] | None,
        causal: bool = False,
    ) -> Float[Tensor, "batch length width"]:
        normed = self.attention_norm(x)
        seen = self.key(normed), self.value(normed)
        return self._mix(x, attend(self.query(normed), *seen, allowed, self.heads, causal))

    def empty_cache(self, rows: int, length: int) -> Cache:
        """Room for the keys and values of `length` places, in the precision they will have."""
        like = self.key(self.key.weight[:1])
        keys, values = (like.new_zeros(rows, length, like.shape[-1]) for _ in range(2))
        return keys, values

    def step(
        self, x: Float[Tensor, "rows width"], cache: Cache, place: int
    ) -> Float[Tensor, "rows width"]:
        """The causal layer at one place, whose key and value it writes into `cache`."""
        normed, (keys, values) = self.attention_norm(x), cache
        keys[:, place], values[:, place] = self.key(normed), self.value(normed)
        seen = keys[:, : place + 1], values[:, : place + 1]
        return self._mix(x, attend(self.query(normed)[:, None], *seen, None, self.heads)[:, 0])

    def _mix(self, x: Tensor, attended: Tensor) -> Tensor:
        x = x + self.drop(self.out(attended))
        return x + self.drop(self.down(F.relu(self.up(self.feed_norm(x)))))


def transformer_stack(depth: int, width: int, heads: int, dropout: float) -> nn.ModuleList:
    """`depth` layers of one size."""
    return nn.ModuleList(TransformerLayer(width, heads, dropout) for _ in range(depth))


class Words(nn.Module):
    """The word table, which encoder, memory and decoder share."""

    def __init__(self, vocab_size: int, positions: int, width: int) -> None:
        super().__init__()
        self.width = width
        self.table, self.position = nn.Embedding(vocab_size, width), nn.Embedding(positions, width)
        self.norm = nn.LayerNorm(width)

    def forward(
        self, tokens: Int[Tensor, "*shape"], position: Int[Tensor, "*#shape"] | int
    ) -> Float[Tensor, "*shape width"]:
        """LN(word + position)."""
        if isinstance(position, int):
            return self.norm(self.table(tokens) + self.position.weight[position])
        return self.norm(self.table(tokens) + self.position(position))

    def pooled(self, tokens: Int[Tensor, "*phrases length"]) -> Float[Tensor, "*phrases width"]:
        """A vector for each padded phrase, on the scale of a normalised one."""
        phrases = tokens.flatten(0, -2)
        total = F.embedding_bag(phrases, self.table.weight, mode="sum", padding_idx=PAD)
        count = (tokens != PAD).sum(-1, keepdim=True).clamp(min=1)
        return total.view(*tokens.shape[:-1], self.width) * torch.sqrt(self.width / count)

    def markers(self, *tokens: int) -> Float[Tensor, "tokens width"]:
        """Special tokens' vectors."""
        ids = torch.tensor(tokens, device=self.table.weight.device)
        return self.table(ids) * math.sqrt(self.width)

    def logits(self, states: Float[Tensor, "*shape width"]) -> Float[Tensor, "*shape vocab"]:
        """Scores every word against each state."""
        return F.linear(states, self.table.weight)
