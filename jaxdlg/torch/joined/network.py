"""The joined model: carryover picks what is in play, and the decoder copies from that memory."""

import functools
from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
from jaxtyping import Float, Int
from torch import Tensor, nn

from jaxdlg.backbones.spec import Spec
from jaxdlg.models.joined_inputs import AGES, Clauses, Labels, Scene, Tokens
from jaxdlg.models.search import Search
from jaxdlg.models.states import Grounds
from jaxdlg.tasks.joined.layout import Layout
from jaxdlg.torch.decoding import decode
from jaxdlg.torch.joined.copying import CopyDecoder
from jaxdlg.torch.layers import masked_softmax, same_segment, transformer_stack
from jaxdlg.torch.losses import Loss, binary_cross_entropy, cross_entropy
from jaxdlg.torch.tensors import owned, take
from jaxdlg.torch.tower import Layer


class Decided(NamedTuple):
    """Carryover's logits, and the states behind them."""

    intentions: Float[Tensor, "packs examples intentions"]
    grounds: Grounds


class Joined(nn.Module):
    """Three stages, between which a caller may act: `read`, `carry` and `generate`."""

    def __init__(self, shape: Mapping[str, Any], layout: Layout) -> None:
        """`shape` is the content of the asset joined.json."""
        super().__init__()
        spec, width, dropout = Spec(**shape["encoder"]), shape["width"], shape["dropout"]
        self.grounded = shape["grounded"]  # Whether the decoder sees the dialog.
        self.input_norm = nn.LayerNorm(spec.width, spec.epsilon)
        self.layers = nn.ModuleList(Layer(spec, dropout) for _ in range(spec.depth))
        self.tagger = nn.Linear(spec.width, shape["tags"])
        self.narrow, self.naming = nn.Linear(spec.width, width), nn.Linear(spec.width, width)
        self.asking = nn.Linear(spec.width, spec.width)
        self.linking, self.finding = nn.Linear(width, width), nn.Linear(width, width)
        self.summing, self.agreeing = nn.Linear(width, width), nn.Linear(width, width)
        self.featuring = nn.Linear(layout.candidate_features, width)
        self.situating = nn.Linear(layout.situation_features, width)
        self.age = nn.Embedding(AGES, width)
        self.carryover = transformer_stack(shape["carry_layers"], width, shape["heads"], dropout)
        self.norm, self.drop = nn.LayerNorm(width), nn.Dropout(dropout)
        self.carry_head = nn.Linear(width, 1)
        self.intention_head = nn.Linear(width, shape["intentions"])
        self.decoder = CopyDecoder(shape, spec.width, layout.fact_features)

    def read(
        self, tokens: Tokens
    ) -> tuple[Float[Tensor, "packs tokens encoder"], Float[Tensor, "packs tokens tags"]]:
        """The pretrained encoder's states, and the tagger's logits."""
        x, allowed = self.drop(self.input_norm(tokens.vectors)), same_segment(tokens.owner)
        for layer in self.layers:
            x = layer(x, allowed)
        return x, self.tagger(x)

    def carry(
        self, tokens: Tokens, states: Float[Tensor, "packs tokens encoder"], scene: Scene
    ) -> Decided:
        """Decides on all candidates jointly, by self-attention over them and the words."""
        candidates, count = scene.candidates, tokens.owner.shape[1]
        situation, names = self.situating(scene.situation), candidates.names
        words = self.narrow(states) + self.age(tokens.age) + take(situation, tokens.owner)
        links = candidates.links / candidates.links.sum(-1, keepdim=True).clamp(min=1)
        # Each candidate looks for its own name, which carries over to names that are new.
        scores = (names + self.asking(names)) @ states.mT * states.shape[-1] ** -0.5
        found = masked_softmax(scores, candidates.owner[..., None] == tokens.owner[:, None])
        first = owned(situation.shape[1], tokens.owner).int().argmax(-1)
        what = self.naming(names) + self.featuring(candidates.features)
        said = self.linking(links @ words) + self.finding(found @ words)
        said = said + take(self.summing(take(words, first)), candidates.owner)
        slots = what + said + self.agreeing(what * said)
        x = torch.cat([words, slots + take(situation, candidates.owner)], dim=1)
        allowed = same_segment(torch.cat([tokens.owner, candidates.owner], dim=1))
        for layer in self.carryover:
            x = layer(x, allowed)
        x = self.norm(x)
        query, logits = take(x, first), self.carry_head(x[:, count:])[..., 0]
        grounds = Grounds(query, x[:, :count], tokens.owner, x[:, count:], logits)
        return Decided(self.intention_head(query), grounds)

    @torch.no_grad()
    def generate(
        self,
        clauses: Clauses,
        grounds: Grounds | None,
        ids: Int[Tensor, "packs clauses"],
        search: Search,
    ) -> Int[Tensor, "packs replies length"]:
        """Writes each clause. A token from `vocab_size` up copies the value of that fact."""
        source, (packs, count) = self.decoder.source(clauses, grounds), ids.shape
        rows = torch.arange(count, device=ids.device).repeat_interleave(search.width)
        step = functools.partial(self.decoder.step, rows=rows.expand(packs, -1), source=source)
        cache = self.decoder.empty_cache(packs * len(rows), search.length, source)
        return decode(step, cache, ids.flatten(), search).view(packs, -1, search.length)

    def forward(
        self, tokens: Tokens, scene: Scene, clauses: Clauses, labels: Labels
    ) -> dict[str, Loss]:
        """The training losses."""
        states, tags = self.read(tokens)
        intentions, grounds = self.carry(tokens, states, scene)
        source = self.decoder.source(clauses, grounds if self.grounded else None)
        replies = labels.replies
        examples = (labels.intentions[..., 0] >= 0).sum(dtype=torch.float32)

        def by_example(logits: Tensor, right: Tensor) -> Loss:
            return binary_cross_entropy(logits, right > 0, right >= 0)[0], examples

        logits = self.decoder(replies, source)
        losses = {
            "tags": cross_entropy(tags, labels.tags, labels.tags >= 0),
            "intention": by_example(intentions, labels.intentions),
            "carryover": by_example(grounds.carried, labels.carried),
            "text": cross_entropy(logits, replies.targets, replies.owner >= 0),
        }
        if source.plan is not None:
            losses["plan"] = by_example(source.plan.logits, labels.stated)
        return losses
