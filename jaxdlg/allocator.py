"""How the process holds on to memory."""

import ctypes
import platform


def keep_memory() -> None:
    """Has glibc keep freed memory for the next step. Call it before JAX starts its threads.

    XLA's CPU backend allocates a step's scratch space anew each time, and by default every page
    of that is then faulted in again, which takes a third of a large step.
    """
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max, arena_max = -1, -4, -8  # From malloc.h.
        for option, value in ((trim_threshold, -1), (mmap_max, 0), (arena_max, 1)):
            ctypes.CDLL(None).mallopt(option, value)
