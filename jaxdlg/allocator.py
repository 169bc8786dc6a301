"""How the process holds on to memory."""

import ctypes
import platform

_HEAP = 64 << 20  # The most that glibc puts in one heap of a thread other than the main one.


def keep_memory() -> None:
    """Has glibc keep freed memory: the main thread's of any size, and others' up to 64 MB a block.

    By default a large block goes back to the system, and each of its pages is faulted in again
    by the next step, which takes a third of a large step. Threads keep their own arenas: in a
    shared one, the holes that a compiler leaves slow every later `malloc`.
    """
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, top_pad, mmap_max = -1, -2, -4  # From malloc.h.
        for option, value in ((trim_threshold, -1), (top_pad, _HEAP), (mmap_max, 0)):
            ctypes.CDLL(None).mallopt(option, value)
