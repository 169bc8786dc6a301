"""Keeps a run out of a workdir that belongs to another."""

import json
from collections.abc import Mapping
from typing import Any

from etils import epath
from ml_collections import ConfigDict

from jaxdlg import config as configs
from jaxdlg.errors import InputError
from jaxdlg.training.workdir import (
    ASSETS,
    CONFIG,
    WEIGHTS,
    describe_params,
    is_imported,
    load_assets,
    read_record,
)

_OURS = (WEIGHTS, ASSETS, "checkpoints", "metrics.jsonl", "results.json", "report.html")


def _identity(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that make a run what it is. Where the data lies is not among them."""
    return {
        key: value
        for key, value in configs.flatten(json.loads(json.dumps(settings))).items()
        if key.partition(".")[0] in ("task", "seed", "model", "data") and not key.endswith("dir")
    }


def _refuse(workdir: epath.Path, cause: str) -> InputError:
    return InputError(f"{workdir} {cause}. Nothing in it was changed; choose another --workdir")


def check_settings(workdir: epath.Path, config: ConfigDict, mode: str) -> None:
    """Refuses a workdir that belongs to another model, or to something else altogether."""
    if workdir.exists() and not workdir.is_dir():
        raise InputError(f"{workdir} is a file, but a workdir is a folder")
    if mode == "train" and not (workdir / CONFIG).exists():
        for name in _OURS:
            if (workdir / name).exists():
                raise _refuse(workdir, f"has {name} but no {CONFIG}")
        return
    record = read_record(workdir)
    old, new = _identity(record["config"]), _identity(config.to_dict())
    changes = [
        f"{key} is {old.get(key)!r} there and {new.get(key)!r} here"
        for key in sorted(old | new)
        if old.get(key) != new.get(key)
    ]
    if old["task"] != new["task"]:
        raise _refuse(workdir, f"holds a different model: {old['task']}, not {new['task']}")
    if changes:
        more = f"; and {len(changes) - 3} more" if len(changes) > 3 else ""
        raise _refuse(workdir, f"holds a different run: {'; '.join(changes[:3])}{more}")
    if mode == "train" and is_imported(workdir):
        raise _refuse(workdir, "holds imported weights, which cannot be resumed")
    if mode == "eval":
        describe_params(workdir)


def check_data(workdir: epath.Path, fingerprint: str, assets: Mapping[str, bytes]) -> None:
    """Refuses other data. Imported weights have no fingerprint, so their assets must match."""
    if not (workdir / CONFIG).exists():
        return
    record = read_record(workdir)
    if record["fingerprint"] is None:
        same = assets.items() <= load_assets(workdir).items()
    else:
        same = record["fingerprint"] == fingerprint
    if not same:
        source = record["config"]["data"]["dir"]
        then = f" ({source}, as it was then)" if source else ""
        if record["fingerprint"] is None:
            then = " (--config.data.dir must name the data that its vocabulary came from)"
        raise _refuse(workdir, f"was trained on different data{then}")
