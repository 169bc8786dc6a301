"""Trains the joined model on any corpus whose dialogs come with facts."""

import collections
import functools
import json
import logging

import jax.numpy as jnp
from jaxtyping import Array
from ml_collections import ConfigDict

from jaxdlg.data.corpora import open_corpus
from jaxdlg.data.corpus import Skipped
from jaxdlg.errors import InputError
from jaxdlg.metrics.replies import reply_scores
from jaxdlg.models.joined import Joined
from jaxdlg.models.layers import DType
from jaxdlg.models.search import Search
from jaxdlg.record import Dialog
from jaxdlg.reports import dialogs as report
from jaxdlg.tasks.base import Evaluation, Params, Runner
from jaxdlg.tasks.grounded.consensus import consensus
from jaxdlg.tasks.grounded.examples import (
    example,
    fact_values,
    generated_words,
    grounded_layout,
    reply_turns,
)
from jaxdlg.tasks.joined.layout import Examples, Pack
from jaxdlg.tasks.joined.task import JoinedTask

log = logging.getLogger(__name__)
_SHOWN = 12


def _write(model: Joined, search: Search, pack: Pack) -> Array:
    """Each slot's replies, with copies numbered within its own facts."""
    tokens, scene, clauses, _ = pack
    grounds = model.carry(tokens, model.read(tokens)[0], scene).grounds
    written = model.generate(clauses, grounds, clauses.example, search)
    written = written.reshape(len(clauses.example), -1, search.length)
    own = (jnp.arange(len(scene.situation))[:, None] == clauses.example).argmax(-1)
    first = (own[:, None] == clauses.owner).argmax(-1)
    return written[own] - first[:, None, None] * (written[own] >= model.vocab_size)


class GroundedTask(JoinedTask):
    """See `Task`."""

    best_metric = "score"

    def __init__(self, config: ConfigDict, dtype: DType) -> None:
        self._corpus = corpus = open_corpus(config.data)
        self._data, self.fingerprint, self.notice = config.data, corpus.fingerprint, corpus.notice
        self._turns = {}
        for split, jobs in corpus.dialogs.items():
            found = [dialog for job in jobs for dialog in job()]
            for skipped in (one for one in found if isinstance(one, Skipped)):
                log.warning("Skipped %s: %s", skipped.reason, skipped.place)
            self._turns[split] = list(
                reply_turns([one for one in found if isinstance(one, Dialog)])
            )
        if not (self._turns.get("train") and self._turns.get("dev")):
            raise InputError(f"{config.data.dir}: train and dev each need a reply with text")
        self.splits = [split for split in ("dev", "test") if self._turns.get(split)]
        taught = self._turns["train"]
        texts = collections.Counter(dialog.turns[at].text for dialog, at in taught)
        self._most_frequent = texts.most_common(1)[0][0]
        words = collections.Counter(word for turn in taught for word in generated_words(*turn))
        length = config.data.max_words
        super().__init__(
            config.model,
            dtype,
            [word for word, count in words.items() if count >= config.data.least_count],
            positions=length,
            grounded=True,
            intentions=max(len(corpus.intentions), 1),
            tags=1,
            acts=1,
        )
        self._entities = {entity.lower() for entity in corpus.entities}
        self._intentions = list(corpus.intentions) or [""]
        known = {"entities": sorted(self._entities), "intentions": self._intentions}
        self.assets["known.json"] = json.dumps(known).encode()
        settings = config.eval
        search = Search(length=length, seed=config.seed, **settings)
        self._writers = {
            full: functools.partial(self._write, search if full else Search(length=length))
            for full in (False, True)
        }
        self._examples = functools.cache(self._cut)
        self.train = self._examples("train")

    def _cut(self, split: str) -> Examples:
        most = self._data.max_tokens, self._data.max_words
        settings = self._entities, self._intentions, self.wording, *most
        examples = [example(dialog, turn, *settings) for dialog, turn in self._turns[split]]
        return Examples(grounded_layout(self.wording), examples)

    def _write(self, search: Search, params: Params, pack: Pack) -> Array:
        return self.model.apply({"params": params}, search, pack, method=_write)  # type: ignore[return-value]

    def evaluate(self, params: Params, split: str, runner: Runner, full: bool) -> Evaluation:
        """BLEU and entity F1. Their sum, for greedy replies, chooses the checkpoint."""
        examples, turns = self._examples(split), self._turns[split]
        drawn = runner.predict(self._writers[full], params, examples)
        written = [consensus(replies, self.model.vocab_size) for replies in drawn]
        texts = [
            " ".join(self.wording.written(tokens, [fact.value for fact in one.clauses[0].facts]))
            for tokens, one in zip(written, examples.examples, strict=True)
        ]
        gold = [dialog.turns[at] for dialog, at in turns]
        metrics = reply_scores(
            texts,
            [turn.text for turn in gold],
            [turn.entities for turn in gold],
            self._corpus.entities,
            [fact_values(dialog) for dialog, _ in turns],
            self._most_frequent,
        )
        metrics |= {"examples": len(turns), "score": metrics["bleu"] + metrics.get("entity_f1", 0)}
        if not full:
            return Evaluation(
                {k: metrics[k] for k in ("score", "bleu", "entity_f1") if k in metrics}
            )
        predictions = [
            {"dialog": dialog.id, "turn": at, "text": text, "reference": dialog.turns[at].text}
            for (dialog, at), text in zip(turns, texts, strict=True)
        ]
        samples = []
        for (dialog, at), prediction in list(zip(turns, predictions, strict=True))[:_SHOWN]:
            said = [report.Said(turn.speaker, turn.text) for turn in dialog.turns[: at + 1]]
            samples.append(report.Sample(said[:-1], said[-1], prediction, ()))
        return Evaluation(metrics, predictions, [report.samples(samples)])
