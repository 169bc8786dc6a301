"""The UTS encoder (section 3.1)."""

from typing import NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor, nn

from jaxdlg.models import inputs
from jaxdlg.models.states import Encoded
from jaxdlg.torch.layers import Words, same_segment, transformer_stack
from jaxdlg.torch.unitranser.embedders import ImageEmbedder
from jaxdlg.torch.unitranser.recurrent import read_segments

MARKERS = (inputs.CLS, inputs.TXT, inputs.IMG, inputs.KNG)


class Embedded(NamedTuple):
    """What every pass through the encoder shares."""

    markers: Float[Tensor, "4 width"]
    triples: Float[Tensor, "packs triples width"]  # Key plus value.


class UTSEncoder(nn.Module):
    """Eq. 2: H = f([CLS] h_t [TXT] h_v [IMG] h_k [KNG]). A mask keeps utterances apart."""

    def __init__(
        self,
        width: int,
        heads: int,
        text_layers: int,
        layers: int,
        transformer: bool,
        dropout: float,
    ) -> None:
        super().__init__()
        self.text = transformer_stack(text_layers, width, heads, dropout)
        if transformer:
            self.unified = transformer_stack(layers, width, heads, dropout)
        else:
            self.unified = nn.ModuleList([nn.GRU(width, width // 2, bidirectional=True)])
        self.speaker = nn.Embedding(3, width)
        self.text_norm, self.norm = nn.LayerNorm(width), nn.LayerNorm(width)

    def forward(
        self,
        words: Words,
        images: ImageEmbedder,
        utterances: inputs.Utterances,
        embedded: Embedded,
        carried: Float[Tensor, "packs utterances width"] | None = None,
    ) -> Encoded:
        """Encodes a round. `carried` is the previous round's [CLS]."""
        cls, txt, img, kng = embedded.markers
        carried = cls if carried is None else carried
        text = words(utterances.words, utterances.word_position)
        for layer in self.text:
            text = layer(text, same_segment(utterances.word_owner))
        patches = images(utterances.patches, utterances.geometry)
        links = utterances.links / utterances.links.sum(-1, keepdim=True).clamp(min=1)
        parts = [
            carried + self.speaker(utterances.speaker),
            self.text_norm(text) + txt,
            patches.flatten(1, 2) + img,
            links @ embedded.triples + kng,
        ]
        packs, count = utterances.speaker.shape
        owners = [
            torch.arange(count, device=text.device).expand(packs, count),
            utterances.word_owner,
            utterances.picture_owner.repeat_interleave(inputs.SLICES, 1),
            utterances.link_owner,
        ]
        x, owner = torch.cat(parts, 1), torch.cat(owners, 1)
        allowed = same_segment(owner)
        for layer in self.unified:
            x = read_segments(layer, x, owner) if isinstance(layer, nn.GRU) else layer(x, allowed)
        summary, text, seen, _ = self.norm(x).split([part.shape[1] for part in parts], 1)
        spoken = utterances.speaker[..., None] > 0
        return Encoded(torch.where(spoken, summary, carried), text, seen.reshape(patches.shape))
