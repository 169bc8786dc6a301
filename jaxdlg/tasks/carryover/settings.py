"""What the network makes of `config.model`, in either framework."""

from typing import Any

import numpy as np
from jaxtyping import Float

from jaxdlg.errors import InputError
from jaxdlg.tasks.carryover.encoding import FEATURES, ITEM
from jaxdlg.tasks.carryover.item_evidence import PAPER_FEATURES, WEIGHTS

RULE_LOGIT = 2.0  # Of a slot that the simple rule takes.
PRIOR_WEIGHTS = np.array(list(WEIGHTS.values()), np.float32)


def check(model: Any) -> None:
    """Refuses settings that do not go together."""
    if model.heads < 1 or model.width < 1 or model.width % model.heads:
        raise InputError(f"model.width ({model.width}) must be a multiple of model.heads")
    if model.contrastive and not model.unfrozen:
        raise InputError("model.contrastive trains the encoders: set model.unfrozen to 1 or more")


def seen_features(model: Any) -> Float[np.ndarray, " features"]:
    """1 for each feature that the switches let the model see, and 0 for the rest."""
    seen = np.ones(FEATURES, np.float32)
    if not model.evidence:
        seen[ITEM][PAPER_FEATURES:] = 0
    if not model.similarity:
        seen[ITEM][: list(WEIGHTS).index("shared_words")] = 0
    return seen


def loss_weights(model: Any) -> dict[str, float]:
    return {"carryover": 1.0, "tags": 1.0, "intentions": 1.0, "contrastive": model.contrastive}


def enlarged(x: Any) -> Any:
    """Gives a vector of length one entries of about the size of the other inputs'."""
    return x * (x.shape[-1] ** 0.5 / 2)
