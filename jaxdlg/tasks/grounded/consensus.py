"""Minimum Bayes risk decoding (Kumar and Byrne, 2004) over sampled replies.

The likeliest reply is a short one that states little, since there are many ways to say more. The
reply that agrees most with the others states what most of them state.
"""

from collections.abc import Hashable, Sequence

import numpy as np
from jaxtyping import Float, Int

from jaxdlg.models.inputs import EOS

_ORDERS = (1, 2, 3, 4)


def _overlaps(sets: Sequence[set[Hashable]]) -> tuple[Float[np.ndarray, "n n"], np.ndarray]:
    """For each pair of sets, twice what they share, and the sum of their sizes."""
    members = list(set().union(*sets))
    table = np.array([[member in one for member in members] for one in sets], np.float32)
    sizes = table.sum(1)
    return 2 * table @ table.T, sizes[:, None] + sizes


def consensus(replies: Int[np.ndarray, "samples length"], vocab_size: int) -> np.ndarray:
    """The reply with the best mean F1 against all: over copied values, and over n-grams."""
    if len(replies) == 1:
        return replies[0]
    texts = [[token for token in reply if token > EOS] for reply in replies.tolist()]

    def agreement(sets: Sequence[set[Hashable]]) -> np.ndarray:
        shared, sizes = _overlaps(sets)
        return (shared / np.maximum(sizes, 1)).mean(1)

    grams = [
        agreement([{tuple(text[at : at + n]) for at in range(len(text) - n + 1)} for text in texts])
        for n in _ORDERS
    ]
    values = agreement([{token for token in text if token >= vocab_size} for text in texts])
    return replies[np.argmax(np.mean(grams, axis=0) + values)]
