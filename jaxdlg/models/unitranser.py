"""UniTranSeR (Ma et al., ACL 2022): the UTS encoder, the FAIR layer and the HTR decoder."""

import functools
from typing import Any, NamedTuple

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from jaxdlg.models import fair, inputs, uts
from jaxdlg.models.decoding import decode
from jaxdlg.models.embedders import ImageEmbedder, KnowledgeEmbedder, Words
from jaxdlg.models.htr import Hierarchy, HTRDecoder
from jaxdlg.models.layers import MASKED, Dense, DType, identity
from jaxdlg.models.losses import binary_cross_entropy, cross_entropy, summed
from jaxdlg.models.memory import MultiHop, image_pointer, picture_scores
from jaxdlg.models.search import Search
from jaxdlg.models.states import Memory
from jaxdlg.record import Route

Losses = dict[str, tuple[Float[Array, ""], Float[Array, ""]]]


class Understanding(NamedTuple):
    """What the encoder and the FAIR layer make of a context."""

    memory: Memory
    rounds: tuple[uts.Encoded, ...]
    intention_logits: Float[Array, "examples intentions"]
    route: Int[Array, " examples"]
    condition: Float[Array, "examples width"]  # The decoder's input.
    picture_query: Float[Array, "examples width"]
    hops: Float[Array, "examples hops triples"]  # Alphas, then beta.


class UniTranSeR(nn.Module):
    """The whole model, for one pack. The five switches are Table 5's ablations."""

    vocab_size: int
    positions: int
    routes: tuple[int, ...]  # Table 1: each intention's kind of reply.
    width: int = 512
    heads: int = 8
    text_layers: int = 1
    unified_layers: int = 2
    decoder_layers: int = 2
    hops: int = 1  # Knowledge queries before the hop that points at pictures.
    dropout: float = 0.15
    teacher_forcing: float = 0.9
    uts_transformer: bool = True
    htr_transformer: bool = True
    itm: bool = True
    wpa: bool = True
    reasoning: bool = True
    features: int = 2048
    dtype: DType = jnp.float32

    def setup(self) -> None:
        width, dtype = self.width, self.dtype
        shared = {"width": width, "heads": self.heads, "dropout": self.dropout, "dtype": dtype}
        self.words = Words(self.vocab_size, self.positions, width, dtype)
        self.images = ImageEmbedder(width, dtype)
        self.knowledge = KnowledgeEmbedder(self.words, self.images, width, dtype)
        self.encoder = uts.UTSEncoder(
            self.words,
            self.images,
            text_layers=self.text_layers,
            layers=self.unified_layers,
            transformer=self.uts_transformer,
            **shared,
        )
        self.decoder = HTRDecoder(
            self.words, depth=self.decoder_layers, transformer=self.htr_transformer, **shared
        )
        self.patch_head = Dense(self.features, dtype, kernel_init=nn.initializers.normal(1e-3))
        self.match_head = Dense(1)
        self.fusion = fair.QueryFusion(width, dtype)
        self.intention_hidden, self.intention_head = Dense(width, dtype), Dense(len(self.routes))
        self.reader = MultiHop(self.hops, dtype)
        self.recommender = Dense(width, dtype, kernel_init=identity)
        self.hierarchy = Hierarchy(dtype)

    def understand(
        self, context: inputs.Context, route: Int[Array, " examples"] | None = None
    ) -> Understanding:
        """Encodes the rounds in turn and queries the memory. By default the intention routes."""
        memory = self.knowledge(context.triples)
        rounds: list[uts.Encoded] = []
        for utterances in context.rounds:
            rounds.append(self.encoder(utterances, memory, rounds[-1].cls if rounds else None))
        cls = rounds[-1].cls
        query = self.fusion(rounds, context.rounds) if self.wpa else cls
        allowed = jnp.arange(len(cls))[:, None] == context.triples.owner
        if not self.reasoning:
            return Understanding(
                memory,
                tuple(rounds),
                intention_logits=jnp.zeros((len(cls), len(self.routes))),
                route=jnp.full(len(cls), Route.MULTIMODAL),
                condition=cls,
                picture_query=self.recommender(query),
                hops=jnp.zeros((len(cls), 0, allowed.shape[1])),
            )
        logits = self.intention_head(nn.relu(self.intention_hidden(query)))
        if route is None:
            route = jnp.asarray(self.routes)[logits.argmax(-1)]
        reading = self.reader(query, memory, allowed)
        picture_query = self.recommender(reading.query)
        is_picture = context.triples.kind == inputs.Kind.PICTURE
        pointer, beta = image_pointer(picture_query, memory, allowed, is_picture)
        condition = self.hierarchy(route, cls, reading.value, pointer)
        hops = jnp.concatenate([reading.weights, beta[:, None]], axis=1)
        return Understanding(memory, tuple(rounds), logits, route, condition, picture_query, hops)

    def product_keys(self, products: inputs.Entities) -> Float[Array, "*products width"]:
        """What `picture_query` is compared with, for candidates and whole catalogues alike."""
        return self.knowledge.picture_keys(products)

    def rank(
        self, picture_query: Float[Array, "examples width"], rankings: inputs.Rankings
    ) -> Float[Array, "rankings candidates"]:
        """Scores each example's candidates."""
        keys = self.product_keys(rankings.candidates)
        scores = picture_scores(picture_query[rankings.owner], keys)
        return jnp.where(rankings.present, scores, MASKED)

    def generate(
        self,
        condition: Float[Array, "examples width"],
        ids: Int[Array, " examples"],
        search: Search,
        limits: Int[Array, " examples"] | None = None,
    ) -> Int[Array, "examples length"]:
        """Writes the replies, as `decode` says."""
        model, variables = self.unbind()  # A bound module may not enter a traced loop.

        def step(*state: Any) -> tuple[list[Array], Any]:
            return model.apply(variables, method=lambda m: m.decoder.step(*state, condition))

        cache = functools.partial(self.decoder.empty_cache, length=search.length)
        return decode(step, cache, ids, search, limits)

    def __call__(self, context: inputs.Context, targets: inputs.Targets) -> Losses:
        """The training losses."""
        understood = self.understand(context, targets.route)
        replies, rankings, corrupted = targets.replies, targets.rankings, targets.corrupted
        states = self.decoder.states(replies, understood.condition, self.teacher_forcing >= 1)
        scores = self.rank(understood.picture_query, rankings)
        masked, losses = self._read_corrupted(corrupted, understood.memory)
        # Eqs. 1 and 3 share one pass over the vocabulary.
        words = jnp.concatenate([replies.targets, corrupted.true_words])
        surprise = self.words.surprise(jnp.concatenate([states, masked]), words)
        losses["text"] = summed(surprise[: len(states)], replies.owner >= 0)
        losses["mlm"] = summed(surprise[len(states) :], corrupted.masked_words >= 0)
        first = jnp.zeros_like(rankings.owner)
        losses["image"] = cross_entropy(scores, first, rankings.present.sum(-1) > 1)
        if self.reasoning:
            labels = targets.intention
            losses["intention"] = cross_entropy(understood.intention_logits, labels, labels >= 0)
        return losses

    def _read_corrupted(self, corrupted: inputs.Corrupted, memory: Memory) -> tuple[Array, Losses]:
        """The masked words' states, and MPM, ITM and WPA, from one pass."""
        utterances, hidden = corrupted.utterances, corrupted.masked_patches
        zeroed = utterances._replace(patches=jnp.where(hidden[..., None], 0, utterances.patches))
        masked, paired = corrupted.masked_words, corrupted.paired_words
        encoded = self.encoder(zeroed, memory, wanted=jnp.concatenate([masked, paired]))
        predicted = self.patch_head(encoded.patches)
        losses = {"mpm": uts.patch_loss(predicted, utterances.patches, hidden)}
        if self.itm:
            match, labels = self.match_head(encoded.cls)[:, 0], corrupted.matched
            losses["itm"] = binary_cross_entropy(match, labels > 0, labels >= 0)
        if self.wpa:
            cosines = fair.word_patch_cosines(
                encoded._replace(words=encoded.words[len(masked) :]),
                utterances._replace(word_owner=jnp.asarray(utterances.word_owner)[paired]),
            )
            table = jnp.asarray(corrupted.alignment)[paired] * (paired >= 0)[:, None]
            losses["wpa"] = fair.alignment_loss(cosines, table)
        return encoded.words[: len(masked)], losses
