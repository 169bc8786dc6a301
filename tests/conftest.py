"""Keeps tests on this machine, and finds the outside data that some of them read."""

import os
import tarfile
from pathlib import Path

import pytest
from hypothesis import settings

# Without these, JAX and Google's storage clients ask a cloud metadata server where they run.
os.environ.setdefault("JAX_PLATFORMS", "cpu")
os.environ["TPU_SKIP_MDS_QUERY"] = "1"
os.environ["NO_GCE_CHECK"] = "true"

# Tests leave the user's own cache alone.
os.environ.setdefault("JAXDLG_CACHE", str(Path(__file__).parents[1] / ".test_cache"))

# Tiny models spend their time compiling, which these cut to a third. The processes that
# tests/training starts get XLA's defaults, unless a test hands these on.
os.environ.setdefault(
    "XLA_FLAGS", "--xla_backend_optimization_level=0 --xla_cpu_use_fusion_emitters=false"
)
os.environ.setdefault("OMP_NUM_THREADS", "1")  # PyTorch's threads spin for a core that is taken.

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("quick")

DATA = Path(os.environ.get("JAXDLG_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Keeps a folder's tests in one worker, so that its slow fixtures are made once."""
    for item in items:
        item.add_marker(pytest.mark.xdist_group(item.path.parent.name))


@pytest.fixture(scope="session")
def real_data(tmp_path_factory):
    """Returns a function from a name under `$JAXDLG_TEST_DATA` to its path; archives unpacked."""
    unpacked = {}

    def find(name):
        path = DATA / name
        if not path.exists():
            pytest.skip(f"{name} is not under JAXDLG_TEST_DATA; it may not be redistributed")
        if name.endswith(".tar.xz") and name not in unpacked:
            unpacked[name] = tmp_path_factory.mktemp("corpus")
            with tarfile.open(path) as archive:
                archive.extractall(unpacked[name], filter="data")
        return unpacked.get(name, path)

    return find
