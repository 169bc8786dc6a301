"""What both frameworks make of a config."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from jaxdlg.data.cuts import Cuts
from jaxdlg.tasks.unitranser.batches import Training
from jaxdlg.tasks.unitranser.corruption import Noise


def from_config(kind: type, settings: Any, **more: Any) -> Any:
    """Builds a dataclass from those of the settings that are its fields."""
    names = {field.name for field in dataclasses.fields(kind)}
    return kind(**{name: value for name, value in settings.items() if name in names}, **more)


def loss_weights(encoder: float, fair_layer: float, decoder: float) -> Mapping[str, float]:
    """Eqs. 13 to 16: each loss has the weight of its part."""
    return (
        dict.fromkeys(("mlm", "mpm"), encoder)
        | dict.fromkeys(("itm", "wpa", "intention"), fair_layer)
        | dict.fromkeys(("text", "image"), decoder)
    )


def training_examples(cuts: Cuts, routes: Sequence[int], model: Any) -> Training:
    """The packs that the settings `config.model` ask for."""
    noise = from_config(Noise, model)
    return Training(cuts, routes, noise, model.teacher_forcing, model.catalog_negatives)
