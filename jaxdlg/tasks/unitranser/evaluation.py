"""Answers every example of a split, routed by the predicted intention, and scores the answers."""

import collections
import functools
import json
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array
from ml_collections import ConfigDict

from jaxdlg.data.corpus import Corpus
from jaxdlg.data.cuts import Cut
from jaxdlg.data.cutting import NEGATIVES
from jaxdlg.data.prepared import Split
from jaxdlg.metrics.ranking import ranks, recall_at
from jaxdlg.metrics.replies import reply_scores
from jaxdlg.models.inputs import Entities
from jaxdlg.models.search import Search
from jaxdlg.models.unitranser import UniTranSeR
from jaxdlg.record import Route
from jaxdlg.tasks.base import Evaluation, Params, Rows, Runner
from jaxdlg.tasks.unitranser import explanation
from jaxdlg.tasks.unitranser.batches import Catalogue, Question, Questions

RECOMMENDED = 10
_RULE_SAMPLE = 20_000
_WRITTEN_TOGETHER = 4096


class Answer(NamedTuple):
    """The model's outputs, a row an example."""

    tokens: Any
    intention: Any
    route: Any
    scores: Any
    picture_query: Any


class Gold(NamedTuple):
    """What an example is scored against."""

    dialog: str
    turn: int
    text: str
    entities: Sequence[str]
    values: Sequence[str]
    intention: int
    shown: list[int]
    negatives: int

    @classmethod
    def of(cls, cut: Cut, parsed: list[Any]) -> "Gold":
        """From an example and its dialog's `original`."""
        name, turns, values = parsed
        _, text, _, entities = turns[cut.turn]
        shown = cut.shown[:, 0].tolist()
        return cls(name, cut.turn, text, entities, values, cut.intention, shown, len(cut.negatives))


def _understand(model: UniTranSeR, question: Question) -> tuple[Array, Answer]:
    """The decoder's input, and all of the answer but its words."""
    understood = model.understand(question.context)
    scores = model.rank(understood.picture_query, question.rankings)
    intention = understood.intention_logits.argmax(-1)
    return understood.condition, Answer(
        None, intention, understood.route, scores, understood.picture_query
    )


def _spread(count: int, most: int) -> np.ndarray:
    return np.sort(np.random.default_rng(0).permutation(count)[:most])


def _gold(split: Split, chosen: np.ndarray) -> list[Gold]:
    parse = functools.lru_cache(1)(json.loads)
    cuts = (split[index] for index in chosen)
    return [Gold.of(cut, parse(cut.original.tobytes())) for cut in cuts]


class Evaluator:
    """Keeps what evaluations share."""

    def __init__(self, model: UniTranSeR, corpus: Corpus, train: Split, config: ConfigDict) -> None:
        self.model, self.corpus, self.train, self.prepared = model, corpus, train, train.prepared
        settings = config.eval
        self.search = Search(
            settings.method, model.positions, settings.beams, settings.temperature, config.seed
        )
        self.dev_examples = settings.dev_examples
        self.catalogue = Catalogue(self.prepared)
        self.questions = functools.cache(self._questions)

    def _questions(self, name: str, most: int | None) -> tuple[Questions, list[Gold]]:
        split = Split(self.prepared, name)
        chosen = _spread(len(split), most or len(split))
        return Questions(split, chosen), _gold(split, chosen)

    @functools.cached_property
    def _most_frequent(self) -> tuple[str, int]:
        """Training's commonest reply and intention."""
        gold = _gold(self.train, _spread(len(self.train), _RULE_SAMPLE))
        texts = collections.Counter(one.text for one in gold if one.text) or {"": 1}
        labels = collections.Counter(one.intention for one in gold if one.intention >= 0) or {0: 1}
        return max(texts, key=texts.__getitem__), max(labels, key=labels.__getitem__)

    def _understand(self, params: Params, question: Question) -> Any:
        return self.model.apply({"params": params}, question, method=_understand)

    def _write(self, params: Params, pack: tuple[Array, tuple[Array, ...]]) -> Any:
        slots, (condition, ids, limits) = pack
        arguments = condition, jnp.where(slots < 0, -1, ids), self.search, limits
        return self.model.apply({"params": params}, *arguments, method="generate")

    def answers(
        self, params: Params, questions: Questions, runner: Runner, limits: np.ndarray | None = None
    ) -> Answer:
        """Every question's answer, its reply cut at `limits` tokens.

        The replies are written afterwards, many to a pack, so that the decoder's lanes stay full.
        """
        condition, found = runner.predict(self._understand, params, questions)
        if limits is None:
            limits = np.full(len(questions), self.search.length)
        rows = Rows((condition, questions.chosen, limits))
        size = min(_WRITTEN_TOGETHER, math.ceil(len(rows) / jax.device_count()))
        return found._replace(tokens=runner.predict(self._write, params, rows, size))

    def product_keys(self, params: Params, products: Entities) -> Array:
        """One pack of the product memory."""
        return self.model.apply({"params": params}, products, method="product_keys")  # type: ignore[return-value]

    def __call__(self, params: Params, name: str, runner: Runner, full: bool) -> Evaluation:
        questions, gold = self.questions(name, None if full else self.dev_examples)
        answers = self.answers(params, questions, runner)
        texts = [self.prepared.vocabulary.decode(tokens) for tokens in answers.tokens]
        metrics = {"examples": len(gold), **self._text_metrics(texts, gold)}
        metrics |= self._intention_metrics(answers, gold) | self._ranking_metrics(answers, gold)
        parts = [metrics[key] / 100 for key in ("bleu4", "entity_f1") if key in metrics]
        parts += [metrics[key] for key in ("recall1", "intention_accuracy") if key in metrics]
        metrics["score"] = sum(parts) / max(len(parts), 1)
        if not full:
            return Evaluation({"score": metrics["score"]})
        recommended = self._recommend(params, answers, runner)
        metrics |= self._catalogue_metrics(recommended, gold)
        names, ids = list(self.corpus.intentions), self.prepared.product_ids
        predictions = [
            {
                "dialog": one.dialog,
                "turn": one.turn,
                "text": text,
                "reference": one.text,
                "intention": names[intention] if self.model.reasoning else None,
                "items": [ids[entity - 1] for entity in entities if entity],
            }
            for one, text, intention, entities in zip(
                gold, texts, answers.intention, recommended, strict=True
            )
        ]
        labels = [one.intention for one in gold]
        shown = explanation.Explainer(self.model, self.corpus, Split(self.prepared, name))
        sections = shown.sections(params, predictions, labels) if name == "test" else []
        return Evaluation(metrics, predictions, sections)

    def _text_metrics(self, texts: Sequence[str], gold: Sequence[Gold]) -> dict[str, float]:
        pairs = [(text, one) for text, one in zip(texts, gold, strict=True) if one.text]
        if not pairs:
            return {}
        return reply_scores(
            [text for text, _ in pairs],
            [one.text for _, one in pairs],
            [one.entities for _, one in pairs],
            self.corpus.entities,
            [one.values for _, one in pairs],
            self._most_frequent[0],
        )

    def _intention_metrics(self, answers: Answer, gold: Sequence[Gold]) -> dict[str, float]:
        labels = np.array([one.intention for one in gold])
        known = labels >= 0
        if not (self.model.reasoning and known.any()):
            return {}
        return {
            "intention_accuracy": float(np.mean(answers.intention[known] == labels[known])),
            "intention_accuracy_rule": float(np.mean(labels[known] == self._most_frequent[1])),
        }

    def _ranking_metrics(self, answers: Answer, gold: Sequence[Gold]) -> dict[str, float]:
        """Only full lists count, and a reply that was not routed to pictures is a miss."""
        complete = np.array([one.negatives == NEGATIVES for one in gold])
        if not complete.any():
            return {}
        places = ranks(answers.scores[:, 0], answers.scores[:, 1:])
        places = np.where(answers.route == Route.MULTIMODAL, places, np.inf)[complete]
        return recall_at(places) | {"recall1_rule": 1 / (1 + NEGATIVES), "rankings": len(places)}

    def _recommend(self, params: Params, answers: Answer, runner: Runner) -> np.ndarray:
        """Each example's best entities of the whole catalogue; zeros if it shows no pictures."""
        count = min(RECOMMENDED, len(self.catalogue))
        best = np.zeros((len(answers.route), count), np.int32)
        routed = answers.route == Route.MULTIMODAL
        if count and routed.any():
            keys = runner.predict(self.product_keys, params, self.catalogue, pack_size=128)
            best[routed] = 1 + runner.top_k(answers.picture_query[routed], keys, count)[1]
        return best

    def _catalogue_metrics(self, best: np.ndarray, gold: Sequence[Gold]) -> dict[str, float]:
        """How often one of the products really shown is among the first k of the catalogue."""
        places, chances = [], []
        for row, one in zip(best.tolist(), gold, strict=True):
            if shown := set(one.shown) - {0}:
                places.append(next((k for k, e in enumerate(row, 1) if e in shown), np.inf))
                chances.append(1 - (1 - len(shown) / len(self.catalogue)) ** len(row))
        if not places:
            return {}
        recalls = recall_at(np.array(places), (1, RECOMMENDED))
        rule = {f"catalog_recall{RECOMMENDED}_rule": float(np.mean(chances))}
        return {f"catalog_{name}": recall for name, recall in recalls.items()} | rule
