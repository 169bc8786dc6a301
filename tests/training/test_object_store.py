import sys

import pytest
from etils import epath

from jaxdlg.errors import InputError
from jaxdlg.training import lock
from tests.training.processes import Job, assert_same_run, isolated


def test_a_workdir_in_a_bucket_trains_and_resumes(folder, reference):
    pytest.importorskip("gcp_storage_emulator")
    command = (*isolated(), sys.executable, "-m", "tests.training.on_a_bucket")
    errors = Job(folder, command=command).finish(seconds=90).errors
    assert errors.count("Resuming from step 15") == 2 and errors.count("is damaged") == 1
    assert_same_run(folder, reference)


def test_a_lease_keeps_others_out_while_it_is_renewed(tmp_path, monkeypatch):
    monkeypatch.setattr(lock, "LEASE_SECONDS", 1.2)
    folder = epath.Path(tmp_path)
    with lock.lease(folder), pytest.raises(InputError, match="in use"), lock.lease(folder):
        pass
    assert not list(folder.iterdir())
