"""A step's scratch space on a CPU."""

import os
import platform
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc")

SIZE = 2**27  # More than a thread's heap holds.
REPEATED = """
import resource, jax, numpy as np
from jaxdlg import allocator, device

device.keep_scratch()
step = allocator.trimming(jax.jit(lambda x: jax.numpy.tanh(x @ x.T) @ x))
for _ in range(40):
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    step(np.ones((5792, 2), np.float32)).block_until_ready()
    print(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)
"""
OUTGROWING = f"""
import ctypes
from jaxdlg import allocator

malloc = ctypes.CDLL(None).malloc

def step(number):
    scratch = b"x" * ({SIZE} + number * 4096)
    return malloc({2 * SIZE}), allocator._resident()  # Untouched, but in a longer block's way.

allocator.keep_memory()
step = allocator.trimming(step)
print(*(resident for _, resident in [step(number) for number in range(8)]))
"""


def printed(program):
    environment = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "1"}
    output = subprocess.check_output([sys.executable, "-c", program], env=environment)
    return list(map(int, output.split()))


def test_later_steps_find_their_scratch_pages_in_place():
    assert min(printed(REPEATED)) < SIZE / 4096 / 10


def test_outgrown_blocks_are_given_back():
    assert max(printed(OUTGROWING)) < 3 * SIZE
