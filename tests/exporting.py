"""Checks that hold for the export of every model."""

import copy
import os
import pickle
import re
import subprocess
import sys
from pathlib import Path

import torch

from jaxdlg.commands.export import export
from jaxdlg.commands.import_ import bring_back
from jaxdlg.training import workdir as workdirs

ABSENT = (
    "jax jaxlib flax jaxdlg optax orbax chex clu etils ml_collections ml_dtypes tensorflow_datasets"
)


def run_card(folder, more=""):
    """Runs the model card's Python, then `more`, without JAX and jaxdlg. Returns the output."""
    card = (Path(folder) / "README.md").read_text(encoding="utf-8")
    code = "\n".join(re.findall(r"```python\n(.*?)```", card, re.DOTALL))
    assert "load(" in code
    block = f"import sys; sys.modules.update(dict.fromkeys({ABSENT.split()}))"
    done = subprocess.run(
        [sys.executable, "-B", "-P", "-c", f"{block}\n{code}\n{more}"],
        cwd=folder,
        env=os.environ | {"HF_HUB_OFFLINE": "1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def assert_round_trip(workdir, scratch):
    """Exports and imports. No bit changes and no path leaks. Returns the two new folders."""
    out, back = Path(scratch, "exported"), Path(scratch, "imported")
    export(workdir, out)
    bring_back(out, back)
    before, after = (workdirs.unnest(workdirs.load_params(one)) for one in (workdir, back))
    assert before.keys() == after.keys()
    for name, array in before.items():
        assert (array.dtype, array.shape) == (after[name].dtype, after[name].shape), name
        assert array.tobytes() == after[name].tobytes(), name
    assert workdirs.load_assets(back) == workdirs.load_assets(workdir)
    places = [Path(scratch).parent, Path(workdir).resolve().parent, Path(__file__).parents[1]]
    places += filter(None, [workdirs.load_config(workdir).data.dir])
    for path in filter(Path.is_file, out.rglob("*")):
        assert not [p for p in places if os.fsencode(p) in path.read_bytes()], path
    return out, back


def assert_copies_stand_apart(model, use):
    """A used model's copies give what it gave, also once its own weights are gone."""
    wanted = use(model)
    copies = copy.deepcopy(model), pickle.loads(pickle.dumps(model))
    for weight in model.parameters():
        torch.nn.init.zeros_(weight)
    assert use(model) != wanted
    assert [use(one) for one in copies] == [wanted] * 2
