"""The encoders and decoder of `jaxdlg.models.carryover`, and its tagger."""

from typing import ClassVar

import torch
import torch.nn.functional as F
from jaxtyping import Float, Int
from torch import Tensor, nn

from jaxdlg.models.carryover_inputs import TAGGER_DROPOUT, TAGGER_WIDTH, WINDOW, Inputs
from jaxdlg.torch.layers import same_segment, transformer_stack
from jaxdlg.torch.tensors import take


class CarryoverDecoder(nn.Module):
    """The self-attention decoder: a logit for each candidate, in view of the others."""

    flax_names: ClassVar = {"layers": "TransformerLayer", "norm": "LayerNorm_0"}

    def __init__(
        self, sizes: tuple[int, int, int], width: int, heads: int, layers: int, dropout: float
    ) -> None:
        """`sizes` are those of a candidate, its features and its context."""
        super().__init__()
        self.candidate, self.features = nn.Linear(sizes[0], width), nn.Linear(sizes[1], width)
        self.context = nn.Linear(sizes[2], 2 * width)
        self.layers = transformer_stack(layers, width, heads, dropout)
        self.norm, self.drop = nn.LayerNorm(width), nn.Dropout(dropout)
        self.hidden, self.logit = nn.Linear(width, width), nn.Linear(width, 1)

    def forward(
        self,
        candidates: Float[Tensor, "packs candidates size"],
        features: Float[Tensor, "packs candidates features"],
        context: Float[Tensor, "packs examples context"],
        segments: Int[Tensor, "packs candidates"],
    ) -> Float[Tensor, "packs candidates"]:
        x = self.candidate(self.drop(candidates)) + self.features(features)
        context = self.context(self.drop(context))
        shift, gain = (context if context.shape[1] == 1 else take(context, segments)).chunk(2, -1)
        x, allowed = x * (1 + gain) + shift, same_segment(segments)
        for layer in self.layers:
            x = layer(x, allowed)
        return self.logit(self.drop(F.relu(self.hidden(self.norm(x)))))[..., 0]


class Carryover(nn.Module):
    """The slot, dialog and intent encoders, and the decoder."""

    flax_names: ClassVar = {"decoder": "CarryoverDecoder_0"}

    def __init__(
        self, vocabulary: int, embedding: int, dropout: float, decoder: CarryoverDecoder
    ) -> None:
        super().__init__()
        self.words, self.drop = nn.Embedding(vocabulary, embedding), nn.Dropout(dropout)
        self.lstm, self.decoder = nn.LSTM(embedding, embedding, batch_first=True), decoder

    def forward(self, inputs: Inputs) -> Float[Tensor, "packs candidates"]:
        context = [self._dialog(inputs.dialog), self._average(inputs.intent), inputs.context]
        candidates = [self._average(inputs.words).flatten(2), inputs.vectors]
        return self.decoder(
            torch.cat(candidates, -1), inputs.features, torch.cat(context, -1), inputs.segments
        )

    def _dialog(self, words: Int[Tensor, "packs examples length"]) -> Tensor:
        rows = words.flatten(0, 1)
        states, lengths = self.lstm(self.drop(self.words(rows)))[0], (rows > 0).sum(1, keepdim=True)
        last = states.take_along_dim((lengths - 1).clamp(min=0)[..., None], 1)[:, 0]
        return (last * (lengths > 0)).unflatten(0, words.shape[:2])

    def _average(self, words: Int[Tensor, "*bags words"]) -> Tensor:
        sums = F.embedding_bag(words.flatten(0, -2), self.words.weight, mode="sum", padding_idx=0)
        return sums.unflatten(0, words.shape[:-1]) / (words > 0).sum(-1, keepdim=True).clamp(min=1)


class Tagger(nn.Module):
    """Logits of each word's slot key (0 for none), and of the utterance's intentions."""

    flax_names: ClassVar = {"words": "Embed_0"}

    def __init__(self, vocabulary: int, keys: int, intentions: int) -> None:
        super().__init__()
        width = TAGGER_WIDTH
        self.words, self.drop = nn.Embedding(vocabulary, width // 2), nn.Dropout(TAGGER_DROPOUT)
        self.window = nn.Linear(WINDOW * (width // 2), width)
        self.key, self.intention = nn.Linear(width, keys + 1), nn.Linear(width, intentions or 1)

    def forward(
        self, words: Int[Tensor, "*examples length"]
    ) -> tuple[Float[Tensor, "*examples length keys"], Float[Tensor, "*examples intentions"]]:
        real = (words > 0)[..., None]
        x = F.pad(self.words(words) * real, (0, 0, WINDOW // 2, WINDOW // 2))
        x = F.relu(self.window(self.drop(x.unfold(-2, WINDOW, 1).mT.flatten(-2)))) * real
        return self.key(x), self.intention(x.amax(-2))
