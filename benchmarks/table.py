"""Turns the benchmark's JSON into Markdown tables and a plot."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from jaxdlg.errors import InputError

START, END = "<!-- benchmarks: start -->", "<!-- benchmarks: end -->"
Record = Mapping[str, Any]


def markdown(results: Record) -> str:
    """The hardware, the contenders of each work, the goals, and what was left out."""
    device = results["device"]
    peaks = ", ".join(f"{peak / 1e9:,.0f} in {dtype}" for dtype, peak in device["peaks"].items())
    versions = ", ".join(f"{name} {version}" for name, version in results["versions"].items())
    parts = [f"{device['name']}; {versions}. Matmul peak in GFLOP/s: {peaks}."]
    if results["rows"]:
        head = ["Work", "Contender", "Speed (range)", "Our ratio (range)", "Target"]
        head += ["Memory, MB", "Compiling, s", "Share of peak"]
        parts.append(_table(head, _contenders(results["rows"])))
    if results["goals"]:
        parts.append(_table(["Figure", "Measured", "Target"], map(_goal, results["goals"])))
    if results["left_out"]:
        line = "- {work}, {contender} {variant}: {reason}"
        parts += ["Left out:", "\n".join(line.format(**each) for each in results["left_out"])]
    return "\n\n".join(parts)


def write_docs(results: Record, page: Path) -> None:
    """Replaces what stands between the page's marks, and draws the plot beside the page."""
    text, picture = page.read_text("utf-8"), page.with_suffix(".png")
    if not (marked := re.search(f"{START}.*?{END}", text, re.DOTALL)):
        raise InputError(f"{page}: no table between {START} and {END}")
    parts = [START, markdown(results), END]
    if results["rows"]:
        _plot(results, picture)
        parts.insert(1, f"![Our speed over each baseline's]({picture.name})")
    page.write_text(text[: marked.start()] + "\n\n".join(parts) + text[marked.end() :], "utf-8")


def _table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(cells)} |" for cells in (head, *rows)]
    return "\n".join([lines[0], "|---" * len(head) + "|", *lines[1:]])


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _contenders(rows: Sequence[Record]) -> Iterable[list[str]]:
    def cells(row: Record, title: str, name: str, figures: Record, *verdict: str) -> list[str]:
        rates, unit = [figures["rate"], *figures["rate_range"]], f"{row['unit']}/s"
        if row["latency"]:
            rates, unit = [1000 / rates[at] for at in (0, 2, 1)], "ms"
        speed, low, high = map(_number, rates)
        variant = ", ".join(dict.fromkeys(filter(None, (figures["variant"], figures["dtype"]))))
        share = figures["share_of_peak"]
        return [
            *(title, f"{name} ({variant})", f"{speed} {unit} ({low}-{high})", *verdict),
            f"{figures['device_memory_mb'] or figures['memory_mb']:,.0f}",
            f"{figures['compile_seconds']:.1f}",
            f"{share:.0%}" if share else "",
        ]

    for before, row in zip([None, *rows], rows, strict=False):
        if not before or before["title"] != row["title"]:
            yield cells(row, row["title"], "jaxdlg", row["ours"], "", "")
        ratio = "**{:.2f}** ({:.2f}-{:.2f})".format(row["ratio"], *row["ratio_range"])
        target = row["target"] and f"{row['target']:g}" + _missed(row["ratio"] >= row["target"])
        yield cells(row, "", row["baseline"], row["theirs"], ratio, target or "")


def _missed(met: bool | None) -> str:
    return ", missed" if met is False else ""


def _goal(goal: Record) -> list[str]:
    show, sides = goal["form"].format, (side for side in ("at_least", "at_most") if goal[side])
    target = "".join(f"{side.replace('_', ' ')} {show(goal[side])}" for side in sides)
    value = "not measured" if goal["value"] is None else show(goal["value"])
    return [goal["title"], value, target + _missed(goal["met"])]


def _plot(results: Record, path: Path) -> None:
    from matplotlib.figure import Figure

    rows = results["rows"]
    figure = Figure(figsize=(9, 1.3 + 0.3 * len(rows)), layout="constrained")
    axes = figure.subplots()
    for place, row in enumerate(rows):
        ratio, (low, high), target = row["ratio"], row["ratio_range"], row["target"]
        colour = "#3b78b0" if ratio >= (target or 0) else "#d98a3d"
        axes.barh(place, ratio - 1, left=1, height=0.6, color=colour)
        axes.plot([low, high], [place, place], color="black", linewidth=1)
        axes.annotate(f" {ratio:.2f}", (1, place), xycoords=("axes fraction", "data"), va="center")
        if target:
            axes.plot(target, place, "D", color="white", markeredgecolor="black", markersize=5)
    axes.set_yticks(range(len(rows)), [f"{row['title']}: {row['baseline']}" for row in rows])
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.axvline(1, color="black", linewidth=0.8)
    axes.invert_yaxis()
    axes.set_xlabel("Times as fast as the baseline (line: range; diamond: target)")
    axes.set_title(results["device"]["name"])
    figure.savefig(path, dpi=110)
