"""The joined model's examples, and how they are laid end to end."""

import functools
from collections.abc import Mapping, Sequence, Sized
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from jaxdlg.models.inputs import EOS, Replies
from jaxdlg.models.joined_inputs import Candidates, Clauses, Labels, Scene, Tokens
from jaxdlg.tasks.draw import Draw
from jaxdlg.tasks.joined.wording import Wording

SHAPE = "joined.json"  # The asset with the network's sizes.


class Fact(NamedTuple):
    """A value that a clause may copy."""

    relation: str
    value: str
    head: int = 0  # Among the example's candidates.
    features: Sequence[float] | np.ndarray = (0.0,)
    cell: str = ""  # The part of the head that it is about, such as a day of a forecast.


class Clause(NamedTuple):
    """A sentence. Its `target` is words, and numbers of facts to be copied."""

    act: int
    facts: Sequence[Fact]
    target: Sequence[str | int] = ()


class Text(NamedTuple):
    """Word pieces, each with its age and, for training, its tag."""

    ids: Sequence[int]
    ages: Sequence[int]
    tags: Sequence[int] = ()


class View(NamedTuple):
    """An example's candidates, and its situation."""

    names: Sequence[str]
    features: np.ndarray
    links: Sequence[tuple[int, int]]  # Candidate and token.
    situation: np.ndarray


class Example(NamedTuple):
    """A turn, with its labels."""

    text: Text
    view: View
    intentions: np.ndarray
    carried: np.ndarray
    clauses: Sequence[Clause]

    @property
    def costs(self) -> dict[str, int]:
        """The room that it takes."""
        return {
            "tokens": len(self.text.ids),
            "candidates": len(self.view.names),
            "clauses": len(self.clauses),
            "facts": sum(len(clause.facts) for clause in self.clauses),
            "places": sum(len(clause.target) + 1 for clause in self.clauses),
        }


def _joined(parts: Sequence, size: int, fill: int = 0, width: int | None = None) -> np.ndarray:
    """The parts end to end, padded: whole numbers or, with a `width`, rows of floats."""
    shape = (size,) if width is None else (size, width)
    array, start = np.full(shape, fill, np.int32 if width is None else np.float32), 0
    for part in parts:
        if len(part):
            array[start : start + len(part)] = part
            start += len(part)
    return array


def _owners(parts: Sequence[Sized], size: int) -> np.ndarray:
    return _joined(
        [np.repeat(np.arange(len(parts)), list(map(len, parts)))] if parts else [], size, -1
    )


@dataclass(frozen=True)
class Layout:
    """Makes the model's arrays. Slots after the examples given are empty."""

    wording: Wording
    candidate_features: int
    situation_features: int
    fact_features: int

    def tokens(self, texts: Sequence[Text], size: int) -> Tokens:
        """The input of `read`."""
        vectors = [self.wording.vectors(text.ids) for text in texts]
        return Tokens(
            _joined(vectors, size, width=self.wording.width),
            _joined([text.ages for text in texts], size),
            _owners(vectors, size),
        )

    def scene(
        self, texts: Sequence[Text], views: Sequence[View], slots: int, capacity: Mapping[str, int]
    ) -> Scene:
        """The input of `carry`."""
        size = capacity["candidates"]
        links, row, column = np.zeros((size, capacity["tokens"]), bool), 0, 0
        for text, view in zip(texts, views, strict=True):
            for candidate, token in view.links:
                links[row + candidate, column + token] = True
            row, column = row + len(view.names), column + len(text.ids)
        names = [[self.wording.name(name) for name in view.names] for view in views]
        candidates = Candidates(
            _joined(names, size, width=self.wording.width),
            _joined([view.features for view in views], size, width=self.candidate_features),
            links,
            _owners(names, size),
        )
        situations = [[view.situation for view in views]]
        return Scene(candidates, _joined(situations, slots, width=self.situation_features))

    def clauses(
        self, plans: Sequence[Sequence[Clause]], offsets: Sequence[int], capacity: Mapping[str, int]
    ) -> Clauses:
        """The input of `generate`, for each example's clauses and its first candidate's row."""
        clauses = [clause for plan in plans for clause in plan]
        facts = [fact for clause in clauses for fact in clause.facts]
        size, name, width = capacity["facts"], self.wording.name, self.wording.width
        owner = _owners([clause.facts for clause in clauses], size)
        example = _owners(plans, capacity["clauses"])
        firsts: dict[tuple[int, str], int] = {}
        first = [firsts.setdefault((owner[row], f.value), row) for row, f in enumerate(facts)]
        heads = [fact.head + offsets[example[owner[row]]] for row, fact in enumerate(facts)]
        cells: dict[tuple[int, str], int] = {}
        cell = [cells.setdefault((heads[row], f.cell), row) for row, f in enumerate(facts)]
        return Clauses(
            _joined([[clause.act for clause in clauses]], capacity["clauses"]),
            example,
            _joined([[name(fact.relation) for fact in facts]], size, width=width),
            _joined([[name(fact.value) for fact in facts]], size, width=width),
            _joined([[fact.features for fact in facts]], size, width=self.fact_features),
            _joined([heads], size),
            _joined([cell], size, -1),
            _joined([first], size, -1),
            owner,
        )

    def replies(self, clauses: Sequence[Clause], first: np.ndarray, size: int) -> Replies:
        """The targets."""
        targets, row, words = [], 0, len(self.wording.replies)
        for clause in clauses:
            ids = [
                self.wording.reply_id(word) if isinstance(word, str) else words + first[row + word]
                for word in clause.target
            ]
            targets.append([*ids, EOS])
            row += len(clause.facts)
        positions = _joined([range(len(ids)) for ids in targets], size)
        return Replies(
            _joined(targets, size), positions, _owners(targets, size), np.zeros(0, np.int32)
        )


class Pack(NamedTuple):
    """The arguments of `Joined`."""

    tokens: Tokens
    scene: Scene
    clauses: Clauses
    labels: Labels


@dataclass(frozen=True)
class Examples:
    """A split that is held in memory."""

    layout: Layout
    examples: Sequence[Example]

    def __len__(self) -> int:
        return len(self.examples)

    @functools.cached_property
    def costs(self) -> Mapping[str, np.ndarray]:
        """See `tasks.base.Examples`."""
        each = [example.costs for example in self.examples]
        return {axis: np.array([costs[axis] for costs in each]) for axis in each[0]}

    def pack(self, ids: np.ndarray, capacity: Mapping[str, int], draw: Draw | None) -> Pack:
        """See `tasks.base.Examples`."""
        layout, template = self.layout, self.examples[0]
        nothing = Example(
            Text((), ()),
            View((), np.zeros(0), (), np.zeros_like(template.view.situation)),
            np.full_like(template.intentions, -1),
            np.zeros(0),
            (),
        )
        examples = [self.examples[index] if index >= 0 else nothing for index in ids]
        texts, views, intentions, carried, plans = zip(*examples, strict=True)
        offsets = np.cumsum([0, *(len(view.names) for view in views)]).tolist()
        clauses = layout.clauses(plans, offsets, capacity)
        held = _joined(carried, capacity["candidates"], -1)
        replies = layout.replies(
            [c for plan in plans for c in plan], clauses.first, capacity["places"]
        )
        copied = np.isin(clauses.first, replies.targets - len(layout.wording.replies))
        labels = Labels(
            _joined([t.tags or [-1] * len(t.ids) for t in texts], capacity["tokens"], -1),
            np.stack(intentions).astype(np.int32),
            held,
            np.where(clauses.owner >= 0, copied & (held[clauses.head] > 0), -1).astype(np.int32),
            replies,
        )
        scene = layout.scene(texts, views, len(ids), capacity)
        return Pack(layout.tokens(texts, capacity["tokens"]), scene, clauses, labels)
