"""The arrays that the carryover model reads, and the constants that both frameworks share."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from jaxdlg.models.inputs import Data

MARGINS = 2.0, 5.0  # How far below the best score one of several items may lie.
WINDOW, TAGGER_WIDTH, TAGGER_DROPOUT = 5, 64, 0.1


class Inputs(NamedTuple):
    """A pack of examples. Word 0 is padding, as is a candidate whose segment is `examples`."""

    dialog: Int[Data, "examples length"]  # The latest words, padded on the right.
    intent: Int[Data, "examples words"]
    context: Float[Data, "examples context"]  # The utterance's frozen embeddings; may be 0 wide.
    words: Int[Data, "candidates bags words"]  # The key and value, then any other bags.
    vectors: Float[Data, "candidates size"]  # Frozen embeddings; may be 0 wide.
    features: Float[Data, "candidates features"]
    segments: Int[Data, " candidates"]
    dialog_places: Int[Data, " dialog"]  # `places` of `dialog`,
    bag_places: Int[Data, " bags"]  # and of `words` and `intent`. JAX computes only at these.


def places(capacity: int, *words: np.ndarray) -> Int[np.ndarray, " capacity"]:
    """Where the arrays, flattened and joined, hold a word; then -1."""
    found, padded = np.flatnonzero(np.concatenate(words, None)), np.full(capacity, -1, np.int32)
    padded[: len(found)] = found
    return padded
