"""Joins the prior, the decoder, the tagger and any unfrozen layers into one function of a pack."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray
from ml_collections import ConfigDict

from jaxdlg.backbones.dual import DualEncoder
from jaxdlg.backbones.sentences import SentenceEncoder
from jaxdlg.models import losses
from jaxdlg.models.carryover import Carryover
from jaxdlg.models.carryover_inputs import Inputs
from jaxdlg.models.carryover_prior import contrastive_loss, item_logits
from jaxdlg.models.carryover_tagger import Tagger
from jaxdlg.models.layers import DType, unit
from jaxdlg.tasks.base import Loss, Pack, Params
from jaxdlg.tasks.carryover import settings
from jaxdlg.tasks.carryover.encoding import IS_ITEM, ITEM, SLOT, Encoder
from jaxdlg.tasks.carryover.item_evidence import SCALE
from jaxdlg.tasks.carryover.lexicon import Lexicon
from jaxdlg.tasks.carryover.settings import RULE_LOGIT, enlarged

UNTRAINED = {"prior": {"weights": settings.PRIOR_WEIGHTS}}


def make_encoder(model: ConfigDict, dtype: str) -> Encoder[DualEncoder]:
    """The frozen encoders of `config.model`, in JAX."""
    return Encoder(model, partial(DualEncoder, dtype=dtype), partial(SentenceEncoder, dtype=dtype))


class Network:
    """With `UNTRAINED` as its parameters it is the prior alone."""

    def __init__(self, encoder: Encoder[DualEncoder], lexicon: Lexicon, dtype: DType) -> None:
        self._encoder, self._model, self._lexicon = encoder, encoder.model, lexicon
        model = self._model
        sizes = model.embedding, model.width, model.heads, model.layers
        self._carryover = Carryover(lexicon.size, *sizes, model.dropout, dtype, model.evidence)
        self.tagger = Tagger(lexicon.size, len(lexicon.keys), len(lexicon.intentions))
        self._seen = settings.seen_features(model)

    def init(self, key: PRNGKeyArray, pack: Pack) -> Params:
        params: dict[str, Any] = dict(UNTRAINED) if self._model.evidence else {}
        if self._model.unfrozen:
            for side in ("text", "picture"):
                params[side] = self._encoder.dual.top_params(side, self._model.unfrozen)

        def start(params: Params, pack: Pack) -> Params:
            inputs = self.inputs(params, self._tuned(params, pack))[1]
            made = {"carryover": self._carryover.init(key, inputs)["params"]}
            if "tagged" in pack:
                made["tagger"] = self.tagger.init(key, pack["tagged"])["params"]
            return made

        return params | jax.jit(start)(params, pack)

    def logits(self, params: Params, pack: Pack) -> Float[Array, " candidates"]:
        return self._logits(params, self._tuned(params, pack), {})

    def losses(self, params: Params, pack: Pack, key: PRNGKeyArray | None) -> dict[str, Loss]:
        """Without a `key` there is no dropout."""
        pack, rngs = self._tuned(params, pack), {} if key is None else {"dropout": key}
        logits, real = self._logits(params, pack, rngs), pack["segments"] < len(pack["dialog"])
        found = {"carryover": losses.binary_cross_entropy(logits, pack["labels"], real)}
        if "tagger" in params:
            words: Array = pack["tagged"]
            tagged: Any = self.tagger.apply({"params": params["tagger"]}, words, rngs=rngs)
            found["tags"] = losses.cross_entropy(tagged[0], pack["tags"], words > 0)
            spoken = jnp.broadcast_to(words[:, :1] > 0, tagged[1].shape)
            found["intentions"] = losses.binary_cross_entropy(tagged[1], pack["intentions"], spoken)
        if self._model.contrastive:
            tuned, model = pack["tuned"], self._model
            texts = pack["utterance"].at[tuned["slots"]].get(mode="clip")
            pairs = pack["pictures"][tuned["targets"]], texts, tuned["names"]
            found["contrastive"] = contrastive_loss(*pairs, model.temperature, model.balance)
        return found

    def _logits(self, params: Params, pack: Pack, rngs: dict[str, Array]) -> Array:
        prior, inputs = self.inputs(params, pack)
        if "carryover" not in params:
            return prior
        learnt: Any = self._carryover.apply({"params": params["carryover"]}, inputs, rngs=rngs)
        return prior + learnt * (inputs.segments < len(inputs.dialog))

    def inputs(self, params: Params, pack: Pack) -> tuple[Array, Inputs]:
        """The prior's logits, and what the switches let the model see."""
        model, segments = self._model, pack["segments"]
        features = jnp.asarray(pack["features"]) * self._seen
        prior = jnp.zeros(len(segments))
        if model.evidence:
            is_item = features[:, IS_ITEM] > 0
            scores = features[:, ITEM] @ params["prior"]["weights"]
            prior = item_logits(scores, segments, is_item, pack["support"], pack["several"])
            prior = jnp.where(is_item, prior, RULE_LOGIT * (2 * features[:, SLOT.start] - 1))
            # A kind of candidate that training lacked is left to the prior alone.
            known = jnp.where(is_item, self._lexicon.saw_items, self._lexicon.saw_slots)
            segments = jnp.where(known, segments, len(pack["dialog"]))
        features = jnp.column_stack([features, jnp.tanh(jax.lax.stop_gradient(prior) / 4)])
        vectors, context = [jnp.zeros((len(segments), 0))], [jnp.zeros((len(pack["dialog"]), 0))]
        if model.picture:
            vectors.append(enlarged(pack["pictures"]))
        if model.utterance:
            context.append(enlarged(pack["utterance"]))
        if "sentences" in pack:
            target, source = jnp.unstack(enlarged(pack["meanings"]), axis=1)
            vectors += [target, source, target * source]
            context += jnp.unstack(enlarged(pack["sentences"]), axis=1)
        joined = jnp.hstack(context), pack["words"], jnp.hstack(vectors)
        places = pack["dialog_places"], pack["bag_places"]
        return prior, Inputs(pack["dialog"], pack["intent"], *joined, features, segments, *places)

    def _tuned(self, params: Params, pack: Pack) -> Pack:
        """Moves the embeddings and their cosine as far as the unfrozen layers have moved."""
        if "text" not in params:
            return pack
        tuned, dual, top = pack["tuned"], self._encoder.dual, self._model.unfrozen
        texts = dual.finish("text", params["text"], tuned["text_states"], top, tuned["ids"])
        states = tuned["picture_states"]
        moved = dual.finish("picture", params["picture"], states, top, regions=False)[:, 0]
        before = jnp.asarray(pack["utterance"]), jnp.asarray(pack["pictures"])
        utterance = before[0].at[tuned["slots"]].set(texts, mode="drop")
        pictures = unit(before[1].at[tuned["rows"]].add(moved - tuned["frozen"], mode="drop"))
        old, new = (
            (said.at[pack["segments"]].get(mode="clip") * shown).sum(-1)
            for said, shown in (before, (utterance, pictures))
        )
        features = jnp.asarray(pack["features"]).at[:, ITEM.start].add(SCALE * (new - old))
        return pack | {"utterance": utterance, "pictures": pictures, "features": features}
