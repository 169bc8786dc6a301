"""A run's folder: its settings, assets and best weights. Reading it needs no task and no data."""

import hashlib
import json
import os
from collections.abc import Mapping
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy
from etils import epath
from ml_collections import ConfigDict

from jaxdlg import config as configs
from jaxdlg.errors import InputError
from jaxdlg.writing import write_whole

VERSION = 1
CONFIG, WEIGHTS, ASSETS = "config.json", "weights.safetensors", "assets"


def is_remote(path: epath.Path) -> bool:
    return "://" in os.fspath(path)


def locate(path: epath.PathLike) -> epath.Path:
    """The absolute form of a folder or an object store's address."""
    os.environ.setdefault("EPATH_USE_TF", "false")  # TensorFlow would take the GPUs' memory.
    path = epath.Path(path)
    if not is_remote(path):
        return path.expanduser().resolve()
    if not os.fspath(path).startswith("gs://"):
        raise InputError(f"{path}: Orbax writes to gs:// only; mount other stores as a folder")
    import fsspec.config

    # Other hosts and TensorStore write here too, which a remembered listing would hide.
    fsspec.config.conf.setdefault("gcs", {})["use_listings_cache"] = False
    return path


def read_record(workdir: epath.Path) -> dict[str, Any]:
    """All that config.json holds."""
    path = workdir / CONFIG
    if not path.exists():
        raise InputError(f"{workdir} is not a workdir: it has no {CONFIG}")
    try:
        record = json.loads(path.read_bytes())
        version, _ = record["version"], record["config"]["task"]
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} is damaged, or was not written by jaxdlg") from None
    if record.get("format") == "jaxdlg-torch":
        raise InputError(f"{workdir} is an exported folder; `jaxdlg import` makes a workdir of it")
    if version != VERSION:
        raise InputError(f"{path} has format {version}, but this jaxdlg reads format {VERSION}")
    return record


def _tuples(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _tuples(inner) for key, inner in value.items()}
    return tuple(map(_tuples, value)) if isinstance(value, list) else value


def load_config(workdir: epath.PathLike) -> ConfigDict:
    """The settings that the workdir was last trained with; defaults for newer `train.*`."""
    stored = _tuples(read_record(locate(workdir))["config"])
    stored["train"] = {**configs.base_config(stored["task"]).train, **stored.get("train", {})}
    return ConfigDict(stored).lock()


def load_notice(workdir: epath.PathLike) -> str:
    """What the task said of its data."""
    return read_record(locate(workdir)).get("notice", "")


def is_imported(workdir: epath.PathLike) -> bool:
    """Whether the weights came from elsewhere, and not from a run in this workdir."""
    return read_record(locate(workdir))["fingerprint"] is None


def load_assets(workdir: epath.PathLike) -> dict[str, bytes]:
    """The task's files, by name."""
    folder = locate(workdir) / ASSETS
    files = sorted(folder.iterdir()) if folder.exists() else []
    return {path.name: path.read_bytes() for path in files if not path.name.startswith(".")}


def save_assets(workdir: epath.Path, assets: Mapping[str, bytes]) -> None:
    for name, content in assets.items():
        write_whole(workdir / ASSETS / name, content)


def nest(flat: Mapping[str, Any]) -> dict[str, Any]:
    """Nested dictionaries from names like `encoder/query/kernel`."""
    tree: dict[str, Any] = {}
    for name, leaf in flat.items():
        *folders, last = name.split("/")
        node = tree
        for folder in folders:
            node = node.setdefault(folder, {})
        node[last] = leaf
    return tree


def unnest(tree: Mapping[str, Any]) -> dict[str, Any]:
    """The inverse of `nest`."""
    return configs.flatten(tree, "/")


def _digest(arrays: Mapping[str, np.ndarray]) -> str:
    digest = hashlib.sha256()
    for name in sorted(arrays):
        digest.update(arrays[name].reshape(-1).data)
    return digest.hexdigest()


def save_params(workdir: epath.Path, params: Any, about: Mapping[str, Any]) -> None:
    """Replaces the best weights. `about` comes back from `describe_params`."""
    arrays = {name: np.asarray(leaf, order="C") for name, leaf in unnest(params).items()}
    note = json.dumps({"version": VERSION, "sha256": _digest(arrays), **about})
    write_whole(workdir / WEIGHTS, safetensors.numpy.save(arrays, {"jaxdlg": note}))


def describe_params(workdir: epath.PathLike) -> dict[str, Any]:
    """The best weights' `step` and dev `score`, from the file's header."""
    path = locate(workdir) / WEIGHTS
    if not path.exists():
        raise InputError(f"{path.parent} has no trained weights yet")
    try:
        with path.open("rb") as file:
            size = min(int.from_bytes(file.read(8), "little"), path.stat().length)
            return json.loads(json.loads(file.read(size))["__metadata__"]["jaxdlg"])
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} is damaged; remove it and run training again") from None


def load_params(workdir: epath.PathLike) -> dict[str, Any]:
    """The best weights, as nested dictionaries of NumPy arrays."""
    read_record(locate(workdir))
    about, path = describe_params(workdir), locate(workdir) / WEIGHTS
    try:
        arrays = safetensors.numpy.load(path.read_bytes())
    except safetensors.SafetensorError:
        arrays = {}
    if _digest(arrays) != about["sha256"]:
        raise InputError(f"{path} is damaged; remove it and run training again")
    return nest(arrays)


def save_config(
    workdir: epath.Path, config: ConfigDict, fingerprint: str | None, notice: str = ""
) -> None:
    record = {"version": VERSION, "fingerprint": fingerprint, "notice": notice}
    write_whole(
        workdir / CONFIG, json.dumps(record | {"config": config.to_dict()}, indent=2) + "\n"
    )


def create(
    workdir: epath.PathLike,
    config: ConfigDict,
    assets: Mapping[str, bytes],
    params: Any,
    notice: str = "",
) -> None:
    """Writes a workdir around weights from elsewhere. It can be served and evaluated."""
    folder = locate(workdir)
    if folder.exists() and any(folder.iterdir()):
        raise InputError(f"{folder} is not empty; choose a new folder")
    save_assets(folder, assets)
    save_params(folder, params, {"step": 0, "score": None})
    save_config(folder, config, None, notice)
