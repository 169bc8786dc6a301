"""UniTranSeR's packs, for training, for evaluation and for embedding a catalogue."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from jaxdlg.data.cuts import Cut, Cuts, Tables
from jaxdlg.data.cutting import NEGATIVES
from jaxdlg.models import inputs
from jaxdlg.record import Route
from jaxdlg.tasks.draw import Draw
from jaxdlg.tasks.unitranser import corruption, layout
from jaxdlg.tasks.unitranser.layout import ints


def _context_costs(split: Cuts) -> dict[str, np.ndarray]:
    rounds = {
        f"round{place}.{axis}": split.round_sizes[:, place, column]
        for place in range(split.round_sizes.shape[1])
        for column, axis in enumerate(layout.ROUND_AXES)
    }
    return rounds | {name: split.sizes[name] for name in ("entities", "triples")}


def _rankings(
    prepared: Tables, lists: Sequence[tuple[int, np.ndarray]], count: int, width: int
) -> inputs.Rankings:
    candidates, owner = ints((count, width, 2)), ints(count)
    for row, (slot, listed) in enumerate(lists):
        candidates[row, : len(listed)], owner[row] = listed, slot
    products = layout.products(prepared, candidates[..., 0], candidates[..., 1])
    return inputs.Rankings(products, candidates.any(-1), owner)


def _candidates(cut: Cut) -> np.ndarray:
    return np.concatenate([cut.shown[:1], cut.negatives])


@dataclass(frozen=True)
class Training:
    """Packs of (Context, Targets)."""

    split: Cuts
    routes: Sequence[int]
    noise: corruption.Noise
    teacher_forcing: float
    catalog_negatives: int  # Drawn from the products of training, beside the example's own.

    portable = True  # See `Examples`.

    def __len__(self) -> int:
        return len(self.split)

    @functools.cached_property
    def costs(self) -> Mapping[str, np.ndarray]:
        """See `Examples`."""
        reply = self.split.sizes["reply"]
        guesses = np.ceil(reply * (1 - self.teacher_forcing)).astype(np.int32)
        own = {"reply": reply, "guesses": guesses, "rankings": self.split.sizes["ranked"]}
        return _context_costs(self.split) | corruption.costs(self.split, self.noise) | own

    def pack(
        self, ids: np.ndarray, capacity: Mapping[str, int], draw: Draw | None
    ) -> tuple[inputs.Context, inputs.Targets]:
        """See `Examples`."""
        draw = draw or Draw(0, 0, np.sort(ids[ids >= 0]))
        prepared = self.split.prepared
        cuts = [self.split[index] if index >= 0 else None for index in ids]
        context, triples = layout.context(prepared, cuts, capacity)
        corrupted = corruption.CorruptedLayout(self.split, len(ids), capacity, self.noise, draw)
        intention, route = ints(len(ids), -1), ints(len(ids))
        places = capacity["reply"]
        replies = inputs.Replies(
            ints(places), ints(places), ints(places, -1), ints(capacity["guesses"], -1)
        )
        lists, start, guesses = [], 0, 0
        for slot, (index, cut) in enumerate(zip(ids, cuts, strict=True)):
            if cut is None:
                continue
            rng = draw.rng(index)
            corrupted.add(slot, index, cut, triples, rng)
            intention[slot], route[slot] = cut.intention, self._route(cut)
            length = len(cut.reply)
            span = slice(start, start + length)
            replies.targets[span], replies.owner[span] = cut.reply, slot
            replies.position[span] = np.arange(length)
            count = int(length * (1 - self.teacher_forcing) + rng.random())
            guessed = start + rng.permutation(max(length - 1, 0))[:count]
            replies.guessed[guesses : guesses + len(guessed)] = guessed
            start, guesses = start + length, guesses + len(guessed)
            if len(cut.shown):
                lists.append((slot, np.concatenate([_candidates(cut), self._drawn(cut, rng)])))
        width = 1 + NEGATIVES + self.catalog_negatives
        rankings = _rankings(prepared, lists, capacity["rankings"], width)
        return context, inputs.Targets(intention, route, replies, rankings, corrupted.finish())

    def _route(self, cut: Cut) -> int:
        if cut.intention >= 0:
            return self.routes[cut.intention]
        return Route.MULTIMODAL if len(cut.shown) else Route.INTENTION_AWARE

    def _drawn(self, cut: Cut, rng: np.random.Generator) -> np.ndarray:
        pool = self.split.products
        drawn = pool[rng.integers(len(pool), size=self.catalog_negatives)] if len(pool) else pool
        drawn = drawn[(drawn[:, None] != cut.shown[:, 0]).all(-1)]
        return np.column_stack([drawn, self.split.prepared.main_picture[drawn]])


class Question(NamedTuple):
    """A pack to be answered. Its rankings have a row a slot."""

    ids: inputs.Data
    context: inputs.Context
    rankings: inputs.Rankings


class Questions:
    """Packs of `Question`, for the examples `chosen`."""

    def __init__(self, split: Cuts, chosen: np.ndarray) -> None:
        self.split, self.chosen = split, chosen
        self.costs = {axis: cost[chosen] for axis, cost in _context_costs(split).items()}

    def __len__(self) -> int:
        return len(self.chosen)

    def pack(self, ids: np.ndarray, capacity: Mapping[str, int], draw: Draw | None) -> Question:
        """See `Examples`."""
        ids = np.where(ids >= 0, self.chosen[ids], -1).astype(np.int32)
        cuts = [self.split[index] if index >= 0 else None for index in ids]
        lists = [(slot, _candidates(cut) if cut else ints((0, 2))) for slot, cut in enumerate(cuts)]
        prepared = self.split.prepared
        rankings = _rankings(prepared, lists, len(ids), 1 + NEGATIVES)
        return Question(ids, layout.context(prepared, cuts, capacity)[0], rankings)


class Catalogue:
    """Packs of `Entities`: every product, with its main picture."""

    def __init__(self, prepared: Tables) -> None:
        self.prepared = prepared
        self.costs: Mapping[str, np.ndarray] = {}

    def __len__(self) -> int:
        return len(self.prepared.main_picture) - 1

    def pack(
        self, ids: np.ndarray, capacity: Mapping[str, int], draw: Draw | None
    ) -> inputs.Entities:
        """See `Examples`."""
        return layout.products(self.prepared, ids + 1, self.prepared.main_picture[ids + 1])
