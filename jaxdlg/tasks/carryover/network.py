"""Joins the prior, the decoder, the tagger and any unfrozen layers into one function of a pack."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from jaxdlg.errors import InputError
from jaxdlg.models import losses
from jaxdlg.models.carryover import Carryover, Inputs
from jaxdlg.models.carryover_prior import contrastive_loss, item_logits
from jaxdlg.models.carryover_tagger import Tagger
from jaxdlg.models.layers import DType, unit
from jaxdlg.tasks.base import Loss, Pack, Params
from jaxdlg.tasks.carryover.encoding import IS_ITEM, ITEM, SLOT, Encoder
from jaxdlg.tasks.carryover.item_evidence import PAPER_FEATURES, SCALE, WEIGHTS
from jaxdlg.tasks.carryover.lexicon import Lexicon

RULE_LOGIT = 2.0
UNTRAINED = {"prior": {"weights": np.array(list(WEIGHTS.values()), np.float32)}}


class Network:
    """With `UNTRAINED` as its parameters it is the prior alone."""

    def __init__(self, encoder: Encoder, lexicon: Lexicon, dtype: DType) -> None:
        self._encoder, self._model, self._lexicon = encoder, encoder.model, lexicon
        model = self._model
        if model.heads < 1 or model.width < 1 or model.width % model.heads:
            raise InputError(f"model.width ({model.width}) must be a multiple of model.heads")
        sizes = model.embedding, model.width, model.heads, model.layers
        self._carryover = Carryover(lexicon.size, *sizes, model.dropout, dtype, model.evidence)
        self.tagger = Tagger(lexicon.size, len(lexicon.keys), len(lexicon.intentions))
        self._similar = np.zeros(ITEM.stop - ITEM.start, np.float32)
        self._similar[: len(WEIGHTS) if model.evidence else PAPER_FEATURES] = 1
        if not model.similarity:
            self._similar[: list(WEIGHTS).index("shared_words")] = 0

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

    def losses(self, params: Params, pack: Pack, key: PRNGKeyArray) -> dict[str, Loss]:
        pack, rngs = self._tuned(params, pack), {"dropout": key}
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
        model, features, segments = self._model, jnp.asarray(pack["features"]), pack["segments"]
        features = features.at[:, ITEM].multiply(self._similar)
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
            vectors.append(_enlarged(pack["pictures"]))
        if model.utterance:
            context.append(_enlarged(pack["utterance"]))
        if "sentences" in pack:
            target, source = jnp.unstack(_enlarged(pack["meanings"]), axis=1)
            vectors += [target, source, target * source]
            context += jnp.unstack(_enlarged(pack["sentences"]), axis=1)
        joined = jnp.hstack(context), pack["words"], jnp.hstack(vectors)
        return prior, Inputs(pack["dialog"], pack["intent"], *joined, features, segments)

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


def _enlarged(x: Array) -> Array:
    """Gives a vector of length one entries of about the size of the other inputs'."""
    return x * x.shape[-1] ** 0.5 / 2
