"""Sums up trained runs that differ in their seed: test figures, and dev curves against minutes.

python -m benchmarks.seeds NAME=WORKDIR,WORKDIR... [--metrics bleu,entity_f1] [--plot FILE.png]
"""

import argparse
import json
import statistics
from collections.abc import Mapping, Sequence
from pathlib import Path

from jaxdlg.training import history
from jaxdlg.training import workdir as workdirs

Groups = Mapping[str, Sequence[str]]


def _cell(runs: Sequence[str], metric: str) -> str:
    tests = [json.loads(Path(run, "results.json").read_bytes())["test"] for run in runs]
    values = [test[metric] for test in tests if metric in test]
    if not values:
        return "-"
    form = "{:.3f}" if max(values) <= 1 else "{:.1f}"
    mean, least, most = map(form.format, (statistics.mean(values), min(values), max(values)))
    return f"{mean} ({least}-{most})" if len(values) > 1 else mean


def _plot(groups: Groups, path: Path) -> None:
    """Minutes are a run's steps at its median rate, so compiling and scoring are left out."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6, 3.2), layout="constrained")
    axes = figure.subplots()
    for colour, (name, runs) in enumerate(groups.items()):
        for run in runs:
            workdir = workdirs.locate(run)
            steps, scores = (
                history.read_lines(workdir, log) for log in (history.TRAIN, history.DEV)
            )
            rate = 60 * statistics.median(line["steps_per_second"] for line in steps)
            points = [
                (line["step"] / rate, line["entity_f1"]) for line in scores if "entity_f1" in line
            ]
            if not points:
                raise SystemExit(f"{run} has no dev entity F1 to plot")
            label = name if run == runs[0] else None
            axes.plot(*zip(*points, strict=True), f"C{colour}.-", label=label)
    axes.set(xlabel="Minutes of training", ylabel="Dev entity F1, greedy replies", xlim=0)
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(path, dpi=120)


def main() -> None:
    """Prints a Markdown table of means and ranges."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="+", metavar="NAME=WORKDIR,...")
    parser.add_argument("--metrics", default="bleu,entity_f1")
    parser.add_argument("--plot", type=Path)
    arguments = parser.parse_args()
    pairs = (group.rpartition("=") for group in arguments.groups)
    groups = {name: runs.split(",") for name, _, runs in pairs}
    metrics = arguments.metrics.split(",")
    print("| Test |", " | ".join(metrics), "|\n|---|" + "---|" * len(metrics))
    for name, runs in groups.items():
        print("|", name, "|", " | ".join(_cell(runs, metric) for metric in metrics), "|")
    if arguments.plot:
        _plot(groups, arguments.plot)


if __name__ == "__main__":
    main()
