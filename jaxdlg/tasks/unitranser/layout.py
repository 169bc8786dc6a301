"""Lays examples end to end in arrays of fixed size."""

from collections.abc import Mapping, Sequence

import numpy as np

from jaxdlg.data.cuts import EXTRAS, Cut, Tables
from jaxdlg.data.cutting import Utterance
from jaxdlg.models import inputs
from jaxdlg.models.inputs import Kind

ROUND_AXES = ("words", "pictures", "knowledge")
_PICTURE_TRIPLE = np.zeros(1 + inputs.RELATION_TOKENS + inputs.TAIL_TOKENS, np.int32)
_PICTURE_TRIPLE[:2] = Kind.PICTURE, inputs.URL


def ints(size: int | tuple[int, ...], fill: int = 0) -> np.ndarray:
    """An int32 array."""
    return np.full(size, fill, np.int32)


def products(prepared: Tables, entities: np.ndarray, pictures: np.ndarray) -> inputs.Entities:
    """Products that are not on the screen."""
    names = prepared.knowledge.names[entities].astype(np.int32)
    return inputs.Entities(names, prepared.means[pictures], ints(entities.shape))


class TripleLayout:
    """A pack's memory."""

    def __init__(self, prepared: Tables, capacity: Mapping[str, int]) -> None:
        self._prepared = prepared
        self._names = ints((capacity["entities"], inputs.NAME_TOKENS))
        self._pictures, self._ranks = ints(capacity["entities"]), ints(capacity["entities"])
        self._rows = ints((capacity["triples"], len(_PICTURE_TRIPLE)))
        self._head, self._owner = ints(capacity["triples"]), ints(capacity["triples"], -1)
        self._links = ints(capacity["triples"])
        self._entities = self._end = 0

    def add(self, slot: int, cut: Cut) -> None:
        """Appends an example's memory."""
        first = self._end
        for entity, picture, rank, links in cut.memory:
            table, row = (cut.facts, ~entity) if entity < 0 else (self._prepared.knowledge, entity)
            facts, start, head = table.facts(row), self._end, self._entities
            self._entities, self._end = head + 1, start + len(facts) + (picture > 0)
            self._names[head] = table.names[row]
            self._pictures[head], self._ranks[head] = picture, rank
            self._rows[start : start + len(facts)] = facts
            self._rows[start + len(facts) : self._end] = _PICTURE_TRIPLE
            self._head[start : self._end], self._links[start : self._end] = head, links
        self._owner[first : self._end] = slot

    def linked(self, slot: int, place: int) -> np.ndarray:
        """For each kind that a round of an example is linked to, a mask of those triples."""
        found = (self._owner == slot) & (self._links >> place & 1 > 0)
        by_kind = found & (self._rows[:, 0] == np.arange(len(Kind))[:, None])
        return by_kind[by_kind.any(-1)]

    def finish(self) -> inputs.Triples:
        """The arrays."""
        entities = inputs.Entities(self._names, self._prepared.means[self._pictures], self._ranks)
        return inputs.Triples(
            entities, self._head, self._rows[:, 1:], self._rows[:, 0], self._owner
        )


class UtteranceLayout:
    """The utterances of one pass through the encoder."""

    def __init__(
        self, prepared: Tables, count: int, capacity: Mapping[str, int], name: str
    ) -> None:
        words, pictures, knowledge = (capacity[f"{name}.{axis}"] for axis in ROUND_AXES)
        self._prepared = prepared
        self.speaker = ints(count)
        self.words, self._position, self._word_owner = ints(words), ints(words), ints(words, -1)
        self._pictures, self._indices = ints(pictures), ints(pictures)
        self._picture_owner = ints(pictures, -1)
        self._links = np.zeros((knowledge, capacity["triples"]), bool)
        self._link_owner = ints(knowledge, -1)
        self.word_count = self.picture_count = self._link_count = 0

    def add(self, owner: int, utterance: Utterance, tokens: np.ndarray, links: np.ndarray) -> None:
        """Appends an utterance with its [KNG] tokens."""
        self.speaker[owner] = utterance.speaker
        length = utterance.end - utterance.start
        words = slice(self.word_count, self.word_count + length)
        self.words[words] = tokens[utterance.start : utterance.end]
        self._position[words], self._word_owner[words] = np.arange(length), owner
        self.word_count += length
        if utterance.picture:
            self._pictures[self.picture_count] = utterance.picture
            self._indices[self.picture_count] = utterance.picture_index
            self._picture_owner[self.picture_count] = owner
            self.picture_count += 1
        if len(links):
            rows = slice(self._link_count, self._link_count + len(links))
            self._links[rows], self._link_owner[rows] = links, owner
            self._link_count += len(links)

    def finish(self) -> inputs.Utterances:
        """The arrays. Whole-picture features are repeated over the slices."""
        stored = self._prepared.slices[self._pictures]
        stored = np.broadcast_to(stored, (len(stored), inputs.SLICES, stored.shape[-1]))
        geometry = np.zeros((len(stored), inputs.SLICES, 4), np.float32)
        geometry[..., 0], geometry[..., 1] = self._indices[:, None], np.arange(inputs.SLICES)
        geometry[..., 2:] = stored[..., -EXTRAS:-1]
        return inputs.Utterances(
            self.speaker,
            self.words,
            self._position,
            self._word_owner,
            stored[..., :-EXTRAS],
            geometry,
            self._picture_owner,
            self._links,
            self._link_owner,
        )


def context(
    prepared: Tables, cuts: Sequence[Cut | None], capacity: Mapping[str, int]
) -> tuple[inputs.Context, TripleLayout]:
    """The model's input. It reads nothing of the examples' targets."""
    triples = TripleLayout(prepared, capacity)
    rounds = [
        UtteranceLayout(prepared, len(cuts), capacity, f"round{place}")
        for place in range(prepared.options.context)
    ]
    for slot, cut in enumerate(cuts):
        if cut is not None:
            triples.add(slot, cut)
            for place, utterance in enumerate(cut.context):
                if utterance is not None:
                    rounds[place].add(slot, utterance, cut.tokens, triples.linked(slot, place))
    return inputs.Context(tuple(one.finish() for one in rounds), triples.finish()), triples
