"""Looks inside the model on a few examples, for the report."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import numpy as np

from jaxdlg.data.corpus import Corpus
from jaxdlg.data.prepared import Split
from jaxdlg.models import inputs
from jaxdlg.models.fair import word_patch_cosines
from jaxdlg.models.unitranser import UniTranSeR
from jaxdlg.reports import dialogs as report
from jaxdlg.tasks.base import Params
from jaxdlg.tasks.unitranser.batches import Questions

_SHOWN = 8
_TRIPLES_A_HOP = 3


class Explainer:
    """Makes the report's sections for one split."""

    def __init__(self, model: UniTranSeR, corpus: Corpus, split: Split) -> None:
        self.model, self.corpus, self.split = model, corpus, split
        self.vocabulary = split.prepared.vocabulary

    def sections(
        self, params: Params, predictions: Sequence[Mapping[str, Any]], labels: Sequence[int]
    ) -> list[str]:
        """Sample dialogs with their hops, word-to-patch attention and the confusion matrix."""
        questions = Questions(self.split, self._choose(labels))
        capacity = {axis: max(int(cost.sum()), 1) for axis, cost in questions.costs.items()}
        context = questions.pack(np.arange(len(questions)), capacity, None).context
        hops, attention = jax.device_get(jax.jit(self._inside)(jax.device_get(params), context))
        samples, alignments = [], []
        for slot, index in enumerate(questions.chosen):
            cut = self.split[index]
            turns = json.loads(cut.original.tobytes())[1][: cut.turn + 1]
            said = [report.Said(s, text, self._files(names)) for s, text, names, _ in turns[-5:]]
            reasons = [self._strongest(context.triples, weights) for weights in hops[slot]]
            samples.append(report.Sample(said[:-1], said[-1], predictions[index], reasons))
            alignments += self._alignments(context, attention, slot, turns[:-1])
        names = list(self.corpus.intentions)
        pairs = [
            (names[label], prediction["intention"])
            for label, prediction in zip(labels, predictions, strict=True)
            if label >= 0 and prediction["intention"]
        ]
        return [
            report.samples(samples),
            report.attention(alignments),
            report.confusion(names, pairs),
        ]

    def _choose(self, labels: Sequence[int]) -> np.ndarray:
        """Examples of different intentions, those with a picture in their context first."""
        order = np.argsort(self.split.sizes["pair_picture"] == 0, kind="stable")
        firsts = np.sort(np.unique(np.asarray(labels)[order], return_index=True)[1])
        return np.array(list(dict.fromkeys([*order[firsts], *order[:_SHOWN]]))[:_SHOWN])

    def _inside(self, params: Params, context: inputs.Context) -> tuple[Any, Any]:
        understood: Any = self.model.apply({"params": params}, context, method="understand")
        return understood.hops, list(map(word_patch_cosines, understood.rounds, context.rounds))

    def _files(self, names: Sequence[str]) -> list[Any]:
        pictures = self.corpus.pictures
        return [pictures.path(name) for name in names[:5]] if pictures else []

    def _strongest(self, triples: inputs.Triples, weights: np.ndarray) -> list[tuple[str, float]]:
        found = []
        for row in np.argsort(-weights)[:_TRIPLES_A_HOP]:
            if weights[row] > 0:
                head, tokens = triples.head[row], triples.tokens[row]
                rank, names = triples.entities.ranks[head], triples.entities.names[head]
                parts = np.split(tokens, [inputs.RELATION_TOKENS])
                fact = ": ".join(map(self.vocabulary.decode, parts))
                fact = "picture" if triples.kind[row] == inputs.Kind.PICTURE else fact
                name = f"no. {rank}" if rank else self.vocabulary.decode(names[:4])
                found.append((f"{name} → {fact}", float(weights[row])))
        return found

    def _alignments(
        self, context: inputs.Context, attention: Sequence[np.ndarray], slot: int, turns: list[Any]
    ) -> list[report.Alignment]:
        """How words align with patches, in the latest round that has both."""
        for utterances, weights in list(zip(context.rounds, attention, strict=False))[::-1]:
            words = np.flatnonzero(utterances.word_owner == slot)
            for picture in np.flatnonzero(utterances.picture_owner == slot)[: len(words)]:
                names = next(names for _, text, names, _ in turns[::-1] if text and names)
                file = self._files(names[int(utterances.geometry[picture, 0, 0]) :])[0]
                pieces = [self.vocabulary.piece(token) for token in utterances.words[words]]
                table = np.maximum(weights[words], 0)
                return [report.Alignment(file, pieces, table.T.tolist())]
        return []
