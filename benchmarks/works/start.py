"""How long users wait: for `jaxdlg --help`, and for the first step of a run's second start.

The run is `--config=mmd` on made-up files. Its first start, which is not timed, prepares them and
fills the compilation cache. A round starts a new workdir, stops it with a signal, and resumes it.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from benchmarks.work import OURS, Contender, Goal, Setting, Work

DIALOGS = 1500


def _write(setting: Setting) -> None:
    from benchmarks import mmd_files

    mmd_files.write(setting.folder / "data", DIALOGS)


def _steps(workdir: Path) -> int:
    log = workdir / "metrics.jsonl"
    return log.read_bytes().count(b"\n") if log.exists() else 0


def _to_next_step(flags: Sequence[str], workdir: Path) -> float:
    """Seconds until the run has logged one more step. It is then stopped, and saves."""
    words = [sys.executable, "-m", "jaxdlg.main", f"--workdir={workdir}", *flags]
    before, began = _steps(workdir), time.perf_counter()
    with tempfile.TemporaryFile("w+") as said, subprocess.Popen(words, stderr=said) as run:
        while _steps(workdir) <= before:
            if run.poll() is not None:
                said.seek(0)
                raise RuntimeError(f"the run ended before its step: {said.read()[-2000:]!r}")
            time.sleep(0.05)
        run.terminate()
        return time.perf_counter() - began


def _help() -> float:
    began, script = time.perf_counter(), "from jaxdlg.cli import main; main()"
    subprocess.run([sys.executable, "-c", script, "--help"], check=True, capture_output=True)
    return time.perf_counter() - began


def _ours(setting: Setting) -> Contender:
    from benchmarks import mmd_like

    flags = ["--config=mmd", "--config.train.log_every=1"]
    flags += [f"--config.data.dir={setting.folder / 'data'}"]
    flags += [f"--config.data.tokenizer={mmd_like.config().data.tokenizer}"]
    times: dict[str, list[float]] = {"new": [], "resumed": [], "help": []}

    def new_workdir() -> Path:
        return Path(tempfile.mkdtemp(dir=setting.folder))

    def run(number: int) -> int:
        if number:
            workdir = new_workdir()
            times["new"].append(_to_next_step(flags, workdir))
            times["resumed"].append(_to_next_step(flags, workdir))
            times["help"] += [_help() for _ in range(5)]
        return 1

    return Contender(
        run,
        warm=lambda: _to_next_step(flags, new_workdir()),
        figures=lambda: {name: statistics.median(each) for name, each in times.items()},
    )


def works(setting: Setting) -> list[Work]:
    goals = [
        Goal("new", "Second start to the first step, in a new workdir: s", at_most=10),
        Goal("resumed", "Second start to the first step, resuming: s", at_most=10),
        Goal("help", "`jaxdlg --help`: s", "{:.2f}", at_most=0.3),
    ]
    return [
        Work(
            name="start",
            title="Starting",
            unit="rounds",
            prepare=_write,
            contenders={OURS: {"": _ours}},
            goals=goals,
            rounds=3 if setting.full else 1,
        )
    ]
