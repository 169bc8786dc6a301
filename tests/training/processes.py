"""Starts real training processes, on loopback only, and waits for what they do."""

import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from jaxdlg.training import history, workdir

ROOT = Path(__file__).parents[2]
TOY = f"--config={ROOT}/tests/training/toy.py"
MAIN = (sys.executable, "-m", "jaxdlg.main")
SLOW = ("--config.toy.pause=0.01", "--config.train.steps=100000")  # Runs until it is stopped.


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def environment(devices=1, **more):
    """A clean one. PyTorch and TensorFlow cannot be imported in it: training needs neither."""
    foreign = ("SLURM_", "OMPI_", "JAX_COORDINATOR", "JAXDLG_CLUSTER", "XLA_FLAGS")
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(foreign) and "_proxy" not in name.lower()
    }
    path = os.pathsep.join([str(ROOT), str(ROOT / "tests" / "training" / "absent")])
    ours = {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": devices, "PYTHON": sys.executable}
    return kept | {k: str(v) for k, v in (ours | {"PYTHONPATH": path} | more).items()}


class Job:
    """A process and its output. Leaving the block kills its whole group."""

    def __init__(self, folder, *flags, command=MAIN, devices=1, config=TOY, **more):
        self.log = Path(f"{folder}.{time.monotonic_ns()}.log")
        self.output = self.log.with_suffix(".out")
        with self.log.open("w") as log, self.output.open("w") as output:
            self.process = subprocess.Popen(
                [*map(str, command), config, f"--workdir={folder}", *flags],
                env=environment(devices, **more),
                cwd=Path(folder).parent,
                stdout=output,
                stderr=log,
                start_new_session=True,
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process.poll() is None:
            os.killpg(self.process.pid, 9)
            self.process.wait()

    @property
    def errors(self):
        return self.log.read_text()

    def until(self, condition, seconds=120):
        deadline = time.monotonic() + seconds
        while not condition():
            assert self.process.poll() is None and time.monotonic() < deadline, self.errors
            time.sleep(0.002)

    def finish(self, status=0, seconds=300):
        with self:
            assert self.process.wait(seconds) == status, self.errors
        assert "Traceback" not in self.errors, self.errors
        return self


def pair(folder, *flags, devices=1):
    """Two hosts, each with a handle of its own."""
    address = f"127.0.0.1:{free_port()}"
    shared = {"JAX_COORDINATOR_ADDRESS": address, "JAX_COORDINATOR_BIND_ADDRESS": address}
    return [
        Job(folder, *flags, devices=devices, JAXDLG_PROCESSES=2, JAXDLG_RANK=rank, **shared)
        for rank in range(2)
    ]


def isolated():
    """A command prefix for a private network and mount table, in which loopback is all there is."""
    prefix = ["unshare", "--map-root-user", "--net", "--mount"]
    prefix += ["sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    if subprocess.run(["env", *prefix, "true"], capture_output=True).returncode:
        pytest.skip("needs unshare, ip and user namespaces")
    return prefix


def logged(folder, key="step"):
    return [line[key] for line in history.read_lines(folder, history.TRAIN)]


def saved(folder):
    return sorted(int(path.name) for path in folder.glob("checkpoints/*") if path.name.isdecimal())


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def assert_same_run(folder, reference):
    """The same losses, weights and evaluation, but for the order of sums."""
    assert logged(folder) == logged(reference)
    np.testing.assert_allclose(logged(folder, "loss"), logged(reference, "loss"), rtol=1e-4)
    found, wanted = (json.loads((f / "results.json").read_text()) for f in (folder, reference))
    assert found.keys() == wanted.keys()
    for split in wanted:
        assert found[split] == pytest.approx(wanted[split], rel=1e-3, abs=1e-5)
    assert workdir.describe_params(folder)["step"] == workdir.describe_params(reference)["step"]
