"""The prior and the contrastive loss of `jaxdlg.models.carryover_prior`."""

import torch
import torch.nn.functional as F
from jaxtyping import Bool, Float, Int
from torch import Tensor, nn

from jaxdlg.models.carryover_inputs import MARGINS
from jaxdlg.tasks.carryover.encoding import IS_ITEM, ITEM, SLOT
from jaxdlg.tasks.carryover.settings import PRIOR_WEIGHTS, RULE_LOGIT
from jaxdlg.torch.layers import MASKED
from jaxdlg.torch.losses import Loss, summed
from jaxdlg.torch.tensors import owned, take


class Prior(nn.Module):
    """Logits from the evidence alone: a slot's from the rule, and an item's from its score.

    `support` is the log-odds that any item is meant. Where one is, the items share that chance by
    a softmax. Where `several` are, each has it in full if its score is near the best.
    """

    def __init__(self) -> None:
        super().__init__()
        self.weights = nn.Parameter(torch.tensor(PRIOR_WEIGHTS))

    def forward(
        self,
        features: Float[Tensor, "packs candidates features"],
        segments: Int[Tensor, "packs candidates"],
        support: Float[Tensor, "packs examples"],
        several: Bool[Tensor, "packs examples"],
    ) -> Float[Tensor, "packs candidates"]:
        is_item = features[..., IS_ITEM] > 0
        scores = (features[..., ITEM] * self.weights).sum(-1)  # Autocast would round a product.
        member = owned(support.shape[1], segments) & is_item[:, None]
        shown = torch.where(member, scores[:, None], MASKED)
        best, worst = shown.amax(-1), torch.where(member, scores[:, None], -MASKED).amin(-1)
        bar = best - ((best - worst) / 2).clamp(*MARGINS)
        behind = shown - best[..., None]
        leads = (behind == 0).float()
        rivals = (behind.exp() - leads).sum(-1) + (leads.sum(-1) - 1)
        one = scores - take(best, segments) - take(rivals.log1p(), segments)
        each = F.logsigmoid(scores - take(bar, segments))
        chance = torch.where(take(several, segments), each, one)
        chance = (chance + take(F.logsigmoid(support), segments)).clamp(max=-1e-6)
        rule = RULE_LOGIT * (2 * features[..., SLOT.start] - 1)
        return torch.where(is_item, chance - torch.log(-torch.expm1(chance)), rule)


def contrastive_loss(
    pictures: Float[Tensor, "packs pairs width"],
    texts: Float[Tensor, "packs pairs width"],
    names: Int[Tensor, "packs pairs"],
    temperature: float,
    balance: float,
) -> Loss:
    """Eqs. 1 to 3 within each pack. `names` tells pictures apart, and is -1 for padding."""
    real, own = names >= 0, torch.eye(names.shape[1], dtype=torch.bool, device=names.device)
    allowed = (real[:, None] & (names[..., None] != names[:, None])) | own
    logits = (pictures @ texts.mT).float() / temperature
    to_text, to_picture = (
        -torch.where(allowed, side, MASKED).log_softmax(-1).diagonal(0, 1, 2)
        for side in (logits, logits.mT)
    )
    return summed(balance * to_text + (1 - balance) * to_picture, real)
