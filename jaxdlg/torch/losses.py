"""Losses that several models use. Each returns (sum, weight) over all packs."""

from collections.abc import Mapping

import torch
import torch.nn.functional as F
from jaxtyping import Bool, Float, Int
from torch import Tensor

Loss = tuple[Float[Tensor, ""], Float[Tensor, ""]]


def summed(losses: Float[Tensor, " *places"], counted: Bool[Tensor, " *places"]) -> Loss:
    """The sum and number of the places that count."""
    return torch.where(counted, losses, 0).sum(), counted.sum(dtype=torch.float32)


def cross_entropy(
    logits: Float[Tensor, "*places classes"],
    labels: Int[Tensor, " *places"],
    counted: Bool[Tensor, " *places"],
) -> Loss:
    """Negative log-likelihood."""
    labels = torch.where(counted, labels, -1).flatten()
    total = F.cross_entropy(logits.flatten(0, -2), labels, ignore_index=-1, reduction="sum")
    return total, counted.sum(dtype=torch.float32)


def binary_cross_entropy(
    logits: Float[Tensor, " *places"],
    labels: Bool[Tensor, " *places"],
    counted: Bool[Tensor, " *places"],
) -> Loss:
    """Yes-or-no decisions."""
    losses = F.binary_cross_entropy_with_logits(logits.float(), labels.float(), reduction="none")
    return summed(losses, counted)


def total_loss(losses: Mapping[str, Loss], weights: Mapping[str, float]) -> Float[Tensor, ""]:
    """What training minimises: the weighted sum of each loss's mean."""
    means = [weights[name] * total / count.clamp(min=1) for name, (total, count) in losses.items()]
    return torch.stack(means).sum()
