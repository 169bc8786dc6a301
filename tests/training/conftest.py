import shutil
import signal

import pytest

from tests.training.processes import Job

# A suite started in the background ignores Ctrl-C, and the jobs that tests interrupt would too.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def reference(tmp_path_factory):
    """The toy task's unbroken run on one device. Tests only read it."""
    folder = tmp_path_factory.mktemp("reference") / "run"
    Job(folder, f"--config.toy.trace={folder}.trace").finish()
    return folder


@pytest.fixture
def trained(reference, tmp_path):
    """A copy of the reference run, in another place."""
    return shutil.copytree(reference, tmp_path / "run")


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "run"
