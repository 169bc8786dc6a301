"""What depends on the hardware at hand: precision, and compiled code that is kept."""

import contextlib
import hashlib
import re
from pathlib import Path

import jax
import jax.numpy as jnp

from jaxdlg import allocator, errors, paths


def _cpu_flags() -> frozenset[str]:
    """The instruction sets that Linux reports; none on other systems."""
    with contextlib.suppress(OSError):
        text = Path("/proc/cpuinfo").read_text()
        if line := re.search(r"^(?:flags|Features)\s*:(.*)$", text, re.MULTILINE):
            return frozenset(line[1].split())
    return frozenset()


def _has_bfloat16() -> bool:
    device = jax.local_devices()[0]
    if device.platform == "cpu":
        return bool(_cpu_flags() & {"avx512_bf16", "amx_bf16"})
    capability = str(getattr(device, "compute_capability", ""))
    return not re.fullmatch(r"[1-7]\.\d", capability)  # NVIDIA's cards before Ampere emulate it.


def resolve_dtype(name: str = "auto") -> jnp.dtype:
    """The precision of matrix products' inputs. `auto` is bfloat16 only where that is faster."""
    if name == "auto":
        name = "bfloat16" if _has_bfloat16() else "float32"
    if name not in ("float32", "bfloat16"):
        raise errors.InputError(f"dtype is {name!r}, but must be auto, float32 or bfloat16")
    return jnp.dtype(name)


def keep_compilations() -> None:
    """Turns on the persistent compilation cache. `$JAX_COMPILATION_CACHE_DIR` has the last word.

    Each kind of CPU has a folder of its own, because a home folder may be shared by several.
    """
    if jax.config.values["jax_compilation_cache_dir"] is None:
        cpu = hashlib.sha256(" ".join(sorted(_cpu_flags())).encode()).hexdigest()[:8]
        jax.config.update("jax_compilation_cache_dir", str(paths.cache_dir("xla", cpu)))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)


def keep_scratch() -> None:
    """Lets a step on a CPU reuse the last one's scratch space. Call it before JAX is first used.

    XLA allocates that space in the thread that starts the step, which must be the main one.
    """
    allocator.keep_memory()
    jax.config.update("jax_cpu_enable_async_dispatch", False)
