"""Writes and reads an exported folder."""

import contextlib
import json
import os
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch

from jaxdlg.errors import InputError
from jaxdlg.torch import card, places, source
from jaxdlg.torch.convert import check_tensors
from jaxdlg.torch.exported import Exported
from jaxdlg.torch.registry import model_class
from jaxdlg.writing import write_whole

FORMAT, VERSION = "jaxdlg-torch", 1
CONFIG, WEIGHTS, ASSETS = "config.json", "model.safetensors", "assets"


def local(place: str | os.PathLike[str]) -> Path:
    """The absolute path of a folder on this machine."""
    if "://" in os.fspath(place):
        raise InputError(f"{place}: give a local folder, and copy it to or from the store")
    return Path(place).expanduser().resolve()


@contextlib.contextmanager
def new_folder(place: str | os.PathLike[str]) -> Iterator[Path]:
    """A folder that was absent or empty, and is so again if filling it fails."""
    folder = local(place)
    existed = folder.exists()
    if existed and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is not an empty folder. Nothing was changed; choose a new one")
    folder.mkdir(parents=True, exist_ok=existed)
    try:
        yield folder
    except BaseException:
        for path in list(folder.iterdir()) if existed else [folder]:
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        raise


def build(config: Mapping[str, Any], assets: Mapping[str, bytes], notice: str, home: Path) -> Any:
    """The model of a config, with random weights."""
    kind = model_class(config["task"])
    try:
        model = kind(config, assets, notice)
    except (InputError, ImportError, MemoryError):
        raise
    except Exception as error:  # The tokenizers library raises nothing narrower.
        cause = f"{type(error).__name__}: {error}"
        raise InputError(f"{home} has a damaged config or asset ({cause})") from error
    model.home = home
    return model.eval()


def save(model: Exported, place: str | os.PathLike[str]) -> None:
    """Writes the config last, so that a folder that has one is whole."""
    with new_folder(place) as folder:
        config, renamed, carried = places.portable(model.config, model.home, model.folders)
        notice = model.notice
        for path in sorted(renamed, key=len, reverse=True):
            notice = notice.replace(path, renamed[path]) if os.sep in path else notice
        record = {"format": FORMAT, "version": VERSION, "notice": notice}
        record |= {"assets": sorted(model.assets), "config": config}
        weights = model.network.state_dict(prefix="network.")
        weights = {name: tensor.cpu().clone().contiguous() for name, tensor in weights.items()}
        files = source.standalone(model_class(config["task"]).__module__)
        files |= {f"{ASSETS}/{name}": content for name, content in model.assets.items()}
        files["README.md"] = card.render(model, record, renamed).encode()
        files[WEIGHTS] = safetensors.torch.save(weights, {"format": "pt"})
        files[CONFIG] = json.dumps(record, indent=2).encode() + b"\n"
        places.copy(carried, folder)
        for name, content in files.items():
            write_whole(folder / name, content)


def _record(folder: Path) -> dict[str, Any]:
    path = folder / CONFIG
    if not path.is_file():
        raise InputError(f"{folder} is not an exported model: it has no {CONFIG}")
    if (folder / "weights.safetensors").exists() and not (folder / WEIGHTS).exists():
        raise InputError(f"{folder} is a workdir; `jaxdlg export` makes a PyTorch folder of it")
    kinds = {"config": dict, "assets": list, "notice": str}
    try:
        record = json.loads(path.read_bytes())
        ours, version = record["format"] == FORMAT, record["version"]
        if ours and version == VERSION:
            ours = all(isinstance(record[key], kind) for key, kind in kinds.items())
            ours = ours and isinstance(record["config"]["task"], str)
            ours = ours and all(name == Path(name).name for name in record["assets"])
    except (ValueError, KeyError, TypeError, RecursionError):
        ours = False
    if not ours:
        raise InputError(f"{path} is damaged, or was not written by `jaxdlg export`")
    if version != VERSION:
        raise InputError(f"{path} has format {version}, but this release reads format {VERSION}")
    return record


def read(place: str | os.PathLike[str]) -> Any:
    """See `load`."""
    folder = local(place)
    record = _record(folder)
    paths = {name: folder / ASSETS / name for name in record["assets"]}
    for path in (folder / WEIGHTS, *paths.values()):
        if not path.is_file():
            raise InputError(f"{folder} is incomplete: it has no {path.relative_to(folder)}")
    assets = {name: path.read_bytes() for name, path in paths.items()}
    model = build(places.placed(record["config"], folder), assets, record["notice"], folder)
    try:
        weights = safetensors.torch.load_file(folder / WEIGHTS)
    except safetensors.SafetensorError as error:
        raise InputError(f"{folder / WEIGHTS} is damaged ({error})") from None
    check_tensors(weights, model.network.state_dict(prefix="network."), folder / WEIGHTS)
    if broken := [name for name, tensor in weights.items() if not tensor.isfinite().all()]:
        raise InputError(f"{folder / WEIGHTS}: {broken[0]} holds NaN or infinity")
    model.network.load_state_dict({n.removeprefix("network."): x for n, x in weights.items()})
    return model
