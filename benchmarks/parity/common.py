"""What the comparisons of all models share."""

import atexit
import os
import shutil
import tempfile
from typing import Any

import jax
import numpy as np
import torch

import jaxdlg.torch
from jaxdlg.commands.export import export
from jaxdlg.torch.tensors import to_numpy


def exported(workdir: str | os.PathLike[str]) -> Any:
    """The workdir's model, by way of a real exported folder."""
    folder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    export(workdir, folder)
    return jaxdlg.torch.load(folder)


def largest_gap(ours: Any, theirs: Any) -> float:
    """The largest absolute difference between two like nests of arrays or tensors."""
    gaps = [0.0]
    for pair in zip(jax.tree.leaves(ours), jax.tree.leaves(theirs), strict=True):
        a, b = (to_numpy(x) if isinstance(x, torch.Tensor) else np.asarray(x) for x in pair)
        if a.shape != b.shape:
            raise ValueError(f"shapes {a.shape} and {b.shape} cannot be compared")
        gaps.append(np.abs(a.astype(np.float32) - b.astype(np.float32)).max(initial=0))
    return float(np.max(gaps))  # NaN, if there is one.
