"""From logits to calibrated probabilities, and from those to what is carried over."""

import dataclasses

import numpy as np
from jaxtyping import Bool, Float

from jaxdlg.data.carryover.candidates import Case
from jaxdlg.tasks.carryover.stored import Stored

_STIFFNESS = 5.0  # Holds a temperature near 1 where there is little to fit it on.


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -logits.astype(float)))


def log_loss(logits: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return np.logaddexp(0, np.where(labels, -logits, logits))


def fit_scale(logits: Float[np.ndarray, " n"], labels: Bool[np.ndarray, " n"]) -> float:
    """The factor on the logits that makes the labels likeliest (temperature scaling)."""
    scales = np.exp(np.linspace(-1.5, 1.5, 61))
    costs = [log_loss(s * logits, labels).sum() + _STIFFNESS * np.log(s) ** 2 for s in scales]
    return float(scales[np.argmin(costs)])


@dataclasses.dataclass(frozen=True)
class Calibration(Stored):
    """Factors on the logits of slots and of items."""

    slots: float = 1.0
    items: float = 1.0

    def chances(self, case: Case, logits: np.ndarray) -> np.ndarray:
        return sigmoid(
            logits * np.repeat([self.slots, self.items], [len(case.slots), len(case.items)])
        )


def ranking(case: Case, chances: np.ndarray) -> list[int]:
    """The items' places, best first. Ties go by id, so that their order on screen has no say."""
    shown = chances[len(case.slots) :].round(6)
    return sorted(range(len(shown)), key=lambda place: (-shown[place], case.items[place].id))


def decide(
    case: Case, chances: Float[np.ndarray, " candidates"], threshold: float, best_guess: bool
) -> Bool[np.ndarray, " candidates"]:
    """Takes what reaches the threshold, and at most one value for a key.

    With `best_guess`, the best item is taken too if the items reach the threshold only together.
    """
    slots, taken = len(case.slots), chances >= threshold
    filled = set()
    for place in np.argsort(-chances[:slots], kind="stable"):
        taken[place] &= case.slots[place].key not in filled
        filled.add(case.slots[place].key)
    if best_guess and case.items and chances[slots:].sum() >= threshold:
        taken[slots + ranking(case, chances)[0]] = True
    return taken


@dataclasses.dataclass(frozen=True)
class Selection:
    """What an utterance means."""

    selected: list[str]  # Ids, best first.
    scores: dict[str, float]  # The probability of each item, in the screen's order.
    carried: dict[str, str]  # The slots that hold now.
    slot_scores: list[dict[str, str | float]]  # The key, value and score of each candidate.
    problems: list[str] = dataclasses.field(default_factory=list)


def selection(case: Case, chances: np.ndarray, taken: np.ndarray) -> Selection:
    slots, rounded = len(case.slots), chances.round(6).tolist()
    return Selection(
        [case.items[place].id for place in ranking(case, chances) if taken[slots + place]],
        {item.id: chance for item, chance in zip(case.items, rounded[slots:], strict=True)},
        {c.key: c.source.value for c, kept in zip(case.slots, taken, strict=False) if kept},
        [
            {"key": c.key, "value": c.source.value, "score": chance}
            for c, chance in zip(case.slots, rounded, strict=False)
        ],
    )
