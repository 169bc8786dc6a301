"""A split's figures, each beside the simple rule's."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

import numpy as np

from jaxdlg.data.carryover import candidates
from jaxdlg.data.carryover.candidates import Case
from jaxdlg.data.carryover.screen_fields import item_name
from jaxdlg.metrics import slots as figures
from jaxdlg.tasks.carryover.deciding import ranking

DISTANCES = {"0": range(2), "2": range(2, 4), "4": range(4, 6), "6plus": range(6, 10**9)}


class Outcome(NamedTuple):
    """A case, and an array over its candidates for each of the rest."""

    case: Case
    labels: np.ndarray
    chances: np.ndarray
    decided: np.ndarray
    rule: np.ndarray


def score(
    outcomes: Sequence[Outcome], threshold: float, services: Collection[str]
) -> dict[str, float]:
    """`services` are those seen in training. Screens are also scored by source or kind."""
    found = {"examples": float(len(outcomes))}
    if spoken := [outcome for outcome in outcomes if outcome.case.slots]:
        found |= _slots(spoken, services)
    if shown := [outcome for outcome in outcomes if outcome.case.items]:
        found |= _items(shown, threshold)
        kinds = defaultdict(list)
        for outcome in shown:
            kinds[outcome.case.id.rpartition("/")[0]].append(outcome)
        for kind, some in sorted(kinds.items()) if len(kinds) > 1 else ():
            own = _items(some, threshold)
            found |= {
                f"{kind}/{name}": own[name]
                for name in ("top1", "rule_top1", "exact")
                if name in own
            }
    return found


def _bounded(
    name: str, figure: Callable, rows: Sequence, groups: Sequence[str]
) -> dict[str, float]:
    table = np.array(rows, float)
    low, high = figures.interval(figure, table, groups)
    return {name: float(figure(table.sum(0))), f"{name}_low": low, f"{name}_high": high}


def _f1(counts: np.ndarray) -> np.ndarray:
    return figures.positive(counts)["f1"]


def _mean(sums: np.ndarray) -> np.ndarray:
    return figures.ratio(sums[..., 0], sums[..., 1])


def _dialog(case: Case) -> str:
    return case.id.rpartition(":")[0]


def _fills(outcome: Outcome, decided: np.ndarray, counted: Callable) -> np.ndarray:
    """Counts by key: a key with several right candidates is filled by any one of them."""
    keys: dict[str, list[int]] = defaultdict(list)
    for place, candidate in enumerate(outcome.case.slots):
        if counted(candidate) and (decided[place] or outcome.labels[place]):
            keys[candidate.key].append(place)
    counts = np.zeros(4)
    for places in keys.values():
        taken, right = decided[places], outcome.labels[places]
        hit = (taken & right).any()
        counts[:3] += np.array([hit, taken.any() and not hit, right.any() and not hit])
    return counts


def _slots(outcomes: Sequence[Outcome], services: Collection[str]) -> dict[str, float]:
    rows = [_fills(outcome, outcome.decided, lambda _: True) for outcome in outcomes]
    found = {f"slot_{name}": float(v) for name, v in figures.positive(np.sum(rows, 0)).items()}
    found |= _bounded("slot_f1", _f1, rows, [_dialog(outcome.case) for outcome in outcomes])
    found["rule_slot_f1"] = float(
        _f1(np.sum([_fills(o, o.rule, lambda _: True) for o in outcomes], 0))
    )
    parts: dict[str, Callable] = {}
    if any(services):
        parts["seen"] = lambda c: candidates.service(c.key) in services
        parts["unseen"] = lambda c: candidates.service(c.key) not in services
    else:
        parts = {
            f"distance_{n}": lambda c, r=span: c.distance in r for n, span in DISTANCES.items()
        }
    for part, counted in parts.items():
        for prefix, field in (("", "decided"), ("rule_", "rule")):
            counts = np.sum([_fills(o, getattr(o, field), counted) for o in outcomes], 0)
            if counts.any():
                found[f"{prefix}slot_f1_{part}"] = float(_f1(counts))
    chances = np.concatenate([o.chances[: len(o.case.slots)] for o in outcomes])
    labels = np.concatenate([o.labels[: len(o.case.slots)] for o in outcomes])
    return found | {"slot_calibration_error": figures.calibration_error(chances, labels)}


def _items(outcomes: Sequence[Outcome], threshold: float) -> dict[str, float]:
    tops, paper, decided, ruled, groups, exact = [], [], [], [], [], []
    for case, *arrays in outcomes:
        labels, chances, taken, rule = (array[len(case.slots) :] for array in arrays)
        best = ranking(case, arrays[1])[0]
        tops.append((labels[best], labels.any(), (rule & labels).sum() / max(1, rule.sum())))
        paper.append(figures.count(chances >= threshold, labels))
        decided.append(figures.count(taken, labels))
        ruled.append(figures.count(rule, labels))
        exact.append((taken == labels).all())
        # Phrases about one item, like the turns of one dialog, succeed and fail together.
        alone = len(case.turns) == 1 and labels.any()
        groups.append(item_name(case.items[int(labels.argmax())]) if alone else _dialog(case))
    found = {}
    if (sums := np.sum(tops, 0))[1]:
        found = _bounded("top1", _mean, tops, groups) | {"rule_top1": float(sums[2] / sums[1])}
    found |= {name: float(value) for name, value in figures.weighted(np.sum(paper, 0)).items()}
    found |= _bounded(
        "accuracy", lambda counts: figures.weighted(counts)["accuracy"], paper, groups
    )
    found |= _bounded("item_f1", _f1, decided, groups)
    chances = np.concatenate([o.chances[len(o.case.slots) :] for o in outcomes])
    labels = np.concatenate([o.labels[len(o.case.slots) :] for o in outcomes])
    return found | {
        "rule_item_f1": float(_f1(np.sum(ruled, 0))),
        "exact": float(np.mean(exact)),
        "item_calibration_error": figures.calibration_error(chances, labels),
    }
