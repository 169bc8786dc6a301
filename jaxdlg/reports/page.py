"""report.html: one file that needs no script and no network."""

import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import resources
from typing import Any

import jinja2

_WIDTH, _HEIGHT = 240, 110  # Of a curve's plotting area.
_MOST_POINTS = 240


@dataclass(frozen=True)
class Curve:
    """A figure over the steps, scaled to the plotting area."""

    name: str
    points: Sequence[tuple[float, float]]
    steps: tuple[int, int]
    low: float
    high: float
    last: float


def _curve(name: str, lines: Sequence[Mapping[str, Any]]) -> Curve:
    pairs = [(line["step"], line[name]) for line in lines if line.get(name) is not None]
    stride = math.ceil(len(pairs) / _MOST_POINTS)
    groups = [pairs[start : start + stride] for start in range(0, len(pairs), stride)]
    steps = [group[-1][0] for group in groups]
    values = [statistics.fmean(value for _, value in group) for group in groups]
    low, high = min(values), max(values)
    points = [
        (
            round(_WIDTH * (step - steps[0]) / (steps[-1] - steps[0] or 1), 1),
            round(_HEIGHT * (high - value) / (high - low or 1), 1),
        )
        for step, value in zip(steps, values, strict=True)
    ]
    return Curve(name, points, (steps[0], steps[-1]), low, high, pairs[-1][1])


def _names(lines: Sequence[Mapping[str, Any]]) -> list[str]:
    return sorted({name for line in lines for name in line if line[name] is not None} - {"step"})


def _number(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def render(
    *,
    title: str,
    notice: str,
    results: Mapping[str, Mapping[str, float | None]],
    best_step: int,
    losses: Sequence[Mapping[str, Any]],
    scores: Sequence[Mapping[str, Any]],
    sections: Mapping[str, Sequence[str]],
    settings: Mapping[str, Any],
) -> str:
    """The page. `sections` are HTML already, by split; all else is escaped here."""
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters["number"] = _number
    template = resources.files("jaxdlg.reports").joinpath("page.html").read_text("utf-8")
    return environment.from_string(template).render(
        title=title,
        notice=notice,
        results=results,
        metrics=list(dict.fromkeys(name for figures in results.values() for name in figures)),
        best_step=best_step,
        losses=[_curve(name, losses) for name in _names(losses) if name.startswith("loss")],
        scores=[_curve(name, scores) for name in _names(scores)],
        sections=sections,
        settings=settings,
        width=_WIDTH,
        height=_HEIGHT,
    )
