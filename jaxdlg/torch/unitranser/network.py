"""UniTranSeR (Ma et al., ACL 2022): the UTS encoder, the FAIR layer and the HTR decoder.

Every tensor has a leading axis of packs. Packs of one example make an ordinary padded batch.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from jaxtyping import Bool, Float, Int
from torch import Tensor, nn

from jaxdlg.models import inputs
from jaxdlg.models.search import Search
from jaxdlg.models.states import Encoded
from jaxdlg.record import Route
from jaxdlg.torch.decoding import decode
from jaxdlg.torch.layers import MASKED, Words, unit
from jaxdlg.torch.losses import Loss, binary_cross_entropy, cross_entropy, summed
from jaxdlg.torch.memory import MultiHop, knowledge_query
from jaxdlg.torch.tensors import owned, take
from jaxdlg.torch.unitranser.decoder import Hierarchy, HTRDecoder
from jaxdlg.torch.unitranser.embedders import ImageEmbedder, KnowledgeEmbedder
from jaxdlg.torch.unitranser.encoder import MARKERS, Embedded, UTSEncoder
from jaxdlg.torch.unitranser.fair import QueryFusion, word_patch_cosines


class Understanding(NamedTuple):
    """What the encoder and the FAIR layer make of a context."""

    embedded: Embedded
    intention_logits: Float[Tensor, "packs examples intentions"]
    route: Int[Tensor, "packs examples"]
    condition: Float[Tensor, "packs examples width"]  # The decoder's input.
    picture_query: Float[Tensor, "packs examples width"]


class UniTranSeR(nn.Module):
    """The whole network. The five switches are Table 5's ablations."""

    routes: Tensor

    def __init__(
        self,
        *,
        vocab_size: int,
        positions: int,
        routes: Sequence[int],
        features: int,
        rounds: int,
        width: int,
        heads: int,
        text_layers: int,
        unified_layers: int,
        decoder_layers: int,
        hops: int,
        dropout: float,
        teacher_forcing: float,
        uts_transformer: bool,
        htr_transformer: bool,
        itm: bool,
        wpa: bool,
        reasoning: bool,
    ) -> None:
        super().__init__()
        self.teacher_forcing = teacher_forcing
        self.itm, self.wpa, self.reasoning = itm, wpa, reasoning
        self.register_buffer("routes", torch.tensor(routes), persistent=False)
        self.words = Words(vocab_size, positions, width)
        self.images, self.knowledge = ImageEmbedder(features, width), KnowledgeEmbedder(width)
        self.encoder = UTSEncoder(
            width, heads, text_layers, unified_layers, uts_transformer, dropout
        )
        self.decoder = HTRDecoder(width, heads, decoder_layers, htr_transformer, dropout)
        self.patch_head, self.recommender = nn.Linear(width, features), nn.Linear(width, width)
        if itm:
            self.match_head = nn.Linear(width, 1)
        if wpa:
            self.fusion = QueryFusion(width, rounds)
        if reasoning:
            self.intention_hidden = nn.Linear(width, width)
            self.intention_head = nn.Linear(width, len(routes))
            self.reader, self.hierarchy = MultiHop(hops, width), Hierarchy(width)

    def understand(
        self, context: inputs.Context, route: Int[Tensor, "packs examples"] | None = None
    ) -> Understanding:
        """Encodes the rounds in turn and queries the memory. By default the intention routes."""
        memory = self.knowledge(self.words, self.images, context.triples)
        embedded = Embedded(self.words.markers(*MARKERS), memory.keys + memory.values)
        rounds: list[Encoded] = []
        for utterances in context.rounds:
            carried = rounds[-1].cls if rounds else None
            rounds.append(self.encoder(self.words, self.images, utterances, embedded, carried))
        cls = rounds[-1].cls
        query = self.fusion(rounds, context.rounds) if self.wpa else cls
        if not self.reasoning:
            logits = cls.new_zeros(*cls.shape[:2], len(self.routes))
            route = self.routes.new_full(cls.shape[:2], int(Route.MULTIMODAL))
            return Understanding(embedded, logits, route, cls, self.recommender(query))
        logits = self.intention_head(F.relu(self.intention_hidden(query)))
        route = self.routes[logits.argmax(-1)] if route is None else route
        allowed = owned(cls.shape[1], context.triples.owner)
        reading = self.reader(query, memory, allowed)
        picture_query = self.recommender(reading.query)
        is_picture = context.triples.kind[:, None] == int(inputs.Kind.PICTURE)
        pointer, _ = knowledge_query(picture_query, memory, allowed & is_picture)  # Eqs. 11, 12.
        condition = self.hierarchy(route, cls, reading.value, pointer)
        return Understanding(embedded, logits, route, condition, picture_query)

    def product_keys(self, products: inputs.Entities) -> Float[Tensor, "*products width"]:
        """What `picture_query` is compared with, for candidates and whole catalogues alike."""
        return self.knowledge.picture_keys(self.words, self.images, products)

    def rank(
        self, picture_query: Float[Tensor, "packs examples width"], rankings: inputs.Rankings
    ) -> Float[Tensor, "packs rankings candidates"]:
        """Scores each example's candidates."""
        keys = self.product_keys(rankings.candidates)
        scores = torch.einsum("bqw,bqcw->bqc", take(picture_query, rankings.owner), keys)
        return torch.where(rankings.present, scores.float() * keys.shape[-1] ** -0.5, MASKED)

    @torch.no_grad()
    def generate(
        self,
        condition: Float[Tensor, "replies width"],
        ids: Int[Tensor, " replies"],
        search: Search,
        cached: bool = True,
    ) -> Int[Tensor, "replies length"]:
        """Writes the replies. Unless `cached`, every step runs all the rows from their start."""
        condition = condition.repeat_interleave(search.width, 0)
        if not cached:
            empty = ids.new_zeros(len(condition), 0)
            return decode(self.step_from_the_start, (condition, empty), ids, search)
        cache = self.decoder.empty_cache(len(condition), search.length)
        return decode(self.step, (condition, cache), ids, search, shrink=True)

    def step(self, state: Any, tokens: Tensor, place: int) -> tuple[Tensor, Any]:
        """The logits at `place`, from the conditions and the cache. See `decoding.Step`."""
        condition, cache = state
        x, cache = self.decoder.step(self.words(tokens, place) + condition, cache, place)
        return self.words.logits(x), (condition, cache)

    def step_from_the_start(self, state: Any, tokens: Tensor, place: int) -> tuple[Tensor, Any]:
        """`step` without a cache, from the conditions and the tokens fed so far."""
        condition, fed = state[0], torch.cat([state[1], tokens[:, None]], 1)
        position = torch.arange(place + 1, device=fed.device).expand_as(fed)
        replies = inputs.Replies(fed.roll(-1, 1), position, torch.zeros_like(fed), None)
        states = self.decoder(self.words, replies, condition[:, None])
        return self.words.logits(states[:, -1]), (condition, fed)

    def forward(
        self, context: inputs.Context, targets: inputs.Targets, all_places: bool = False
    ) -> dict[str, Loss]:
        """The training losses. With `all_places`, padding gets logits too and no shape varies."""
        understood = self.understand(context, targets.route)
        replies, rankings = targets.replies, targets.rankings
        losses = self._corruption_losses(targets.corrupted, understood.embedded, all_places)
        fed = replies if self.teacher_forcing >= 1 else self._guess(replies, understood.condition)
        states = self.decoder(self.words, fed, understood.condition)
        losses["text"] = self._counted_words(
            states, replies.targets, replies.owner >= 0, all_places
        )
        scores, first = self.rank(understood.picture_query, rankings), rankings.owner * 0
        losses["image"] = cross_entropy(scores, first, rankings.present.sum(-1) > 1)
        if self.reasoning:
            labels = targets.intention
            losses["intention"] = cross_entropy(understood.intention_logits, labels, labels >= 0)
        return losses

    def _guess(self, replies: inputs.Replies, condition: Tensor) -> inputs.Replies:
        """The replies with a first pass's guesses at the places `guessed`."""
        with torch.no_grad():
            states = take(self.decoder(self.words, replies, condition), replies.guessed)
            guesses = self.words.logits(states).max(-1).indices
        # One more column in front takes the guesses at -1.
        fed = F.pad(replies.targets, (1, 0)).scatter(1, replies.guessed + 1, guesses)
        return inputs.Replies(fed[:, 1:], replies.position, replies.owner, replies.guessed)

    def _counted_words(
        self, states: Tensor, labels: Tensor, real: Bool[Tensor, "packs places"], all_places: bool
    ) -> Loss:
        if not all_places:
            states, labels, real = states[real], labels[real], real[real]
        return self.word_loss(states, labels, real)

    def word_loss(self, states: Tensor, labels: Tensor, real: Tensor) -> Loss:
        """The cross-entropy over the vocabulary, in a piece that `torch.compile` can fuse."""
        return cross_entropy(self.words.logits(states), labels, real)

    def _corruption_losses(
        self, corrupted: inputs.Corrupted, embedded: Embedded, all_places: bool
    ) -> dict[str, Loss]:
        """MLM, MPM, ITM and WPA (Eqs. 3 to 7), from one pass."""
        utterances, hidden = corrupted.utterances, corrupted.masked_patches
        zeroed = utterances._replace(patches=utterances.patches * ~hidden[..., None])
        encoded = self.encoder(self.words, self.images, zeroed, embedded)
        masked = corrupted.masked_words
        errors = self.patch_head(encoded.patches) - unit(utterances.patches)
        states = take(encoded.words, masked)
        losses = {
            "mlm": self._counted_words(states, corrupted.true_words, masked >= 0, all_places),
            "mpm": summed(errors.square().sum(-1), hidden),
        }
        if self.itm:
            match, labels = self.match_head(encoded.cls)[..., 0], corrupted.matched
            losses["itm"] = binary_cross_entropy(match, labels > 0, labels >= 0)
        if self.wpa:
            cosines, table = word_patch_cosines(encoded, utterances), corrupted.alignment
            losses["wpa"] = summed(torch.where(table > 0, 1 - cosines, F.relu(cosines)), table != 0)
        return losses
