"""Real signals, sent to real processes."""

import os
import random
import re
import signal
import sys
import time

from etils import epath

from jaxdlg.training import history
from jaxdlg.training import mesh as meshes
from jaxdlg.training import workdir as workdirs
from jaxdlg.training.checkpoints import Checkpoints
from tests.training import toy
from tests.training.processes import SLOW, Job, isolated, logged, pair, saved

KILLS = int(os.environ.get("JAXDLG_TEST_KILLS", 4))


def last_state(folder):
    step, state, _ = Checkpoints(epath.Path(folder), toy.get_config(), meshes.make_mesh()).restore()
    return step, {name: leaf.tobytes() for name, leaf in workdirs.unnest(state).items()}


def stopped_at(job):
    return int(re.search(r"Stopped and saved at step (\d+)", job.errors)[1])


def test_a_run_killed_again_and_again_ends_as_an_unbroken_one(folder, tmp_path):
    """Pitfalls 1 and 5. An epoch is 5 steps, so saves fall both inside epochs and between them."""
    flags = [f"--config.train.steps={10 * KILLS + 20}", "--config.train.log_every=2"]
    flags += ["--config.train.checkpoint_every=3"]
    rng, cut_saves = random.Random(0), 0

    def saving():
        names = os.listdir(folder / "checkpoints") if (folder / "checkpoints").exists() else []
        return any("tmp" in name for name in names)

    for kill in range(KILLS):
        before = saved(folder)[-1:]
        with Job(folder, *flags, "--config.toy.pause=0.01") as job:
            if kill % 4 < 3:  # The fourth is killed while it starts or restores.
                job.until(lambda: saved(folder)[-1:] > before)  # noqa: B023
            if kill % 2 == 0:
                job.until(saving)
            time.sleep(rng.uniform(0, (0.005, 0.2, 0.04, 2.5)[kill % 4]))
        assert job.process.returncode == -signal.SIGKILL, job.errors
        assert "damaged" not in job.errors
        cut_saves += saving() and kill % 4 < 3
    Job(folder, *flags).finish()
    Job(whole := tmp_path / "whole", *flags).finish()
    print(f"{KILLS} kills, {cut_saves} of them during a save")
    assert cut_saves and not saving()
    assert last_state(folder) == last_state(whole)
    assert logged(folder) == logged(whole) and logged(folder, "loss") == logged(whole, "loss")
    for name in (workdirs.WEIGHTS, f"{history.DEV}.jsonl", "results.json"):
        assert (folder / name).read_bytes() == (whole / name).read_bytes()


def test_signals_save_the_step_reached_and_a_second_run_is_refused(folder):
    step = 0
    for number, status in ((signal.SIGTERM, 0), (signal.SIGINT, 75)):
        flags = (*SLOW, "--config.train.checkpoint_every=100000", f"--stop_status={status}")
        with Job(folder, *flags) as job:
            job.until(lambda: len(logged(folder)) > step + 2)  # noqa: B023
            if number == signal.SIGTERM:
                assert "in use by another run" in Job(folder, *flags).finish(1).errors
            job.process.send_signal(number)
            step = stopped_at(job.finish(status))
        assert saved(folder)[-1] == step and logged(folder) == list(range(1, step + 1))
    assert not (folder / "results.json").exists()


def test_when_a_host_dies_the_other_exits_and_a_restart_carries_on(folder):
    for victim in (1, 0):
        before = saved(folder)[-1:]
        jobs = pair(folder, *SLOW)
        with jobs[0], jobs[1]:
            jobs[0].until(lambda: saved(folder)[-1:] > before)  # noqa: B023
            jobs[victim].process.kill()
            assert jobs[1 - victim].process.wait(120) != 0
    step = saved(folder)[-1]
    first, second = pair(folder, *SLOW)
    with first, second:
        first.until(lambda: "Resuming" in first.errors and len(logged(folder)) > step + 12)
        second.process.terminate()  # One host's signal stops both, at one step.
        assert stopped_at(first.finish()) == stopped_at(second.finish()) == saved(folder)[-1]
    assert f"Resuming from step {step}" in first.errors
    assert logged(folder) == list(range(1, saved(folder)[-1] + 1))


def test_a_full_disk_leaves_the_earlier_checkpoint_usable(folder, tmp_path):
    # A checkpoint takes 3.2 MB and the best weights 1.1 MB, so the second save cannot fit.
    script = f'mount -t tmpfs -o size=6m none run && "$@"; s=$?; cp -r run {tmp_path}/copy; exit $s'
    folder.mkdir()
    command = (*isolated(), "sh", "-c", script, "sh", sys.executable, "-m", "jaxdlg.main")
    errors = Job(folder, "--config.model.width=512", command=command).finish(1).errors
    assert re.search("step 20 could not be saved .*No space.*checkpoints/10\n$", errors), errors
    assert saved(tmp_path / "copy") == [10]
    job = Job(tmp_path / "copy", "--config.model.width=512").finish()
    assert "Resuming from step 10" in job.errors and saved(tmp_path / "copy") == [10, 20]
