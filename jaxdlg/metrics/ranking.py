"""Recall@k. Ties and NaNs count against the positive, so a constant scorer gets 0."""

from collections.abc import Iterable

import numpy as np
from jaxtyping import Bool, Float, Real


def ranks(
    positive: Float[np.ndarray, " examples"],
    negatives: Float[np.ndarray, "examples candidates"],
    present: Bool[np.ndarray, "examples candidates"] | None = None,
) -> Float[np.ndarray, " examples"]:
    """The positive's place among the negatives that are present, from 1; infinite for a NaN."""
    ahead = ~(negatives < positive[:, None])
    if present is not None:
        ahead &= present
    return np.where(np.isnan(positive), np.inf, 1 + ahead.sum(axis=1))


def recall_at(
    places: Real[np.ndarray, " examples"], ks: Iterable[int] = (1, 2, 3)
) -> dict[str, float]:
    """Returns `recall1`, `recall2`, ... as fractions, from the places that `ranks` gives."""
    return {f"recall{k}": float(np.sum(places <= k) / max(len(places), 1)) for k in ks}
