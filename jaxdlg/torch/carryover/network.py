"""Joins the prior, the decoder, the tagger and any unfrozen layers into one function of packs."""

from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor, nn

from jaxdlg.backbones import hub
from jaxdlg.models.carryover_inputs import Inputs
from jaxdlg.tasks.carryover import settings
from jaxdlg.tasks.carryover.encoding import FEATURES, IS_ITEM, ITEM, Encoder
from jaxdlg.tasks.carryover.item_evidence import SCALE
from jaxdlg.tasks.carryover.lexicon import Lexicon
from jaxdlg.tasks.carryover.settings import enlarged
from jaxdlg.torch import losses
from jaxdlg.torch.carryover.learnt import Carryover, CarryoverDecoder, Tagger
from jaxdlg.torch.carryover.prior import Prior, contrastive_loss
from jaxdlg.torch.dual import DualEncoder, embed_pictures, embed_texts
from jaxdlg.torch.layers import unit
from jaxdlg.torch.tensors import owned, take

Batch = dict[str, Any]  # What `Examples.pack` gives, as tensors with a leading axis of packs.


class Network(nn.Module):
    """`jaxdlg.tasks.carryover.network.Network`. Calling it gives each loss as (sum, weight)."""

    seen: Tensor

    def __init__(self, encoder: Encoder[DualEncoder], lexicon: Lexicon) -> None:
        super().__init__()
        model = self._model = encoder.model
        settings.check(model)
        self._known = lexicon.saw_items, lexicon.saw_slots
        self.register_buffer("seen", torch.tensor(settings.seen_features(model)), persistent=False)
        name = model.sentence_encoder
        sentence = hub.settings(name)["hidden_size"] if name else 0
        sizes = (
            2 * model.embedding + model.picture * lexicon.width + 3 * sentence,
            FEATURES + 1,
            2 * model.embedding + model.utterance * lexicon.width + 2 * sentence,
        )
        decoder = CarryoverDecoder(sizes, model.width, model.heads, model.layers, model.dropout)
        self.carryover = Carryover(lexicon.size, model.embedding, model.dropout, decoder)
        if model.evidence:
            self.prior = Prior()
        if lexicon.keys:
            self.tagger = Tagger(lexicon.size, len(lexicon.keys), len(lexicon.intentions))
        if model.unfrozen:
            self._family = encoder.dual.family
            self.text = encoder.dual.top("text", model.unfrozen)
            self.picture = encoder.dual.top("picture", model.unfrozen)

    def logits(self, batch: Batch) -> Float[Tensor, "packs candidates"]:
        return self._logits(self._tuned(batch))

    def forward(self, batch: Batch) -> dict[str, losses.Loss]:
        batch, model = self._tuned(batch), self._model
        logits, real = self._logits(batch), batch["segments"] < batch["dialog"].shape[1]
        found = {"carryover": losses.binary_cross_entropy(logits, batch["labels"], real)}
        if "tagged" in batch:
            said = batch["tagged"] > 0
            tags, named = self.tagger(batch["tagged"])
            found["tags"] = losses.cross_entropy(tags, batch["tags"], said)
            spoken = said[..., :1].expand_as(named)
            found["intentions"] = losses.binary_cross_entropy(named, batch["intentions"], spoken)
        if model.contrastive:
            tuned = batch["tuned"]
            pictures = take(batch["pictures"], tuned["targets"])
            pairs = pictures, take(batch["utterance"], tuned["slots"]), tuned["names"]
            found["contrastive"] = contrastive_loss(*pairs, model.temperature, model.balance)
        return found

    def _logits(self, batch: Batch) -> Tensor:
        model, segments, slots = self._model, batch["segments"], batch["dialog"].shape[1]
        features = batch["features"] * self.seen
        prior = features.new_zeros(segments.shape)
        if model.evidence:
            prior = self.prior(features, segments, batch["support"], batch["several"])
            # A kind of candidate that training lacked is left to the prior alone.
            known = torch.where(features[..., IS_ITEM] > 0, *self._known)
            segments = torch.where(known, segments, slots)
        features = torch.cat([features, torch.tanh(prior.detach() / 4)[..., None]], -1)
        vectors, context = [features[..., :0]], [features.new_zeros(len(segments), slots, 0)]
        if model.picture:
            vectors.append(enlarged(batch["pictures"]))
        if model.utterance:
            context.append(enlarged(batch["utterance"]))
        if model.sentence_encoder:
            target, source = enlarged(batch["meanings"]).unbind(2)
            vectors += [target, source, target * source]
            context += enlarged(batch["sentences"]).unbind(2)
        joined = torch.cat(context, -1), batch["words"], torch.cat(vectors, -1)
        inputs = Inputs(batch["dialog"], batch["intent"], *joined, features, segments, None, None)
        return prior + self.carryover(inputs) * (segments < slots)

    def _tuned(self, batch: Batch) -> Batch:
        """Moves the embeddings and their cosine as far as the unfrozen layers have moved."""
        if not self._model.unfrozen:
            return batch
        tuned, before = batch["tuned"], (batch["utterance"], batch["pictures"])
        states, ids = tuned["text_states"].flatten(0, 1), tuned["ids"].flatten(0, 1)
        texts = embed_texts(self.text, self._family, states, ids)
        moved = embed_pictures(self.picture, tuned["picture_states"].flatten(0, 1))
        spoken = owned(before[0].shape[1], tuned["slots"]).any(-1, keepdim=True)
        utterance = _added(before[0] * ~spoken, tuned["slots"], texts)
        moved = moved.view_as(tuned["frozen"]) - tuned["frozen"]
        pictures = unit(_added(before[1], tuned["rows"], moved))
        old, new = (
            (take(said, batch["segments"]) * shown).sum(-1)
            for said, shown in (before, (utterance, pictures))
        )
        features = batch["features"].clone()
        features[..., ITEM.start] += SCALE * (new - old)
        return batch | {"utterance": utterance, "pictures": pictures, "features": features}


def _added(x: Float[Tensor, "packs rows width"], rows: Tensor, more: Tensor) -> Tensor:
    """`x` with `more` added at `rows`. Padding's row is one past the last."""
    index = rows[..., None].expand(-1, -1, x.shape[-1])
    return nn.functional.pad(x, (0, 0, 0, 1)).scatter_add(1, index, more.view(index.shape))[:, :-1]
