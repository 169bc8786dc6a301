"""Key-value reasoning over triples (UniTranSeR's section 3.2.2)."""

import torch
from jaxtyping import Bool, Float
from torch import Tensor, nn

from jaxdlg.models.states import Memory, Reading
from jaxdlg.torch.layers import masked_softmax


def knowledge_query(
    query: Float[Tensor, "packs queries width"],
    memory: Memory,
    allowed: Bool[Tensor, "packs queries triples"],
    focus: Float[Tensor, "packs #queries triples"] | float = 0.0,
) -> tuple[Float[Tensor, "packs queries width"], Float[Tensor, "packs queries triples"]]:
    """Eqs. 9 and 10: (V_T, alpha). Scores are divided by the root of the width, then `focus`ed."""
    weights = masked_softmax(query @ memory.keys.mT * query.shape[-1] ** -0.5 + focus, allowed)
    return weights @ memory.values, weights


class MultiHop(nn.Module):
    """Repeats the knowledge query. The next query is the last one plus what it read."""

    def __init__(self, hops: int, width: int) -> None:
        super().__init__()
        self.ask = nn.ModuleList(nn.Linear(width, width) for _ in range(hops))
        self.update = nn.ModuleList(nn.Linear(width, width) for _ in range(hops))
        self.norm = nn.ModuleList(nn.LayerNorm(width) for _ in range(hops))

    def forward(
        self,
        query: Float[Tensor, "packs queries width"],
        memory: Memory,
        allowed: Bool[Tensor, "packs queries triples"],
        focus: Float[Tensor, "packs #queries triples"] | float = 0.0,
    ) -> Reading:
        total, weights = torch.zeros_like(query), []
        for ask, update, norm in zip(self.ask, self.update, self.norm, strict=True):
            value, attention = knowledge_query(ask(query), memory, allowed, focus)
            query, total = norm(query + update(value)), total + value
            weights.append(attention)
        return Reading(total, query, torch.stack(weights, dim=-2))
