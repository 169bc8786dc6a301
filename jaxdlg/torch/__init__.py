"""The models in PyTorch. Nothing that this package imports needs JAX."""

import os
from typing import Any


def load(folder: str | os.PathLike[str]) -> Any:
    """The `torch.nn.Module` in an exported folder, in evaluation mode. Runs none of its code."""
    from jaxdlg.torch.folder import read  # Whoever lacks PyTorch can still import this package.

    return read(folder)
