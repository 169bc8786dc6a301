"""The same run on any number of devices and hosts."""

import json
import shutil
import subprocess
import sys

import pytest

from jaxdlg.errors import InputError
from jaxdlg.training import hosts
from tests.training.processes import ROOT, Job, assert_same_run, environment, logged, pair

FSDP = "--config.mesh.shard_params"


def packs(trace):
    lines = trace.read_text().splitlines()
    return {line for line in lines if line.startswith("pack") and set(line.split()[2:]) != {"-1"}}


def test_four_devices(folder, reference):
    Job(folder, devices=4).finish()
    assert set(logged(folder, "devices")) == {4}
    assert_same_run(folder, reference)


def test_sharded_parameters_and_resuming_on_fewer_devices(folder, reference):
    """Pitfall 4."""
    Job(folder, FSDP, "--config.train.accumulate=2", devices=4).finish()
    assert_same_run(folder, reference)
    for devices in (2, 1):
        shutil.rmtree(folder / "checkpoints/20")
        Job(folder, FSDP, devices=devices).finish()
        assert logged(folder, "devices") == [4] * 10 + [devices] * 10
        assert_same_run(folder, reference)


def test_each_device_holds_a_share_of_the_state():
    code = """
import jax
from jaxdlg.training import batches, mesh, step
from tests.training import toy
config, mesh = toy.get_config(), mesh.make_mesh()
config.mesh.shard_params = True
task = toy.build(config, None)
state = step.first_state(task.init(jax.random.key(0), None), config, mesh)
state, _ = step.Step(task, config, mesh)(state, batches.Batches(task.train, config, mesh)(1), 1)
print([part["table"].addressable_shards[0].data.shape for part in state.values()])
"""
    output = subprocess.check_output([sys.executable, "-c", code], env=environment(4), text=True)
    assert output.strip() == str([(16, 32)] * 3)


def test_two_hosts_of_two_devices(folder, reference):
    """Pitfalls 3 and 6 (dev has seven examples), through launch/local.sh."""
    flags = (FSDP, f"--config.toy.trace={folder}.trace")
    job = Job(folder, *flags, command=(ROOT / "launch/local.sh", 2), devices=2).finish()
    assert set(logged(folder, "devices")) == {4}
    assert_same_run(folder, reference)
    assert json.loads(job.output.read_text())["dev"]["count"] == 7
    assert job.errors.count("Report:") == 1 and len(list(folder.glob("tensorboard/*"))) == 1
    traces = [folder.with_suffix(f".trace.{rank}") for rank in range(2)]
    first, second = map(packs, traces)
    assert second and all(line.startswith("pack 1 ") for line in first & second)  # For `init`.
    assert first | second == packs(reference.with_suffix(".trace.0"))
    builds = [float(trace.read_text().split()[1]) for trace in traces]
    assert builds[0] < builds[1]

    # Damage that only the second host meets must make both fall back.
    for path in (folder / "checkpoints/20/state/ocdbt.process_1/d").iterdir():
        path.write_bytes(b"")
    job = Job(folder, FSDP, command=(ROOT / "launch/local.sh", 2), devices=2).finish()
    assert "checkpoints/20 is damaged" in job.errors
    assert_same_run(folder, reference)


def test_a_refusal_reaches_every_host(trained):
    first, second = pair(trained, "--config.seed=3")
    with first, second:
        assert all("seed is 0 there" in job.finish(1).errors for job in (first, second))


def test_a_process_joins_a_cluster_only_when_told_to():
    assert hosts.cluster({"KUBERNETES_SERVICE_HOST": "x", "SLURM_NTASKS": "4"}) is None
    assert hosts.cluster({"SLURM_STEP_NUM_TASKS": "4"}) == {"cluster_detection_method": "slurm"}
    ranks = {
        f"OMPI_COMM_WORLD_{k}": v for k, v in {"SIZE": "8", "RANK": "5", "LOCAL_RANK": "1"}.items()
    }
    with pytest.raises(InputError, match="JAX_COORDINATOR_ADDRESS"):
        hosts.cluster(ranks)
    found = hosts.cluster(ranks | {"JAX_COORDINATOR_ADDRESS": "127.0.0.1:1"})
    assert (found["num_processes"], found["process_id"], found["local_device_ids"]) == (8, 5, [1])
