"""The HTR decoder (section 3.3)."""

from typing import Any

import torch
from jaxtyping import Float, Int
from torch import Tensor, nn

from jaxdlg.models import inputs
from jaxdlg.record import Route
from jaxdlg.torch.decoding import fed_tokens
from jaxdlg.torch.layers import Words, same_segment, transformer_stack
from jaxdlg.torch.tensors import take
from jaxdlg.torch.unitranser.recurrent import read_segments


class Hierarchy(nn.Module):
    """The decoder's input for each kind of reply: f([CLS]), FC([CLS]; V_T), or that with V_I."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.knowledge, self.pointer = nn.Linear(2 * width, width), nn.Linear(width, width)

    def forward(
        self,
        route: Int[Tensor, "packs examples"],
        cls: Float[Tensor, "packs examples width"],
        knowledge: Float[Tensor, "packs examples width"],
        pointer: Float[Tensor, "packs examples width"],
    ) -> Float[Tensor, "packs examples width"]:
        aware, route = self.knowledge(torch.cat([cls, knowledge], -1)), route[..., None]
        pictures = self.pointer(pointer) * (route == int(Route.MULTIMODAL))
        return torch.where(route == int(Route.GENERAL), cls, aware + pictures)


class HTRDecoder(nn.Module):
    """One causal stack for all kinds of reply. Its input vector is added at every place."""

    def __init__(
        self, width: int, heads: int, depth: int, transformer: bool, dropout: float
    ) -> None:
        super().__init__()
        self.layers: Any = transformer_stack(depth if transformer else 0, width, heads, dropout)
        self.gru = None if transformer else nn.GRU(width, width)
        self.norm = nn.LayerNorm(width)

    def forward(
        self,
        words: Words,
        replies: inputs.Replies,
        condition: Float[Tensor, "packs examples width"],
    ) -> Float[Tensor, "packs places width"]:
        """The states behind Eq. 1's logits."""
        x = words(fed_tokens(replies), replies.position)
        alone = condition.shape[1] == 1  # Padding then comes last, where no real place sees it.
        x = x + (condition if alone else take(condition, replies.owner))
        if self.gru is not None:
            return self.norm(read_segments(self.gru, x, replies.owner))
        allowed = None if alone else same_segment(replies.owner).tril()
        for layer in self.layers:
            x = layer(x, allowed, causal=alone)
        return self.norm(x)

    def empty_cache(self, count: int, length: int) -> Any:
        """The state of `count` replies before their first word."""
        if self.gru is not None:
            return self.norm.weight.new_zeros(count, self.gru.hidden_size)
        return [layer.empty_cache(count, length) for layer in self.layers]

    def step(
        self, x: Float[Tensor, "replies width"], cache: Any, place: int
    ) -> tuple[Float[Tensor, "replies width"], Any]:
        """The state at `place`, given its input."""
        if self.gru is not None:
            x = cache = self.gru(x[None], cache[None].to(x.dtype))[1][0]
        for index, layer in enumerate(self.layers):
            x = layer.step(x, cache[index], place)
        return self.norm(x), cache
