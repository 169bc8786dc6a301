"""The scripts of launch/. local.sh runs in test_topologies.py."""

import json
import os
import shlex
import shutil
import signal
import subprocess

import pytest
import yaml

from tests.training.processes import (
    ROOT,
    SLOW,
    Job,
    assert_same_run,
    environment,
    isolated,
    logged,
    saved,
)

AWKWARD = "--config.data.dir=my 'shop'; $(touch x) \"é\": #1"


def needs(*programs):
    missing = [name for name in programs if not shutil.which(name)]
    return pytest.mark.skipif(bool(missing), reason=f"not installed: {', '.join(missing)}")


def dry_run(script, *arguments):
    command = [ROOT / "launch" / script, "--dry-run", *arguments, AWKWARD]
    return subprocess.check_output(command, env=environment(), text=True)


@needs("shellcheck")
def test_the_scripts_pass_shellcheck():
    subprocess.run(["shellcheck", "-x", *ROOT.glob("launch/*.sh")], cwd=ROOT, check=True)


@pytest.mark.parametrize("script", ["local", "mpi", "slurm", "tpu_vm", "jobset"])
def test_without_arguments_a_script_says_how_it_is_used(script):
    done = subprocess.run([ROOT / f"launch/{script}.sh"], capture_output=True, text=True)
    assert done.returncode == 2 and done.stderr.startswith(f"Usage: launch/{script}.sh")


def test_dry_runs_hand_arguments_on_unchanged():
    lines = [shlex.split(line) for line in dry_run("local.sh", "3").splitlines()]
    assert [line[2] for line in lines] == [f"JAXDLG_RANK={rank}" for rank in range(3)]
    assert lines[0][-1] == shlex.split(dry_run("mpi.sh", "2"))[-1] == AWKWARD
    for arguments in (("slurm.sh", "4", "8"), ("tpu_vm.sh", "pod", "zone")):
        inner = shlex.split(dry_run(*arguments))[-1].partition("=")[2]
        assert shlex.split(inner)[-2:] == ["jaxdlg.main", AWKWARD]


def test_the_jobset_fits_its_schema_and_names_its_first_pod():
    manifest = yaml.safe_load(dry_run("jobset.sh", "shop", "registry/jaxdlg:1", "4", "8"))
    (workers,) = manifest["spec"]["replicatedJobs"]
    (container,) = workers["template"]["spec"]["template"]["spec"]["containers"]
    variables = {entry["name"]: entry.get("value") for entry in container["env"]}
    assert variables["JAX_COORDINATOR_ADDRESS"] == f"shop-{workers['name']}-0-0.shop:8476"
    assert variables["JAXDLG_PROCESSES"] == "4" and container["args"][-1] == AWKWARD
    # These classes are generated from JobSet's and Kubernetes's schemas, and drop unknown fields.
    models = pytest.importorskip("kubeflow_trainer_api.models")
    assert models.JobsetV1alpha2JobSetSpec.from_dict(manifest["spec"]).to_dict() == manifest["spec"]


@needs("mpirun")
def test_open_mpi_saves_on_ctrl_c_and_then_evaluates_one_example(folder):
    """Pitfall 6 too: with one example in dev, one host has nothing but padding."""
    root = {"OMPI_ALLOW_RUN_AS_ROOT": 1, "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": 1}
    how = {"command": (*isolated(), ROOT / "launch/mpi.sh", 2), **root}
    with Job(folder, "--config.data.dev=1", *SLOW, **how) as job:
        job.until(lambda: saved(folder))
        os.killpg(job.process.pid, signal.SIGINT)
        assert job.finish().errors.count(f"saved at step {saved(folder)[-1]}") == 2
    job = Job(folder, "--config.data.dev=1", "--mode=eval", **how).finish()
    assert json.loads(job.output.read_text())["dev"]["count"] == 1
    assert set(logged(folder, "devices")) == {2}


@needs("munged", "slurmctld", "slurmd", "sbatch")
@pytest.mark.skipif(os.geteuid() != 0, reason="slurmd needs root")
def test_slurm(folder, reference):
    private = [word for word in isolated() if word != "--map-root-user"]
    command = (*private, ROOT / "tests/training/slurm_on_loopback.sh", ROOT / "launch/slurm.sh")
    Job(folder, command=(*command, 1, 2), GPUS=0, CPUS=1).finish(seconds=60)
    assert set(logged(folder, "devices")) == {2}
    assert_same_run(folder, reference)
