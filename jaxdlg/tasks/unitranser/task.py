"""Joins UniTranSeR to a corpus."""

import json
from collections.abc import Mapping

import jax
from jaxtyping import PRNGKeyArray
from ml_collections import ConfigDict

from jaxdlg.data.corpora import open_corpus
from jaxdlg.data.corpus import Corpus
from jaxdlg.data.cutting import Options
from jaxdlg.data.prepare import prepare
from jaxdlg.data.prepared import Split
from jaxdlg.errors import InputError
from jaxdlg.models.layers import DType
from jaxdlg.models.unitranser import UniTranSeR
from jaxdlg.tasks.base import Evaluation, Loss, Pack, Params, Runner
from jaxdlg.tasks.unitranser.evaluation import Evaluator
from jaxdlg.tasks.unitranser.settings import from_config, loss_weights, training_examples


class UniTranSeRTask:
    """See `Task`."""

    best_metric = "score"

    def __init__(self, config: ConfigDict, dtype: DType, corpus: Corpus | None = None) -> None:
        settings = config.model
        depths = settings.hops, settings.unified_layers, settings.decoder_layers
        if settings.width % (2 * settings.heads) or min(*depths, config.data.context) < 1:
            raise InputError(
                "model.width must be a multiple of twice model.heads, "
                "and model.hops, unified_layers, decoder_layers and data.context at least 1"
            )
        corpus = corpus or open_corpus(config.data)
        prepared = prepare(corpus, from_config(Options, config.data))
        routes = tuple(map(int, corpus.intentions.values()))
        shape = {
            "vocab_size": len(prepared.vocabulary),
            "positions": config.data.max_words,
            "routes": routes,
            "features": prepared.means.shape[1],
        }
        self.model: UniTranSeR = from_config(UniTranSeR, settings, dtype=dtype, **shape)
        train = Split(prepared, "train")
        self.train = training_examples(train, routes, settings)
        self.fingerprint = corpus.fingerprint
        self.notice = corpus.notice
        self.assets = {
            "tokenizer.json": prepared.vocabulary.stored.encode(),
            "labels.json": json.dumps(shape | {"intentions": list(corpus.intentions)}).encode(),
        }
        self.splits = [name for name in ("dev", "test") if name in prepared.about["examples"]]
        if "dev" not in self.splits:
            raise InputError(f"{config.data.dir}: no usable dev example to choose a checkpoint on")
        self.loss_weights = loss_weights(*settings.loss_weights)
        self.rate_scales: Mapping[str, float] = {}
        self.evaluator = Evaluator(self.model, corpus, train, config)

    def init(self, key: PRNGKeyArray, pack: Pack) -> Params:
        """See `Task`."""
        return jax.jit(self.model.init)(key, *pack)["params"]

    def losses(self, params: Params, pack: Pack, key: PRNGKeyArray) -> Mapping[str, Loss]:
        """See `Task`."""
        return self.model.apply({"params": params}, *pack, rngs={"dropout": key})  # type: ignore[return-value]

    def evaluate(self, params: Params, split: str, runner: Runner, full: bool) -> Evaluation:
        """See `Task`."""
        return self.evaluator(params, split, runner, full)
