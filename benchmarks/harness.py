"""Measures a work's contenders side by side, each in its own process, a round each in turn."""

import contextlib
import dataclasses
import itertools
import logging
import statistics
import time
from collections.abc import Mapping
from typing import Any

from benchmarks import worker as workers
from benchmarks.work import OURS, Builder, Goal, Setting, Unavailable, Work
from benchmarks.worker import Failed, Worker

Result = dict[str, list[dict[str, Any]]]
_SETTLE_SECONDS = 0.05  # Thread pools spin for a moment after their last task.
_CLOSE = 0.75  # A trial is too short to rule out a variant with this share of the best one's rate.
_log = logging.getLogger(__name__)


@dataclasses.dataclass
class _Entrant:
    worker: Worker
    variant: str
    compile_seconds: float
    trials: dict[str, float]
    rounds: list[tuple[float, float]] = dataclasses.field(default_factory=list)

    @property
    def rates(self) -> list[float]:
        return [units / seconds for units, seconds in self.rounds]


def measure(work: Work, setting: Setting, peaks: Mapping[str, float]) -> Result:
    """The work's `rows`, one a baseline, its `goals`, and what was `left_out`.

    `peaks` has the device's best FLOP/s by dtype. A ratio is the median of the rounds' ratios.
    """
    left_out: list[dict[str, Any]] = []
    entrants: dict[str, _Entrant] = {}
    figures: dict[str, dict[str, Any]] = {}
    with contextlib.ExitStack() as stack:
        try:
            runs = setting.platform != "cpu" or not work.needs_gpu
            field = _entrants(work, setting, left_out, stack) if runs else {}
            for number in range(1, work.rounds + 1):
                for entrant in itertools.chain(*field.values()):
                    time.sleep(_SETTLE_SECONDS)
                    entrant.rounds.append(entrant.worker.ask(workers.run, number))
            for name, variants in field.items():
                entrants[name] = max(variants, key=lambda one: statistics.median(one.rates))
            figures = {name: _figures(entrant, peaks) for name, entrant in entrants.items()}
        except (Unavailable, Failed) as error:
            left_out.append(_omission(work, "all", "", error))
    rows = []
    for name in (name for name in figures if name != OURS):
        ratios = [a / b for a, b in zip(entrants[OURS].rates, entrants[name].rates, strict=True)]
        rows.append(
            {"work": work.name, "baseline": name, "ratio": statistics.median(ratios)}
            | {"ratio_range": [min(ratios), max(ratios)], "target": work.targets.get(name)}
            | {"title": work.title, "unit": work.unit, "latency": work.latency}
            | {"ours": figures[OURS], "theirs": figures[name]}
        )
    goals = [_goal(work, goal, figures.get(OURS, {})) for goal in work.goals]
    return {"rows": rows, "goals": goals, "left_out": left_out}


def _entrants(
    work: Work, setting: Setting, left_out: list[dict[str, Any]], stack: contextlib.ExitStack
) -> dict[str, list[_Entrant]]:
    """Each contender's variants that may be its fastest, alive; none if ours cannot run."""

    def fastest(name: str, variants: Mapping[str, Builder]) -> list[_Entrant]:
        kept, trials = list[_Entrant](), dict[str, float]()
        for variant, builder in variants.items():
            worker = stack.enter_context(contextlib.closing(Worker()))
            try:
                trials[variant], compiling = worker.ask(workers.start, builder, setting)
            except (Unavailable, Failed) as error:
                left_out.append(_omission(work, name, variant, error))
                worker.close()
                continue
            _log.info("%s: tried %s %s", work.name, name, variant)
            worker.memory = 0  # Compilers are its children too.
            kept.append(_Entrant(worker, variant, compiling, trials))
            for slow in [e for e in kept if trials[e.variant] < _CLOSE * max(trials.values())]:
                kept.remove(slow)
                slow.worker.close()
        return kept

    if work.prepare:
        workers.once(work.prepare, setting)
    if not (ours := fastest(OURS, work.contenders[OURS])):
        return {}
    others = {name: fastest(name, each) for name, each in work.contenders.items() if name != OURS}
    return {OURS: ours} | {name: kept for name, kept in others.items() if kept}


def _figures(entrant: _Entrant, peaks: Mapping[str, float]) -> dict[str, Any]:
    own, rate = entrant.worker.ask(workers.finish), statistics.median(entrant.rates)
    return {
        "variant": entrant.variant,
        "trials": entrant.trials,
        "rate": rate,
        "rate_range": [min(entrant.rates), max(entrant.rates)],
        "seconds": statistics.median(seconds for _, seconds in entrant.rounds),
        "compile_seconds": entrant.compile_seconds,
        "share_of_peak": own["flops"] and own["flops"] * rate / peaks[own["dtype"]],
        **own,
        "memory_mb": max(own["memory_mb"], entrant.worker.memory / 1e6),
    }


def _goal(work: Work, goal: Goal, ours: Mapping[str, Any]) -> dict[str, Any]:
    value, met = ours.get(goal.figure), None
    if value is not None and (goal.at_least, goal.at_most) != (None, None):
        met = value >= goal.at_least if goal.at_most is None else value <= goal.at_most
    return {"work": work.name, **dataclasses.asdict(goal), "value": value, "met": met, "ours": ours}


def _omission(work: Work, contender: str, variant: str, error: Exception) -> dict[str, Any]:
    _log.warning("%s: %s %s is left out: %s", work.name, contender, variant, error)
    where = {"work": work.name, "contender": contender, "variant": variant}
    return where | {"reason": str(error), "failed": isinstance(error, Failed)}
