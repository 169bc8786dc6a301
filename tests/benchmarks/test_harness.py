import dataclasses
import json

import psutil
import pytest

from benchmarks import __main__ as command
from benchmarks import harness, table
from benchmarks.work import Goal, Setting, Work, later
from jaxdlg.errors import InputError

PEAKS = {"float32": 1e4}


def toy(function, **keywords):
    return later(f"tests.benchmarks.toy_works:{function}", **keywords)


WORK = Work(
    name="nap",
    title="Napping",
    unit="naps",
    prepare=toy("prepare"),
    contenders={
        "ours": {"": toy("sleeper", name="ours", seconds=0.01)},
        "tuned": {
            "slow": toy("sleeper", name="slow", seconds=0.4),
            "compiled": toy("absent"),
            "quick": toy("sleeper", name="quick", seconds=0.1),
        },
        "usual": {"broken": toy("crashing")},
    },
    targets={"tuned": 1000},
    goals=[Goal("given", "Given", "{}", at_most=8)],
    rounds=3,
)


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    folder = tmp_path_factory.mktemp("work")
    results = harness.measure(WORK, Setting(folder), PEAKS)
    results |= {"version": 1, "device": {"name": "A toy", "peaks": PEAKS}, "versions": {}}
    return results, [line.split() for line in (folder / "log").read_text().splitlines()]


def test_the_fastest_variants_take_turns_in_processes_that_end(measured):
    results, log = measured
    timed = [(name, int(number)) for name, number, _ in log if number != "0"]
    assert timed == [(name, number) for number in (1, 2, 3) for name in ("ours", "quick")]
    processes = {int(process) for *_, process in log}
    assert len(processes) == 3 and not any(map(psutil.pid_exists, processes))
    (row,) = results["rows"]
    assert (row["work"], row["baseline"], row["theirs"]["variant"]) == ("nap", "tuned", "quick")
    assert row["ratio_range"][1] >= row["ratio"] > 1
    assert row["ours"]["share_of_peak"] == pytest.approx(2 * row["ours"]["rate"] / 1e4)
    assert row["ours"]["compile_seconds"] > 0 and row["ours"]["memory_mb"] > 1


def test_the_rounds_decide_between_variants_that_are_close_in_the_trial(tmp_path, monkeypatch):
    monkeypatch.setattr(harness, "_CLOSE", 0.1)
    variants = {
        "tiring": toy("sleeper", name="tiring", seconds=0.4, in_trial=0.05),
        "steady": toy("sleeper", name="steady", seconds=0.1),
    }
    work = dataclasses.replace(
        WORK, contenders={"ours": WORK.contenders["ours"], "tuned": variants}
    )
    (row,) = harness.measure(work, Setting(tmp_path), PEAKS)["rows"]
    assert row["theirs"]["variant"] == "steady"


def test_what_cannot_run_is_named(measured):
    assert [(x["variant"], x["reason"], x["failed"]) for x in measured[0]["left_out"]] == [
        ("compiled", "no compiler", False),
        ("broken", "its process ended with status 3", True),
    ]
    text = table.markdown(measured[0])
    assert "tuned compiled: no compiler" in text and "1000, missed" in text
    assert "| Given | 7 | at most 8 |" in text


def test_a_gpu_work_is_not_measured_on_a_cpu(measured, tmp_path):
    skipped = harness.measure(dataclasses.replace(WORK, needs_gpu=True), Setting(tmp_path), PEAKS)
    assert "| Given | not measured | at most 8 |" in table.markdown(measured[0] | skipped)
    assert not list(tmp_path.iterdir())


def test_only_docs_rewrites_the_page(measured, tmp_path, monkeypatch, capsys):
    page, saved = tmp_path / "performance.md", tmp_path / "saved.json"
    page.write_text(before := f"Above\n{table.START}\nstale\n{table.END}\nBelow\n")
    saved.write_text(json.dumps(measured[0] | {"left_out": []}))
    monkeypatch.setattr(command, "PAGE", page)
    command.main(["--saved", str(saved)])
    assert "Napping" in capsys.readouterr().out and page.read_text() == before
    command.main(["--saved", str(saved), "--docs"])
    text = page.read_text()
    assert text.startswith("Above\n") and text.endswith("\nBelow\n")
    assert "Napping" in text and "stale" not in text
    assert page.with_suffix(".png").read_bytes().startswith(b"\x89PNG")
    with pytest.raises(InputError, match="not what --json writes"):
        command.main(["--saved", str(page)])
