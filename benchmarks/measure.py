"""Timing, and counting of matrix products."""

import contextlib
import math
import platform
import re
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import psutil
from jax.extend import core

from jaxdlg.device import keep_scratch
from jaxdlg.models.layers import DType
from jaxdlg.models.products import matmul


def interleaved(works: Mapping[str, Callable[[], Any]], repeats: int) -> dict[str, list[float]]:
    """Seconds of each work, run by turns after one untimed round."""
    times: dict[str, list[float]] = {name: [] for name in works}
    for _ in range(repeats + 1):
        for name, work in works.items():
            start = time.perf_counter()
            jax.block_until_ready(work())
            times[name].append(time.perf_counter() - start)
    return {name: seconds[1:] for name, seconds in times.items()}


def matmul_peak(dtype: DType) -> float:
    """The best FLOP/s of one large product."""
    size = 2048 if jax.default_backend() == "cpu" else 8192
    square = jnp.ones((size, size), dtype)
    product = jax.jit(lambda x, y: matmul(x, y, dtype))
    return 2 * size**3 / min(interleaved({"": lambda: product(square, square)}, 10)[""])


def device() -> dict[str, Any]:
    """JAX's platform, the hardware in words, and its matmul peak by dtype."""
    keep_scratch()
    name = jax.local_devices()[0].device_kind
    if jax.default_backend() == "cpu":
        name, cores = platform.machine(), psutil.cpu_count()
        with contextlib.suppress(OSError, AttributeError, IndexError):  # Only Linux tells these.
            cores = len(psutil.Process().cpu_affinity())
            name = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[0]
        name = f"{name}, {cores} core{'s' * (cores > 1)}"
    peaks = {dtype: matmul_peak(dtype) for dtype in ("float32", "bfloat16")}
    return {"platform": jax.default_backend(), "name": name, "peaks": peaks}


def matmul_flops(jaxpr: core.Jaxpr) -> int:
    """The FLOPs of all matrix products in a computation without loops."""
    total = 0
    for equation in jaxpr.eqns:
        total += sum(map(matmul_flops, core.jaxprs_in_params(equation.params)))
        if equation.primitive.name in ("dot_general", "dense_product"):
            (contracted, _), _ = equation.params.get("dimension_numbers", (((-1,), ()), ()))
            left, result = (v.aval.shape for v in (equation.invars[0], equation.outvars[0]))  # type: ignore[attr-defined]
            total += 2 * math.prod(result) * math.prod(left[axis] for axis in contracted)
    return total
