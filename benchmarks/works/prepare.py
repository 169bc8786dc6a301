"""From MMD's files to a prepared dataset: listing, vocabulary, knowledge, cutting and TFDS.

Encoding pictures is left to the work `resnet`. The files are newly written, so mostly in memory.
"""

import functools
import os
import tempfile
import time
from collections.abc import Sequence

from benchmarks.work import OURS, Contender, Goal, Setting, Work
from jaxdlg.allocator import keep_memory

SAMPLE, FULL = (3000,), (15_000, 150_000)


def _write(sizes: Sequence[int], setting: Setting) -> None:
    from benchmarks import mmd_files

    for size in sizes:
        mmd_files.write(setting.folder / str(size), size)


def _ours(sizes: Sequence[int], setting: Setting) -> Contender:
    from benchmarks import mmd_like
    from jaxdlg.data import mmd
    from jaxdlg.data.cutting import Options
    from jaxdlg.data.prepare import prepare
    from jaxdlg.tasks.unitranser.settings import from_config

    keep_memory()
    options, seconds = from_config(Options, mmd_like.config().data), dict[int, float]()

    def run(number: int) -> int:
        if not number:  # Users prepare once, so nothing is warmed up.
            return 0
        size, began = sizes[number - 1], time.perf_counter()
        with tempfile.TemporaryDirectory(dir=setting.folder) as os.environ["JAXDLG_CACHE"]:
            prepare(mmd.read(setting.folder / str(size)), options)
            seconds[size] = time.perf_counter() - began
        return size

    def figures() -> dict[str, float]:
        small, large = sizes[0], sizes[-1]
        growth = (seconds[large] / large) / (seconds[small] / small)
        return {"minutes": seconds[large] / 60, "growth": growth} if large > small else {}

    return Contender(run, figures=figures)


def works(setting: Setting) -> list[Work]:
    sizes: Sequence[int] = FULL if setting.full else SAMPLE
    title = f"Preparing {sizes[-1]:,} dialogs"
    goals = [Goal("memory_mb", f"{title}: MB in all processes", "{:,.0f}", at_most=4000)]
    if setting.full:
        goals.insert(0, Goal("minutes", f"{title}: minutes", at_most=10))
        goals += [
            Goal("growth", f"Time a dialog, over that at {sizes[0]:,}", "{:.2f}", at_most=1.2)
        ]
    else:  # The rate of the full size's target.
        goals.insert(0, Goal("rate", f"{title}: dialogs/s", "{:,.0f}", at_least=FULL[-1] / 600))
    return [
        Work(
            name="prepare",
            title=title,
            unit="dialogs",
            prepare=functools.partial(_write, sizes),
            contenders={OURS: {"": functools.partial(_ours, sizes)}},
            goals=goals,
            rounds=len(sizes),
        )
    ]
