"""Feature alignment and the fused query (section 3.2.1)."""

from collections.abc import Sequence

import torch
from jaxtyping import Float
from torch import Tensor, nn

from jaxdlg.models import inputs
from jaxdlg.models.states import Encoded
from jaxdlg.torch.layers import masked_softmax, unit
from jaxdlg.torch.tensors import owned


def word_patch_cosines(
    encoded: Encoded, utterances: inputs.Utterances
) -> Float[Tensor, "packs words slices"]:
    """Eq. 7's cosine of each word with the patches of its own utterance; 0 without a picture."""
    pictured = utterances.picture_owner[:, None]
    own = (utterances.word_owner[..., None] == pictured) & (pictured >= 0)
    cosines = torch.einsum("bwd,bpsd->bwps", unit(encoded.words), unit(encoded.patches))
    return (cosines.float() * own[..., None]).sum(2)


def aligned_entities(
    encoded: Encoded, utterances: inputs.Utterances
) -> Float[Tensor, "packs utterances width"]:
    """Each utterance's words, weighted by how well they align with any of its patches."""
    own = owned(utterances.speaker.shape[1], utterances.word_owner)
    best = word_patch_cosines(encoded, utterances).amax(-1)
    return masked_softmax(best[:, None] * inputs.SHARPNESS, own) @ encoded.words


class QueryFusion(nn.Module):
    """Q: f([CLS]) fused with the aligned entities of the last round and of those before it."""

    def __init__(self, width: int, rounds: int) -> None:
        super().__init__()
        self.fuse, self.norm = nn.Linear(min(rounds, 2) * width, width), nn.LayerNorm(width)

    def forward(
        self, encoded: Sequence[Encoded], rounds: Sequence[inputs.Utterances]
    ) -> Float[Tensor, "packs examples width"]:
        *earlier, last = (aligned_entities(*pair) for pair in zip(encoded, rounds, strict=True))
        entities = torch.cat([last, sum(earlier[1:], earlier[0])], -1) if earlier else last
        return self.norm(encoded[-1].cls + self.fuse(entities))
