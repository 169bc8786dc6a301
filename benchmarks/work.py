"""What a module in `benchmarks/works/` tells the harness.

Such a module has `works(setting) -> list[Work]`. It imports neither JAX nor PyTorch at its top,
since every contender's process imports it; `later` names a builder that lives elsewhere.
"""

import dataclasses
import functools
import pkgutil
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

OURS = "ours"


class Unavailable(Exception):
    """Raised by a variant that cannot run on this machine. The message says why."""


@dataclasses.dataclass(frozen=True)
class Setting:
    """Where a work runs."""

    folder: Path  # Scratch space, shared by the contenders of a module's works.
    platform: str = "cpu"  # JAX's: cpu, gpu or tpu.
    full: bool = False  # Whether to take the sizes that are too slow for every day.


@dataclasses.dataclass(frozen=True)
class Contender:
    """One way to do a work, ready to run.

    `round(number)` does that round's work, the same for all contenders, waits for the device,
    and returns how many units it did. Round 0 is not reported. Its repeats are the variants'
    trial, and what it takes longer the first time counts as compiling, as does all of `warm`.
    """

    round: Callable[[int], float]
    warm: Callable[[], Any] | None = None  # Meets the shapes that round 0 does not.
    flops: float | None = None  # Of the matrix products in one unit, for the share of the peak.
    dtype: str = "float32"  # Whose peak that is.
    figures: Callable[[], Mapping[str, Any]] = dict  # Asked for after the last round.


Builder = Callable[[Setting], Contender]


@dataclasses.dataclass(frozen=True)
class Goal:
    """A bound on a figure of ours: `rate`, `seconds`, `share_of_peak`, `memory_mb`, or its own."""

    figure: str
    title: str
    form: str = "{:,.1f}"
    at_least: float | None = None
    at_most: float | None = None


@dataclasses.dataclass(frozen=True, kw_only=True)
class Work:
    """One job, and those who do it. Builders are sent to other processes, so must pickle."""

    name: str
    title: str
    unit: str  # What `Contender.round` counts, in the plural.
    contenders: Mapping[str, Mapping[str, Builder]]  # `OURS` and baselines, then their variants.
    targets: Mapping[str, float] = dataclasses.field(default_factory=dict)  # Baseline to ratio.
    goals: Sequence[Goal] = ()
    rounds: int = 5
    prepare: Callable[[Setting], Any] | None = None  # Runs first, in a process of its own.
    latency: bool = False  # The table gives milliseconds a unit, not units a second.
    needs_gpu: bool = False  # Without one, its goals are "not measured".


def later(function: str, **keywords: Any) -> Callable[..., Any]:
    """`package.module:function` with `keywords`, imported only in the process that calls it."""
    return functools.partial(_call, function, **keywords)


def _call(function: str, /, *arguments: Any, **keywords: Any) -> Any:
    return pkgutil.resolve_name(function)(*arguments, **keywords)


def torch_variants(function: str, compiled: bool = False, **keywords: Any) -> dict[str, Builder]:
    """Both precisions of `function(setting, mode, **keywords)`, eager and, if asked, compiled.

    `mode` is a `benchmarks.torch_mode.Mode`. Only the faster precision is worth compiling, so
    the compiled variant takes the one in which this machine multiplies matrices faster.
    """
    modes = {"float32": ("float32", False), "bfloat16": ("bfloat16", False)}
    modes |= {"compiled": ("auto", True)} if compiled else {}
    build = functools.partial(later, "benchmarks.torch_mode:build", builder=function, **keywords)
    return {name: build(dtype=dtype, compiled=flag) for name, (dtype, flag) in modes.items()}
