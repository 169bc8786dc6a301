"""Builds the joined model from its settings, and trains it."""

import dataclasses
import json
from collections.abc import Iterable, Mapping
from typing import Any

import jax
from jaxtyping import PRNGKeyArray
from ml_collections import ConfigDict

from jaxdlg.backbones import hub, pretrained
from jaxdlg.backbones.spec import Spec
from jaxdlg.backbones.tower import Layer
from jaxdlg.errors import InputError
from jaxdlg.models.joined import Joined
from jaxdlg.models.layers import DType
from jaxdlg.tasks.base import Loss, Params
from jaxdlg.tasks.joined.layout import SHAPE, Pack
from jaxdlg.tasks.joined.wording import Wording

_SETTINGS = ("width", "heads", "carry_layers", "decoder_layers", "hops", "dropout")


def make_model(assets: Mapping[str, bytes], dtype: DType) -> Joined:
    """The model that a workdir's assets describe."""
    shape = json.loads(assets[SHAPE])
    spec = Spec(**shape.pop("encoder"))
    layers = tuple(Layer(spec, dtype, shape["dropout"]) for _ in range(spec.depth))
    return Joined(layers, spec.epsilon, spec.width, dtype=dtype, **shape)


class JoinedTask:
    """The part of `Task` that does not depend on the data."""

    def __init__(
        self, settings: ConfigDict, dtype: DType, reply_words: Iterable[str], **shape: Any
    ) -> None:
        spec, params = pretrained.load(settings.encoder)
        if not (spec.post_norm and 0 < settings.encoder_layers <= spec.depth):
            raise InputError(f"{settings.encoder}: not a BERT of model.encoder_layers layers")
        spec = dataclasses.replace(spec, depth=settings.encoder_layers)
        self.wording = Wording.of(hub.tokenizer(settings.encoder), params, reply_words)
        shape |= {name: settings[name] for name in _SETTINGS}
        shape |= {"encoder": dataclasses.asdict(spec), "vocab_size": len(self.wording.replies)}
        self.assets = self.wording.assets | {SHAPE: json.dumps(shape).encode()}
        self.model = make_model(self.assets, dtype)
        names = ["input_norm", *(f"layers_{layer}" for layer in range(spec.depth))]
        self._pretrained = {name: params[name] for name in names}
        self.rate_scales = dict.fromkeys(names, settings.encoder_rate)
        self.loss_weights = dict(settings.loss_weights.items())

    def init(self, key: PRNGKeyArray, pack: Pack) -> Params:
        """See `Task`."""

        def fresh(key: PRNGKeyArray, pack: Pack) -> Params:
            params = self.model.init(key, *pack)["params"]
            return {name: part for name, part in params.items() if name not in self._pretrained}

        return jax.jit(fresh)(key, pack) | self._pretrained

    def losses(self, params: Params, pack: Pack, key: PRNGKeyArray) -> Mapping[str, Loss]:
        """See `Task`."""
        return self.model.apply({"params": params}, *pack, rngs={"dropout": key})  # type: ignore[return-value]
