"""Decides which examples share a pack, so that all packs are nearly equally full.

Every pack is padded to the fullest one, so the gap between the fullest and the mean is compute
thrown away. The search uses whole numbers only: every machine makes the same plan.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Int

_MEAN_COST = 256  # Each axis is scaled to this mean, which sets the precision of the search.
_ROUNDS = 100
_BUNDLES = 4096  # Packs in the coarse plan of a large split.
_PAIRS = 2048  # A round's most swaps.
_EXAMPLES_A_PLAN = 400_000  # A split gets fewer assignments than asked for beyond this in all.


@dataclass(frozen=True)
class Plan:
    """Assignments of all examples to the packs of an epoch; -1 is an empty slot."""

    assignments: Int[np.ndarray, "assignments steps packs slots"]
    capacity: Mapping[str, int]
    seed: int

    @property
    def steps_per_epoch(self) -> int:
        return self.assignments.shape[1]

    def epoch(self, number: int) -> Int[np.ndarray, "steps packs slots"]:
        """An epoch's batches. Each column of packs is shuffled alone, so batches mix anew."""
        assignment = self.assignments[number % len(self.assignments)]
        steps, packs, _ = assignment.shape
        order = np.tile(np.arange(steps)[:, None], packs)
        order = np.random.default_rng((self.seed, number, 1)).permuted(order, axis=0)
        return assignment[order, np.arange(packs)]


def make_plan(
    costs: Mapping[str, Int[np.ndarray, " examples"]],
    count: int,
    batch_size: int,
    pack_size: int,
    seed: int = 0,
    assignments: int = 4,
) -> Plan:
    """Plans epochs of `count` examples. What the last batch would lack is spread over all."""
    batch_size = max(1, min(batch_size, count))
    steps, packs = max(1, math.ceil(count / batch_size)), math.ceil(batch_size / pack_size)
    slots = math.ceil(count / (steps * packs)) or 1
    table = np.zeros((count + 1, len(costs)), np.int64)  # The last row serves empty slots.
    for axis, cost in enumerate(costs.values()):
        table[:count, axis] = cost
    scaled = np.rint(table * (_MEAN_COST * count / np.maximum(table.sum(0), 1)))
    made, fullest = [], np.zeros(len(costs), np.int64)
    for number in range(max(1, min(assignments, _EXAMPLES_A_PLAN // (count + 1)))):
        rng = np.random.default_rng((seed, number, 0))
        places = np.full(slots * packs * steps, -1, np.int32)
        places[:count] = rng.permutation(count)
        ids = places.reshape(slots, packs * steps).T.copy()
        if costs and slots > 1 and len(ids) > 1:
            if len(ids) >= 4 * _BUNDLES:
                _balance_bundles(ids, scaled, rng)
            _balance(ids, scaled, rng)
        fullest = np.maximum(fullest, _loads(ids, table).max(0))
        made.append(ids.reshape(packs, steps, slots).swapaxes(0, 1))
    capacity = {name: _round_up(int(most)) for name, most in zip(costs, fullest, strict=True)}
    return Plan(np.stack(made), capacity, seed)


def _round_up(size: int) -> int:
    """Rounds by under a sixteenth, to a size that suits vector units and recurs between runs."""
    grain = min(8, 1 << max(0, size.bit_length() - 5))
    return max(1, -(-size // grain) * grain)


def _loads(ids: Int[np.ndarray, "packs slots"], table: np.ndarray) -> np.ndarray:
    return sum(table.take(column, axis=0) for column in ids.T)  # type: ignore[return-value]


def _balance_bundles(
    ids: Int[np.ndarray, "packs slots"],
    costs: Float[np.ndarray, "examples axes"],
    rng: np.random.Generator,
) -> None:
    """A start for large splits: balances bundles of like examples, a swap serving many packs."""
    size, axes = len(ids) // _BUNDLES, costs.shape[1]
    cells = ids[: size * _BUNDLES].reshape(_BUNDLES, size, -1).swapaxes(1, 2)
    whole = (cells >= 0).all(2)
    members = cells[whole].ravel()
    # Along a Z-order curve, which interleaves the bits of all axes, neighbours cost alike.
    bits, levels = min(6, 32 // axes), np.arange(64)
    spread = sum(((levels >> bit & 1) << bit * axes for bit in range(bits)), 0 * levels)
    order = np.zeros(len(costs), np.int64)
    for axis, cost in enumerate(costs.T):
        order |= spread[cost.astype(np.int64) * 2**bits // (int(cost.max()) + 1)] << axis
    places = np.sort(order[members] << 31 | np.arange(len(members))) & 2**31 - 1
    bundles = rng.permuted(members[places].reshape(-1, size), axis=1)
    coarse = np.full(whole.shape, -1)
    coarse[whole] = rng.permutation(len(bundles))
    means = np.rint(costs.take(bundles, axis=0).sum(1) / size)
    _balance(coarse, np.pad(means, ((0, 1), (0, 0))), rng)
    cells[whole] = bundles[coarse[whole]]


def _balance(
    ids: Int[np.ndarray, "packs slots"],
    costs: Float[np.ndarray, "examples axes"],
    rng: np.random.Generator,
) -> None:
    """Swaps examples in place between the fullest packs and random partners.

    Each pair makes the swap that most lowers its squared distance from the mean load.
    """
    packs, slots = ids.shape
    pairs = max(1, min(packs // 3, _PAIRS, _PAIRS * 64 // slots**2))
    excess = _loads(ids, costs)
    excess -= np.rint(excess.sum(0) / packs)
    worst = excess.max(1) * packs + np.arange(packs)  # The index breaks ties.
    rows = np.arange(pairs)
    for _ in range(_ROUNDS):
        full = np.sort(np.argpartition(worst, -pairs)[-pairs:])
        drawn = rng.choice(packs, 2 * pairs, replace=False)
        other = drawn[~np.isin(drawn, full)][:pairs]
        mine, theirs = ids[full], ids[other]
        given, taken = costs.take(mine, axis=0), costs.take(theirs, axis=0)
        gap = (excess[full] - excess[other])[:, None]
        # Half the change is d.gap + d.d for d = taken - given, expanded into one product.
        giving = np.where(mine < 0, np.inf, np.einsum("psa,psa->ps", given, given - gap))
        taking = np.where(theirs < 0, np.inf, np.einsum("psa,psa->ps", taken, taken + gap))
        change = given @ (-2 * taken).swapaxes(1, 2) + giving[:, :, None] + taking[:, None, :]
        out, back = np.divmod(change.reshape(pairs, -1).argmin(1), slots)
        pair = rows[change[rows, out, back] < 0]
        full, other, out, back = full[pair], other[pair], out[pair], back[pair]
        ids[full, out], ids[other, back] = theirs[pair, back], mine[pair, out]
        moved = taken[pair, back] - given[pair, out]
        for changed, by in ((full, moved), (other, -moved)):
            excess[changed] += by
            worst[changed] = excess[changed].max(1) * packs + changed
