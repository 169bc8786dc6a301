"""Runs the joined model's three stages on any number of turns, in a few fixed shapes."""

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxdlg.models.search import Search
from jaxdlg.shopping.policy import Sentence
from jaxdlg.tasks.joined.layout import Text, View
from jaxdlg.tasks.joined.task import make_model
from jaxdlg.tasks.joined.wording import Wording
from jaxdlg.tasks.shop import turns

Sizes = Mapping[str, int]
# The small shape holds most single turns. The large one holds any turn, or several usual ones.
_TURNS: Sequence[Sizes] = (
    {"slots": 1, "tokens": 32, "candidates": 80},
    {"slots": 8, "tokens": turns.MAX_TOKENS, "candidates": 400},
)
_CLAUSES: Sizes = {"clauses": 8, "facts": 24}


def _groups(costs: Sequence[Sizes]) -> Iterator[tuple[slice, Sizes]]:
    """Cuts turns into runs, each with the smallest shape that holds it."""

    def fits(some: Sequence[Sizes], shape: Sizes) -> bool:
        return all(sum(cost[axis] for cost in some) <= shape[axis] for axis in some[0])

    start = 0
    while start < len(costs):
        end = start + 1
        while end < len(costs) and fits(costs[start : end + 1], _TURNS[-1]):
            end += 1
        yield slice(start, end), next(s for s in _TURNS if fits(costs[start:end], s))
        start = end


def _split(rows: np.ndarray, lengths: Sequence[int]) -> list[np.ndarray]:
    return np.split(rows, np.cumsum(lengths))[:-1]


class Stages:
    """The trained model. It runs in float32, so a turn's neighbours cannot tip a decision."""

    def __init__(self, assets: Mapping[str, bytes], params: Any) -> None:
        self.wording = Wording(assets)
        self._layout = turns.shop_layout(self.wording)
        model, variables = make_model(assets, jnp.float32), jax.device_put({"params": params})

        def stage(method: Callable[..., Any]) -> Callable[..., Any]:
            compiled = jax.jit(functools.partial(model.apply, method=method))
            return lambda *arguments: jax.device_get(compiled(variables, *arguments))

        def carry(model: Any, *arguments: Any) -> Any:
            intentions, grounds = model.carry(*arguments)
            return intentions, grounds.carried

        search = Search(length=turns.REPLY_LENGTH)
        self._read, self._carry = stage(type(model).read), stage(carry)
        self._write = stage(
            lambda model, clauses: model.generate(clauses, None, clauses.example, search)
        )

    def read(self, texts: Sequence[Text]) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each turn's states and tag logits."""
        results: list[tuple[np.ndarray, np.ndarray]] = []
        for run, shape in _groups([{"slots": 1, "tokens": len(text.ids)} for text in texts]):
            outputs = self._read(self._layout.tokens(texts[run], shape["tokens"]))
            lengths = [len(text.ids) for text in texts[run]]
            results += zip(*(_split(output, lengths) for output in outputs), strict=True)
        return results

    def carry(
        self, texts: Sequence[Text], states: Sequence[np.ndarray], views: Sequence[View]
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each turn's logits for the intentions and for its candidates."""
        costs = [
            {"slots": 1, "tokens": len(text.ids), "candidates": len(view.names)}
            for text, view in zip(texts, views, strict=True)
        ]
        results: list[tuple[np.ndarray, np.ndarray]] = []
        for run, shape in _groups(costs):
            rows = np.concatenate(states[run])
            intentions, carried = self._carry(
                self._layout.tokens(texts[run], shape["tokens"]),
                np.pad(rows, ((0, shape["tokens"] - len(rows)), (0, 0))),
                self._layout.scene(texts[run], views[run], shape["slots"], shape),
            )
            lengths = [len(view.names) for view in views[run]]
            results += zip(intentions, _split(carried, lengths), strict=False)
        return results

    def write(self, sentences: Sequence[Sentence]) -> list[str]:
        """Each sentence in words."""
        texts, count = [], _CLAUSES["clauses"]
        for start in range(0, len(sentences), count):
            some = sentences[start : start + count]
            clauses = self._layout.clauses([list(map(turns.clause, some))], [0], _CLAUSES)
            values = [value for sentence in some for value in sentence.facts.values()]
            for tokens in self._write(clauses)[: len(some)]:
                words = self.wording.written(tokens, values)
                texts.append("".join(w if w == "." else f" {w}" for w in words).lstrip())
        return texts
