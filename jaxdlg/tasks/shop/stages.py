"""Runs the joined model's three stages on any number of turns, in a few fixed shapes."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from jaxdlg.models.joined_inputs import Clauses, Scene, Tokens
from jaxdlg.models.search import Search
from jaxdlg.shopping.policy import Sentence
from jaxdlg.tasks.joined.layout import Text, View
from jaxdlg.tasks.joined.wording import Wording
from jaxdlg.tasks.shop import turns

Sizes = Mapping[str, int]
# The small shape holds most single turns. The large one holds any turn, or several usual ones.
_TURNS: Sequence[Sizes] = (
    {"slots": 1, "tokens": 32, "candidates": 80},
    {"slots": 8, "tokens": turns.MAX_TOKENS, "candidates": 400},
)
_CLAUSES: Sizes = {"clauses": 8, "facts": 24}
_SEARCH = Search(length=turns.REPLY_LENGTH)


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


class Network(NamedTuple):
    """The trained model's stages, each from one pack in NumPy to NumPy."""

    read: Callable[[Tokens], tuple[np.ndarray, np.ndarray]]  # States, and tag logits.
    carry: Callable[[Tokens, np.ndarray, Scene], tuple[np.ndarray, np.ndarray]]  # Logits.
    write: Callable[[Clauses, Search], np.ndarray]


class Stages:
    """Lays out turns for a `Network`, and sorts what it returns by turn."""

    def __init__(self, wording: Wording, network: Network) -> None:
        self.wording, self._network, self._layout = wording, network, turns.shop_layout(wording)

    def read(self, texts: Sequence[Text]) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each turn's states and tag logits."""
        results: list[tuple[np.ndarray, np.ndarray]] = []
        for run, shape in _groups([{"slots": 1, "tokens": len(text.ids)} for text in texts]):
            outputs = self._network.read(self._layout.tokens(texts[run], shape["tokens"]))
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
            intentions, carried = self._network.carry(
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
            for tokens in self._network.write(clauses, _SEARCH)[: len(some)]:
                words = self.wording.written(tokens, values)
                texts.append("".join(w if w == "." else f" {w}" for w in words).lstrip())
        return texts
