"""Picks the items and slots that an utterance means."""

import os
from typing import Any

import jax
import numpy as np

from jaxdlg import config as configs
from jaxdlg import device
from jaxdlg.errors import InputError
from jaxdlg.tasks.base import Pack
from jaxdlg.tasks.carryover import network
from jaxdlg.tasks.carryover.selecting import Selecting
from jaxdlg.training import workdir as workdirs


class Selector(Selecting):
    """A trained carryover model, or without `workdir` the pretrained encoder and simple rules."""

    def __init__(
        self,
        workdir: str | os.PathLike[str] | None = None,
        *,
        encoder: str | None = None,
        threshold: float | None = None,
        dtype: str = "auto",
    ) -> None:
        """`encoder` is a hub name or folder; with `workdir`, where its own encoder now lies."""
        device.keep_compilations()
        if workdir is None:
            config, params, assets = configs.load("carryover"), network.UNTRAINED, None
        else:
            config = workdirs.load_config(workdir)
            if config.task != "carryover":
                raise InputError(f"{workdir} holds a {config.task} model, not a carryover one")
            params, assets = workdirs.load_params(workdir), workdirs.load_assets(workdir)
        config.model.encoder = encoder or config.model.encoder
        if threshold is not None:
            config.eval.threshold = threshold
        super().__init__(config, assets, network.make_encoder(config.model, dtype), workdir)
        self.params = jax.device_put(params)
        self.network = network.Network(self._encoder, self._lexicon, device.resolve_dtype(dtype))
        self._compiled_logits = jax.jit(self.network.logits)
        self._compiled_tagger = jax.jit(self.network.tagger.apply)

    __call__ = Selecting.select

    def _logits(self, pack: Pack) -> np.ndarray:
        return np.asarray(self._compiled_logits(self.params, pack))

    def _tag(self, words: np.ndarray) -> Any:
        return jax.device_get(self._compiled_tagger({"params": self.params["tagger"]}, words))
