"""UniTranSeR's greedy replies, from context to tokens, against baselines on the exported network.

The weights are untrained, so every contender's replies are cut at their references' lengths.
"""

from typing import Any

from benchmarks.work import OURS, Setting, Work, later, torch_variants

_OURS, _THEIRS = "benchmarks.unitranser.ours", "benchmarks.unitranser.baselines:generate"
_TARGETS = {"usual": 10, "tuned": 2}
_SPLIT, _ALONE = 1024, 16


def _both(name: str, config: str) -> list[Work]:
    alone: dict[str, Any] = {"name": name, "count": _ALONE}
    split = Work(
        name="generate",
        title=f"Generating a split, `{config}`",
        unit="replies",
        contenders={
            OURS: {"": later(f"{_OURS}:generate", name=name, count=_SPLIT)},
            "usual": torch_variants(_THEIRS, style="usual", name=name, count=_SPLIT // 8),
            "tuned": torch_variants(_THEIRS, True, style="tuned", name=name, count=_SPLIT),
        },
        targets=_TARGETS,
        rounds=3,
        prepare=later(f"{_OURS}:prepare", name=name),
    )
    dtypes = ("float32", "bfloat16")
    one = Work(
        name="latency",
        title=f"One reply, `{config}`",
        unit="replies",
        contenders={
            OURS: {dtype: later(f"{_OURS}:reply", dtype=dtype, **alone) for dtype in dtypes},
            "usual": torch_variants(_THEIRS, style="usual", alone=True, **alone),
            "tuned": torch_variants(_THEIRS, True, style="tuned", alone=True, **alone),
        },
        targets=_TARGETS,
        prepare=split.prepare,
        latency=True,
    )
    return [split, one]


def works(setting: Setting) -> list[Work]:
    return _both("mmd", "mmd:paper") + _both("kvret", "kvret:unitranser")
