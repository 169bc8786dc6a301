"""Keeps this machine's paths out of an exported config.

Where the data lay is dropped. A pretrained model or a list that the config names by its path is
copied along, and a setting that starts with `./` then means a place in the folder.
"""

import logging
import shutil
from collections.abc import Callable, Collection, Mapping
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from jaxdlg.errors import InputError

logger = logging.getLogger(__name__)

_NAMES_A_FILE = ("_file", "backbone", "encoder", "tokenizer")
_OF_A_MODEL = (".json", ".safetensors", ".txt", "ALBEF.pth")  # How its files' names end.


class Portable(NamedTuple):
    """A config that holds on any machine."""

    config: dict[str, Any]
    renamed: dict[str, str]  # From each path to what stands for it.
    files: dict[str, Path]  # To be copied, by their place in the folder.


def _is_path(key: str, value: str) -> bool:
    """Whether a setting cannot be a model's name on the hub."""
    return key.endswith(("dir", "_file")) or value[0] in "./~" or value.count("/") > 1


def _each_path(config: Mapping[str, Any], change: Callable[[str, str], str]) -> dict[str, Any]:
    changed = dict(config)
    for key, value in config.items():
        if isinstance(value, Mapping):
            changed[key] = _each_path(value, change)
        elif isinstance(value, str) and value and key.endswith(("dir", *_NAMES_A_FILE)):
            changed[key] = change(key, value)
    return changed


def portable(config: Mapping[str, Any], home: Path, folders: Collection[str]) -> Portable:
    """`folders` are those of `home` that belong to the model."""
    renamed: dict[str, str] = {}
    files: dict[str, Path] = {}

    def change(key: str, value: str) -> str:
        path = Path(value).expanduser()
        if key.endswith("dir"):
            renamed[value] = renamed[str(path.absolute())] = path.name
            return f"./{path.name}" if path.name in folders else ""
        if value in renamed or not (path.exists() or _is_path(key, value)):
            return renamed.get(value, value)
        place = f"local/{len({p for p in renamed.values() if p.startswith('./')})}/{path.name}"
        if path.is_dir():
            parts = (part for part in path.iterdir() if part.name.endswith(_OF_A_MODEL))
            files.update({f"{place}/{part.name}": part for part in parts if part.is_file()})
        elif path.exists():
            files[place] = path
        else:
            logger.warning("%s is not here, so the new folder lacks %s", value, place)
        return renamed.setdefault(value, f"./{place}")

    changed = _each_path(config, change)
    for name in folders:
        if not (home / name).is_dir():
            raise InputError(f"{home} has no folder {name}, which the model needs")
        for path in (home / name).rglob("[!.]*"):
            if path.is_file() and not path.is_symlink():
                files[path.relative_to(home).as_posix()] = path
    return Portable(changed, renamed, files)


def placed(config: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """A portable config as it holds for a model in `folder`."""

    def change(key: str, value: str) -> str:
        if not _is_path(key, value):
            return value
        if not value.startswith("./") or ".." in PurePosixPath(value).parts:
            raise InputError(f"{folder}: the setting {key} names a place outside the folder")
        return str(folder.absolute() / value)

    return _each_path(config, change)


def copy(files: Mapping[str, Path], folder: Path) -> None:
    """Copies `Portable.files` into `folder`."""
    for name, path in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, folder / name)
