"""Where and in what precision a PyTorch baseline runs."""

import dataclasses
import os
import pkgutil
import shutil
import time
import timeit
from collections.abc import Callable
from typing import Any

import torch

from benchmarks.work import Contender, Setting, Unavailable

_HOPELESS = 2  # So many times slower than float32, bfloat16 is emulated and not worth a trial.
_PROBE_SECONDS = 1


@dataclasses.dataclass(frozen=True)
class Mode:
    """One variant of a baseline."""

    device: str
    dtype: str
    compiled: bool

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device, torch.bfloat16, enabled=self.dtype == "bfloat16")

    def compile(self, function: Callable[..., Any], **options: Any) -> Any:
        """`torch.compile` in the compiled variant, and nothing in the others."""
        return torch.compile(function, **options) if self.compiled else function

    def wait(self) -> None:
        """Returns once the device has finished."""
        if self.device == "cuda":
            torch.cuda.synchronize()


def build(setting: Setting, builder: str, dtype: str, compiled: bool, **keywords: Any) -> Contender:
    """Calls `builder`, unless this machine cannot run the variant."""
    device = "cpu" if setting.platform == "cpu" else "cuda"
    if device == "cuda" and not torch.cuda.is_available():
        raise Unavailable(f"this build of PyTorch cannot use the {setting.platform}")
    if compiled and not shutil.which(os.environ.get("CXX", "g++")):
        raise Unavailable("torch.compile finds no C++ compiler")
    torch.set_float32_matmul_precision("high" if device == "cuda" else "highest")  # As JAX has it.
    torch.backends.cudnn.benchmark = True
    slowdown = _bfloat16_slowdown() if device == "cpu" and dtype != "float32" else 0
    if dtype == "bfloat16" and slowdown > _HOPELESS:
        raise Unavailable(f"products in bfloat16 take {slowdown:.0f} times as long on this CPU")
    if dtype == "auto":
        dtype = "bfloat16" if slowdown < 1 else "float32"
    made = pkgutil.resolve_name(builder)(setting, Mode(device, dtype, compiled), **keywords)
    return dataclasses.replace(made, dtype=dtype)


def _bfloat16_slowdown() -> float:
    """From the best of many turns: a new thread pool is slow until its threads find their cores."""

    def seconds(dtype: torch.dtype) -> float:
        square = torch.ones(512, 512, dtype=dtype)
        return timeit.timeit(lambda: square @ square, number=1)

    turns, end = list[tuple[float, float]](), time.monotonic() + _PROBE_SECONDS
    while len(turns) < 3 or time.monotonic() < end:
        turns.append((seconds(torch.bfloat16), seconds(torch.float32)))
    narrow, wide = map(min, zip(*turns, strict=True))
    return narrow / wide
