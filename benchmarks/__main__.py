"""Measures jaxdlg and its baselines side by side, on whichever device is present.

It needs the `bench` extra, and neither a corpus nor a network.
"""

import argparse
import contextlib
import importlib
import importlib.metadata
import json
import logging
import os
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from benchmarks import harness, table, worker
from benchmarks.work import Setting, later
from benchmarks.works import NAMES
from jaxdlg import errors

VERSION = 1
PAGE = Path(__file__).parents[1] / "docs" / "performance.md"
_log = logging.getLogger("benchmarks")


def _isolate(scratch: Path) -> None:
    """Sets what the contenders' processes inherit: empty caches, no network, a shared card."""
    os.environ.update(
        JAXDLG_CACHE=str(scratch / "cache"),
        TORCHINDUCTOR_CACHE_DIR=str(scratch / "inductor"),
        HF_HUB_OFFLINE="1",
        TRANSFORMERS_VERBOSITY="error",
        HF_HUB_DISABLE_PROGRESS_BARS="1",
        XLA_PYTHON_CLIENT_PREALLOCATE="false",
    )
    os.environ.pop("JAX_COMPILATION_CACHE_DIR", None)


def _versions() -> dict[str, str]:
    found = {}
    for name in ("jax", "torch", "transformers", "faiss-cpu"):
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            found[name] = importlib.metadata.version(name)
    return found


def _measure(arguments: argparse.Namespace, scratch: Path) -> dict[str, Any]:
    _isolate(scratch)
    device = worker.once(later("benchmarks.measure:device"))
    results: dict[str, Any] = {"version": VERSION, "device": device, "versions": _versions()}
    results |= {"rows": [], "goals": [], "left_out": []}
    for name in arguments.only:
        setting, began = Setting(scratch / name, device["platform"], arguments.full), time.time()
        setting.folder.mkdir(parents=True, exist_ok=True)
        for work in importlib.import_module(f"benchmarks.works.{name}").works(setting):
            for key, found in harness.measure(work, setting, device["peaks"]).items():
                results[key] += found
            if arguments.json:  # After each work, so that a run cut short leaves what it has.
                arguments.json.write_text(json.dumps(results, indent=1) + "\n")
        _log.info("%s took %.0f s", name, time.time() - began)
    return results


def _saved(path: Path) -> dict[str, Any]:
    with contextlib.suppress(ValueError, TypeError, KeyError):
        if (results := json.loads(path.read_bytes()))["version"] == VERSION:
            return results
    raise errors.InputError(f"{path}: not what --json writes, in version {VERSION}")


def _names(text: str) -> list[str]:
    if unknown := set(text.split(",")) - set(NAMES):
        raise argparse.ArgumentTypeError(f"{min(unknown)!r} is not one of {', '.join(NAMES)}")
    return text.split(",")


def main(argv: Sequence[str] | None = None) -> None:
    """Prints the tables. The exit status is 1 if a contender failed with an error."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("--json", type=Path, metavar="FILE", help="write all figures here")
    add("--only", type=_names, default=NAMES, metavar="WORK,...", help=", ".join(NAMES))
    add("--full", action="store_true", help="prepare 150,000 dialogs, not a sample")
    add("--docs", action="store_true", help="rewrite the table and plot of docs/performance.md")
    add("--saved", type=Path, metavar="FILE", help="measure nothing: take what --json wrote")
    add("--keep", type=Path, metavar="DIR", help="reuse inputs and compiled code between runs")
    arguments = parser.parse_args(argv)
    logging.basicConfig(format="%(message)s")
    _log.setLevel(logging.INFO)
    if arguments.saved:
        results = _saved(arguments.saved)
    else:
        if arguments.json:
            arguments.json.touch()  # A bad path is refused before the wait.
        with tempfile.TemporaryDirectory(prefix="jaxdlg-benchmarks-") as scratch:
            results = _measure(arguments, Path(arguments.keep or scratch).resolve())
    print(table.markdown(results))
    if arguments.docs:
        table.write_docs(results, PAGE)
    if any(each["failed"] for each in results["left_out"]):
        sys.exit(1)


if __name__ == "__main__":
    try:
        with errors.one_message():
            main()
    except KeyboardInterrupt:
        sys.exit(130)
