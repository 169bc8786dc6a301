"""The real model gives one result on every topology, with dropout, masks and negatives on."""

import os

import pytest

from tests.exporting import assert_round_trip
from tests.training.processes import ROOT, Job, assert_same_run
from tests.unitranser import tiny

FSDP = "--config.mesh.shard_params"
TOPOLOGIES = {
    "2 hosts of 2, sharded, with input workers": (
        (FSDP, "--config.train.input_workers=1"),
        {"devices": 2, "command": (ROOT / "launch/local.sh", 2)},
    ),
    "4 devices": ((), {"devices": 4}),
    "4 sharded": ((FSDP,), {"devices": 4}),
    "accumulated, remat": (("--config.train.accumulate=2", "--config.train.remat"), {}),
}
# Each costs a compilation of the model, so only the first runs unless all are asked for.
CHOSEN = list(TOPOLOGIES)[: None if os.environ.get("JAXDLG_TEST_ALL_TOPOLOGIES") else 1]


@pytest.fixture(scope="module")
def one_device(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unitranser")
    (folder / "tiny_config.py").write_text(
        "from tests.unitranser import tiny\n"
        f"def get_config(): return tiny.config({str(tiny.write_corpus(folder))!r}, dropout=0.1)\n"
    )
    flags = (f"--config={folder}/tiny_config.py", "--config.train.steps=20")
    flags += ("--config.train.log_every=1",)
    Job(folder / "run", *flags).finish()
    return folder / "run", flags


@pytest.mark.parametrize("topology", CHOSEN)
def test_the_topology_changes_no_loss_and_no_score(folder, one_device, topology):
    (reference, flags), (more, how) = one_device, TOPOLOGIES[topology]
    Job(folder, *flags, *more, **how, XLA_FLAGS=os.environ["XLA_FLAGS"]).finish()
    assert_same_run(folder, reference)
    assert_round_trip(folder, folder.parent)  # Pitfall 4: one device exports what many trained.
