"""The randomness of a training step's data."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Int


@dataclass(frozen=True)
class Draw:
    """All that a training pack's masks and negatives may depend on."""

    seed: int
    step: int
    batch: Int[np.ndarray, " examples"]  # The whole global batch, sorted.

    def rng(self, example: int) -> np.random.Generator:
        """The example's own random stream at this step."""
        return np.random.default_rng((self.seed, self.step, example))
