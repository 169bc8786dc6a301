"""UniTranSeR's training, with all its losses, against three baselines on the exported network."""

from typing import Any

from benchmarks.work import OURS, Goal, Setting, Work, later, torch_variants

_OURS, _THEIRS = "benchmarks.unitranser.ours", "benchmarks.unitranser.baselines:train"
_ROUNDS = 3
_LONG = 300  # Steps. Input workers run ahead between rounds, which must not count for much.


def _against_pytorch(name: str, title: str, steps: int, our_steps: int) -> Work:
    shared: dict[str, Any] = {"name": name, "rounds": _ROUNDS}
    return Work(
        name="train",
        title=title,
        unit="responses",
        contenders={
            OURS: {"": later(f"{_OURS}:train", name=name, steps=our_steps)},
            "usual": torch_variants(_THEIRS, style="usual", steps=steps // 3, **shared),
            "tuned": torch_variants(_THEIRS, True, style="tuned", steps=steps, **shared),
            "packed": torch_variants(_THEIRS, True, style="packed", steps=steps, **shared),
        },
        targets={"usual": 4, "tuned": 2, "packed": 1},
        rounds=_ROUNDS,
        prepare=later(f"{_OURS}:prepare", name=name),
    )


def works(setting: Setting) -> list[Work]:
    accelerator = Work(
        name="accelerator",
        title="Training `mmd:paper` at batch 2,048",
        unit="responses",
        contenders={OURS: {"": later(f"{_OURS}:train", name="mmd", steps=_LONG, batch_size=2048)}},
        goals=[
            Goal("rate", "`mmd:paper` on an H100: responses/s", "{:,.0f}", at_least=20_000),
            Goal("share_of_peak", "Its share of the bfloat16 peak", "{:.0%}", at_least=0.35),
            Goal("input_wait", "Its time spent waiting for input", "{:.0%}", at_most=0.05),
        ],
        prepare=later(f"{_OURS}:prepare", name="mmd"),
        needs_gpu=True,
    )
    on_cpu = setting.platform == "cpu"
    return [
        _against_pytorch("mmd", "Training `mmd:paper`", *((3, 3) if on_cpu else (30, _LONG))),
        _against_pytorch("kvret", "Training `kvret:unitranser`", 15, 15 if on_cpu else _LONG),
        accelerator,
    ]
