"""How the process holds on to memory. All of it does nothing without glibc."""

import ctypes
import mmap
import platform
from collections.abc import Callable
from pathlib import Path
from typing import ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
_HEAP = 64 << 20  # The most that glibc puts in one heap of a thread other than the main one.


def _glibc() -> ctypes.CDLL | None:
    return ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def keep_memory() -> None:
    """Has glibc keep freed memory: the main thread's of any size, and others' up to 64 MB a block.

    By default a large block goes back to the system, and each of its pages is faulted in again
    by the next step, which takes a third of a large step. Threads keep their own arenas: in a
    shared one, the holes that a compiler leaves slow every later `malloc`.
    """
    if glibc := _glibc():
        trim_threshold, top_pad, mmap_max = -1, -2, -4  # From malloc.h.
        for option, value in ((trim_threshold, -1), (top_pad, _HEAP), (mmap_max, 0)):
            glibc.mallopt(option, value)


def _resident() -> int:
    return int(Path("/proc/self/statm").read_bytes().split()[1]) * mmap.PAGESIZE


def trimming(step: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """`step`, made to hold at most twice its scratch space under `keep_memory`.

    A freed block is now and then a few bytes short for the same aligned request, which then takes
    a new one. So free pages are given back after a call that grew, unless it was refilling them.
    """
    if not (glibc := _glibc()):
        return step
    trimmed = False

    def call(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        nonlocal trimmed
        before, result = _resident(), step(*arguments, **keywords)
        if trimmed := not trimmed and _resident() - before > _HEAP:
            glibc.malloc_trim(0)
        return result

    return call
