"""The exported model of each task."""

import importlib

from jaxdlg.errors import InputError
from jaxdlg.torch.exported import Exported

MODELS = {
    "carryover": ("carryover.model", "Selector"),
    "grounded": ("joined.grounded", "Answerer"),
    "shop": ("joined.shop", "Assistant"),
    "unitranser": ("unitranser.model", "Responder"),
}
"""A module of this package, and its class. A folder carries the source of its own model only."""


def model_class(task: str) -> type[Exported]:
    """The class for a config's `task`."""
    if task not in MODELS:
        raise InputError(f"the task {task!r} has no PyTorch model; {', '.join(MODELS)} have one")
    module, name = MODELS[task]
    return getattr(importlib.import_module(f"{__package__}.{module}"), name)
