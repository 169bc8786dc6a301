"""Which facts a reply should state, and how far the reply has got with them."""

from typing import TypeAlias

import torch
import torch.nn.functional as F
from jaxtyping import Bool, Float, Int
from torch import Tensor, nn

from jaxdlg.models.joined_inputs import Clauses
from jaxdlg.models.states import Plan
from jaxdlg.torch.layers import masked_softmax, same_segment
from jaxdlg.torch.tensors import take

Trail: TypeAlias = Float[Tensor, "packs places 2 facts"]
"""The values copied so far, and the last of them, each marked at its first fact."""

_TIES = 3  # Facts are tied by their value, their candidate and their cell.


def one_hot(index: Int[Tensor, "*shape"], count: int) -> Float[Tensor, "*shape count"]:
    """All zeros for a negative index."""
    return (index[..., None] == torch.arange(count, device=index.device)).float()


def trails(
    copies: Int[Tensor, "packs places"], earlier: Bool[Tensor, "packs places places"], facts: int
) -> Trail:
    """The trail at each place of whole replies. `copies` is negative for a word."""
    marks, places = one_hot(copies, facts), torch.arange(copies.shape[1], device=copies.device)
    # A reply's first place is never a copy, so it stands in where there has been none.
    last = (earlier * (1 + places * (copies >= 0))[:, None]).argmax(-1)
    return torch.stack([(earlier.float() @ marks).clamp(max=1).float(), take(marks, last)], dim=2)


def extended(trail: Trail, copies: Int[Tensor, "packs places"]) -> Trail:
    """The trail one place later."""
    marks, (seen, last) = one_hot(copies, trail.shape[-1]), trail.unbind(2)
    return torch.stack([seen.maximum(marks), marks.where(copies[..., None] >= 0, last)], dim=2)


def pending(
    plan: Plan, trail: Trail, allowed: Bool[Tensor, "packs places facts"]
) -> Float[Tensor, "packs places width"]:
    """The notes of the planned facts whose values have not been copied yet."""
    due = 1 - trail[:, :, 0] @ plan.same_value
    return (allowed * plan.logits.sigmoid()[:, None] * due) @ plan.notes


class Planner(nn.Module):
    """Plans the facts, and steers each copy by those before it: to the same row, say."""

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.asked, self.hidden = nn.Linear(width, 2 * width), nn.Linear(width, width)
        self.head, self.note = nn.Linear(width, 1), nn.Linear(width, width)
        self.gates, self.drop = nn.Linear(width, 2 * _TIES), nn.Dropout(dropout)

    def plan(
        self,
        clauses: Clauses,
        keys: Float[Tensor, "packs facts width"],
        query: Float[Tensor, "packs facts width"],
        prior: Float[Tensor, "packs facts"],
        groups: Float[Tensor, "packs facts facts"],
    ) -> Plan:
        """`prior` is the log-probability that a fact's candidate is in play."""
        shift, gain = self.asked(query).chunk(2, -1)
        hidden = F.relu(self.hidden(keys * (1 + gain) + shift))
        logits = self.head(self.drop(hidden))[..., 0] + prior
        sources = masked_softmax(F.logsigmoid(logits).detach()[:, None], groups.mT > 0)
        parts = torch.stack([same_segment(clauses.head), same_segment(clauses.cell)], dim=1)
        return Plan(logits, self.note(keys), sources, groups.mT, parts.float())

    def focus(
        self, plan: Plan, trail: Trail, states: Float[Tensor, "packs places width"]
    ) -> Float[Tensor, "packs places facts"]:
        """What is added to each fact's score."""
        ties = (self.gates(states).unflatten(-1, (_TIES, 2)) @ trail).transpose(1, 2)
        tied = (ties[:, 1:] @ plan.sources[:, None] @ plan.same_part).sum(1)
        return F.logsigmoid(plan.logits)[:, None] + ties[:, 0] @ plan.same_value + tied
