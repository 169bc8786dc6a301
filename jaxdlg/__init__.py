"""Dialog models that see the screen."""

import importlib
from typing import Any

# Loaded on first use, so that `jaxdlg --help` does not wait for JAX.
_PUBLIC = {"Assistant": "jaxdlg.assistant.assistant", "Selector": "jaxdlg.assistant.selector"}


def __getattr__(name: str) -> Any:
    if name in _PUBLIC:
        return getattr(importlib.import_module(_PUBLIC[name]), name)
    raise AttributeError(f"module 'jaxdlg' has no attribute {name!r}")
