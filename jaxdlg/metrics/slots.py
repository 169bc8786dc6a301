"""Figures of yes-or-no decisions, from counts that add up over examples."""

from collections.abc import Callable, Hashable, Sequence

import numpy as np
from jaxtyping import Bool, Float

Counts = Float[np.ndarray, "*batch 4"]  # True and false positives, false and true negatives.
RESAMPLES = 1000


def count(decided: Bool[np.ndarray, " n"], right: Bool[np.ndarray, " n"]) -> Counts:
    return np.bincount(2 * ~decided + ~right, minlength=4).astype(float)


def ratio(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """Zero where there is no whole."""
    return part / np.where(whole > 0, whole, 1)


def positive(counts: Counts) -> dict[str, np.ndarray]:
    """Precision, recall and F1 of the positive class."""
    hits, extra, missed, _ = np.moveaxis(counts, -1, 0)
    return {
        "precision": ratio(hits, hits + extra),
        "recall": ratio(hits, hits + missed),
        "f1": ratio(2 * hits, 2 * hits + extra + missed),
    }


def weighted(counts: Counts) -> dict[str, np.ndarray]:
    """The carryover paper's figures: both classes', weighted by their sizes, and accuracy."""
    total = counts.sum(-1)
    share = ratio(counts[..., 0] + counts[..., 2], total)
    yes, no = positive(counts), positive(counts[..., ::-1])
    figures = {f"weighted_{name}": share * yes[name] + (1 - share) * no[name] for name in yes}
    return figures | {"accuracy": ratio(counts[..., 0] + counts[..., 3], total)}


def interval(
    figure: Callable[[np.ndarray], np.ndarray],
    rows: Float[np.ndarray, "examples sums"],
    groups: Sequence[Hashable],
) -> tuple[float, float]:
    """A 95% bootstrap interval of a figure of summed rows. A group is drawn as a whole."""
    numbers: dict[Hashable, int] = {}
    members = [numbers.setdefault(group, len(numbers)) for group in groups]
    sums = np.zeros((len(numbers), rows.shape[1]))
    np.add.at(sums, members, rows)
    rng = np.random.default_rng(0)
    draws = [sums[rng.integers(len(sums), size=len(sums))].sum(0) for _ in range(RESAMPLES)]
    low, high = np.percentile(figure(np.array(draws)), [2.5, 97.5])
    return float(low), float(high)


def calibration_error(chances: Float[np.ndarray, " n"], right: Bool[np.ndarray, " n"]) -> float:
    """The mean gap between chance and outcome over ten equal bins (expected calibration error)."""
    gaps = np.bincount(np.minimum(chances * 10, 9).astype(int), chances - right)
    return float(np.abs(gaps).sum() / len(chances))
