"""Carryover's data, losses and figures, for the trainer."""

import contextlib
import dataclasses
import functools
import gc
import hashlib
import logging
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
import safetensors.numpy
from jaxtyping import Array, PRNGKeyArray
from ml_collections import ConfigDict

from jaxdlg.data.carryover import candidates
from jaxdlg.data.carryover.screen_fields import item_name
from jaxdlg.errors import InputError
from jaxdlg.metrics import slots as figures
from jaxdlg.models.layers import DType
from jaxdlg.reports import screens
from jaxdlg.tasks.base import Evaluation, Pack, Params, Runner
from jaxdlg.tasks.carryover import deciding, encoding, item_evidence, scoring, settings, sources
from jaxdlg.tasks.carryover.deciding import Calibration
from jaxdlg.tasks.carryover.examples import Examples
from jaxdlg.tasks.carryover.lexicon import Lexicon, commonest
from jaxdlg.tasks.carryover.network import Network, make_encoder
from jaxdlg.tasks.carryover.scoring import Outcome
from jaxdlg.tasks.carryover.selecting import BANK, CALIBRATION, LEXICON

BANK_SIZE = 1024
MOST_COUNTED = 4000  # Cases that the vocabulary is drawn from.
_log = logging.getLogger(__name__)


@contextlib.contextmanager
def _without_collection() -> Iterator[None]:
    """Reading makes millions of objects and no cycles; looking for cycles would double its time."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


class CarryoverTask:
    """Chooses the checkpoint, and the calibration, under which the first split is likeliest."""

    best_metric = "log_likelihood"

    @_without_collection()
    def __init__(
        self, config: ConfigDict, dtype: DType, encoder: encoding.Encoder | None = None
    ) -> None:
        """`encoder` stands in for the one that the config names."""
        model, self._config = config.model, config
        settings.check(model)
        self._encoder = encoder or make_encoder(model, config.train.dtype)
        self._data = data = sources.load(config, self._encoder)
        cases = [case for split in data.splits.values() for case in split]
        self._looks = self._encoder.look(cases)
        if problems := list(self._looks.problems.values()):
            _log.warning("%d files are left out, such as %s", len(problems), problems[0])
        train = data.splits["train"]
        widths = (self._encoder.phrase(case, self._looks)[1] for case in cases if case.items)
        width = next((len(vector) for vector in widths if vector is not None), 0)
        if model.unfrozen and not self._looks.encoder:
            raise InputError("model.unfrozen needs screens that go through the dual encoder")
        self._lexicon = self._fit_lexicon(train, width)
        self._bank = self._fit_bank(train, width)
        self.network = Network(self._encoder, self._lexicon, dtype)
        self._examples = functools.cache(self._encode)
        self._predict = functools.cache(
            lambda most: functools.partial(self._logits_by_example, most)
        )
        self._calibration = Calibration()

        self.splits, self.notice = list(data.splits)[1:], data.notice
        self.fingerprint = _fingerprint(cases)
        self.assets = {
            LEXICON: self._lexicon.dumps(),
            BANK: safetensors.numpy.save({"phrases": self._bank}, {"version": "1"}),
        }
        self.loss_weights = settings.loss_weights(model)
        tuning = config.train.unfrozen_rate / (config.train.learning_rate or 1)
        self.rate_scales = {"prior": config.train.prior_rate_scale, "tagger": 3.0}
        self.rate_scales |= {"text": tuning, "picture": tuning}

    @property
    def train(self) -> Examples:
        return self._examples("train")

    def init(self, key: PRNGKeyArray, pack: Pack) -> Params:
        return self.network.init(key, pack)

    def losses(self, params: Params, pack: Pack, key: PRNGKeyArray) -> Mapping[str, Any]:
        return self.network.losses(params, pack, key)

    def evaluate(self, params: Params, split: str, runner: Runner, full: bool) -> Evaluation:
        examples = self._examples(split)
        predicted = runner.predict(self._predict(self._most(split)), params, examples)
        logits = [
            row[: len(e.labels)]
            for row, e in zip(predicted["logits"], examples.examples, strict=True)
        ]
        flat, labels = np.concatenate(logits), np.concatenate([e.labels for e in examples.examples])
        is_item = np.concatenate([e.features[:, encoding.IS_ITEM] > 0 for e in examples.examples])
        if split == self.splits[0]:
            scales = (deciding.fit_scale(flat[kind], labels[kind]) for kind in (~is_item, is_item))
            self._calibration = Calibration(*scales)
        flat *= np.where(is_item, self._calibration.items, self._calibration.slots)
        costs = deciding.log_loss(flat, labels)
        metrics = {
            self.best_metric: -float(sum(costs[k].mean() for k in (~is_item, is_item) if k.any()))
        }
        if not full:
            return Evaluation(metrics)
        outcomes = self._outcomes(examples.examples, logits)
        train = (c for case in self._data.splits["train"] for c in case.slots)
        seen = {candidates.service(key) for c in train for key in (c.key, c.source.key)}
        metrics = scoring.score(outcomes, self._config.eval.threshold, seen) | metrics
        metrics |= self._tagger_figures(predicted)
        assets = {}
        if split == self.splits[0]:
            metrics["filtered_training_phrases"] = self._data.filtered
            assets[CALIBRATION] = self._calibration.dumps()
        lines = [_line(outcome) for outcome in outcomes]
        shown = [(outcome.case, line) for outcome, line in zip(outcomes, lines, strict=True)]
        section = screens.render([(c.turns, c.items, line) for c, line in shown])
        return Evaluation(metrics, lines, [section], assets)

    def _fit_lexicon(self, train: Sequence[candidates.Case], width: int) -> Lexicon:
        model, slot_map = self._config.model, self._data.slot_map
        sample = train[:: 1 + len(train) // MOST_COUNTED]
        found = (word for case in sample for word in set(self._encoder.all_tokens(case, slot_map)))
        turns = [case.turns[-1] for case in train if model.tagger]
        keys = commonest((slot.key for turn in turns for slot in turn.slots), 200)
        intentions = commonest((name for turn in turns for name in turn.intentions), 100)
        saw = any(case.slots for case in train), any(case.items for case in train)
        return Lexicon(
            commonest(found, model.vocabulary, 3), keys, intentions, slot_map, width, *saw
        )

    def _fit_bank(self, train: Sequence[candidates.Case], width: int) -> np.ndarray:
        shown = [case for case in train if case.items and self._config.model.evidence]
        phrases = (self._encoder.phrase(case, self._looks)[1] for case in shown)
        vectors = [vector for vector in phrases if vector is not None]
        vectors = vectors[:: 1 + len(vectors) // BANK_SIZE]
        return np.array(vectors, np.float32).reshape(len(vectors), width)

    @_without_collection()
    def _encode(self, split: str) -> Examples:
        found = self._encoder.encode(
            self._data.splits[split], self._lexicon, self._looks, self._bank
        )
        return Examples(found, self._encoder, self._lexicon, self._looks)

    def _most(self, split: str) -> int:
        return int(self._examples(split).costs["candidates"].max())

    def _logits_by_example(self, most: int, params: Params, pack: Pack) -> dict[str, Array]:
        starts = (pack["segments"] < jnp.arange(len(pack["dialog"]))[:, None]).sum(-1)
        logits = self.network.logits(params, pack)
        found = {"logits": logits.at[starts[:, None] + jnp.arange(most)].get(mode="clip")}
        if "tagger" in params:
            tagged: Any = self.network.tagger.apply({"params": params["tagger"]}, pack["tagged"])
            found |= {"tags": tagged[0].argmax(-1) * (pack["tagged"] > 0), "gold": pack["tags"]}
        return found

    def _tagger_figures(self, predicted: Mapping[str, Any]) -> dict[str, float]:
        if "tags" not in predicted or not predicted["gold"].any():
            return {}
        tags, gold = predicted["tags"], predicted["gold"]
        hits = ((tags == gold) & (gold > 0)).sum()
        counts = np.array([hits, (tags > 0).sum() - hits, (gold > 0).sum() - hits, 0])
        return {"tagger_word_f1": float(figures.positive(counts)["f1"])}

    def _outcomes(
        self, examples: Sequence[encoding.Example], logits: Sequence[np.ndarray]
    ) -> list[Outcome]:
        limits = self._config.eval.threshold, self._config.eval.best_guess
        cases = [example.case for example in examples]
        self._looks.fetch(
            (), (c.turns[-1].text for c in cases if c.items and not c.turns[-1].features)
        )
        outcomes = []
        for example, row in zip(examples, logits, strict=True):
            case = example.case
            chances = self._calibration.chances(case, row)
            decided = deciding.decide(case, chances, *limits)
            rule = [*candidates.latest(case.slots), *item_evidence.rule(case, self._looks)]
            outcomes.append(Outcome(case, example.labels, chances, decided, np.array(rule, bool)))
        return outcomes


def _line(outcome: Outcome) -> dict[str, Any]:
    case, turn = outcome.case, outcome.case.turns[-1]
    line = dataclasses.asdict(deciding.selection(case, outcome.chances, outcome.decided))
    right = [c.slot for c, label in zip(case.slots, outcome.labels, strict=False) if label]
    return {"id": case.id, "utterance": turn.text, **line} | {
        "target": list(turn.selected),
        "target_slots": {slot.key: slot.value for slot in right},
        "right": set(line["selected"]) == set(turn.selected)
        and {slot.key for slot in right} == set(line["carried"])
        and bool(outcome.labels[outcome.decided].all()),
    }


def _fingerprint(cases: Sequence[candidates.Case]) -> str:
    digest = hashlib.sha256()
    for case in cases:
        turn = case.turns[-1]
        shown = [(item_name(item), item.features) for item in case.items]
        labels = turn.selected, turn.carried
        digest.update(ascii((turn.text, turn.features, turn.slots, labels, shown)).encode())
    return digest.hexdigest()[:16]
