"""UniTranSeR, trained on the built-in sample, as an answerer of the written conversations.

It is given a correct history. The item that it "means" is the listed one that its knowledge
queries weigh most, and its finer intentions count as the shop's coarser ones.
"""

import collections
import dataclasses
import functools
import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import jax.numpy as jnp
import numpy as np

from jaxdlg.data.corpora import open_corpus
from jaxdlg.models.inputs import MAX_RANK
from jaxdlg.record import Dialog, Item, Turn
from jaxdlg.shopping.finder import text_of
from jaxdlg.tasks.shop.clerk import Reply
from jaxdlg.tasks.unitranser import build
from jaxdlg.training import workdir as workdirs
from jaxdlg.training.runner import MeshRunner

Line = Mapping[str, Any]
_COARSER = {"filter-results": "give-criteria", "switch-synset": "give-criteria"}
_COARSER |= {"suited-for": "ask-attribute", "self-info": "off-topic", "celebrity": "off-topic"}


class PaperModel:
    """Answers all the turns of a file at once."""

    def __init__(self, workdir: str, turns: Path) -> None:
        config, params = workdirs.load_config(workdir), workdirs.load_params(workdir)
        corpus = open_corpus(config.data)
        self.items = [item for job in corpus.products for item in job() if isinstance(item, Item)]
        self._by_id = {item.id: item for item in self.items}
        history: dict[str, list[Turn]] = collections.defaultdict(list)
        for line in map(json.loads, turns.read_text(encoding="utf-8").splitlines()):
            history[line["conversation"]] += [Turn("user", line["text"]), self._right_reply(line)]
        written = [Dialog(name, tuple(said)) for name, said in history.items()]
        splits: Any = {**corpus.dialogs, "test": [functools.partial(list, written)]}
        fingerprint = corpus.fingerprint + repr(written)
        corpus = dataclasses.replace(corpus, dialogs=splits, fingerprint=fingerprint)
        task, runner = build(config, jnp.float32, corpus), MeshRunner(config)

        def most_weighed(params: Any, question: Any) -> Any:
            triples = question.context.triples
            understood: Any = task.model.apply(
                {"params": params}, question.context, method="understand"
            )
            ranks = triples.entities.ranks[triples.head][:, None] == jnp.arange(1, MAX_RANK + 1)
            return (understood.hops[:, :-1].sum(1) @ ranks).argmax(-1)

        predictions = task.evaluate(params, "test", runner, full=True).predictions
        places = runner.predict(most_weighed, params, task.evaluator.questions("test", None)[0])
        self._answers = collections.defaultdict(list)
        for prediction, place in zip(predictions, np.asarray(places), strict=True):
            self._answers[prediction["dialog"]].append((prediction, place))

    def _right_reply(self, line: Line) -> Turn:
        if screen := [self._by_id[name] for name in line.get("screen") or ()]:
            pictures = tuple(item.images[0] for item in screen)
            return Turn("system", f"Here are some {screen[0].type} for you .", pictures)
        facts = [
            f"The {key} of that one is {text_of(self._by_id[name], key)} ."
            for name in line["selected"]
            for key in line["asks"]
        ]
        return Turn("system", facts[0] if facts else "Thank you, I will keep that in mind .")

    def replies(self, lines: Sequence[Line]) -> Iterator[Reply]:
        """The answers to one conversation."""
        screen: Sequence[str] = ()
        for line, (answer, place) in zip(
            lines, self._answers[lines[0]["conversation"]], strict=True
        ):
            intention = _COARSER.get(answer["intention"], answer["intention"])
            meant = list(screen[place : place + 1])
            yield Reply(answer["text"], answer["items"][:6], meant, [intention], [], [], {}, [])
            screen = line.get("screen") or screen
