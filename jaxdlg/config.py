"""The settings that every config has, and how a config is found and changed."""

import ast
import difflib
import inspect
import runpy
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from jaxdlg.errors import InputError

_LEAST = {
    "seed": 0,
    "train.steps": 0,
    "train.batch_size": 1,
    "train.pack_size": 1,
    "train.accumulate": 1,
    "train.input_workers": -1,
    "train.learning_rate": 0,
    "train.warmup_steps": 0,
    "train.weight_decay": 0,
    "train.clip_norm": 0,
    "train.log_every": 1,
    "train.checkpoint_every": 1,
    "train.keep_checkpoints": 2,
}
_CHOICES = {
    "train.dtype": ("auto", "float32", "bfloat16"),
    "train.schedule": ("cosine", "constant"),
}
_TRUTHS = {"true": True, "1": True, "false": False, "0": False}


def base_config(task: str) -> ConfigDict:
    """Returns the shared settings. `task` is a module of `jaxdlg.tasks`, or any dotted name."""
    config = ConfigDict()
    config.task = task
    config.seed = 0
    config.data = ConfigDict({"dir": ""})
    config.model = ConfigDict()
    config.eval = ConfigDict()
    config.mesh = ConfigDict({"shard_params": False})  # True shards the optimiser's state too.
    config.train = ConfigDict(
        {
            "steps": 1000,
            "batch_size": 64,  # Examples a step, over all devices.
            "pack_size": 8,  # Examples that share a row of the batch.
            "accumulate": 1,  # Parts that a device takes its packs in, to save memory.
            "remat": False,  # Computes activations again in the backward pass, to save memory.
            "input_workers": -1,  # Processes that lay out batches; -1 suits the device.
            "dtype": "auto",
            "learning_rate": 1e-3,
            "schedule": "cosine",  # Or "constant".
            "warmup_steps": 50,
            "weight_decay": 0.0,
            "clip_norm": 1.0,  # 0 turns clipping off.
            "log_every": 20,
            "checkpoint_every": 500,  # Dev is scored at each checkpoint.
            "keep_checkpoints": 2,
            "eval_at_start": False,  # Lets the untrained model be the best one.
        }
    )
    return config


def load(spec: str) -> ConfigDict:
    """Runs `FILE.py[:VARIANT]` or `NAME[:VARIANT]`, and locks its keys."""
    name, _, variant = spec.partition(":")
    package = Path(__file__).parent
    folder = package / "configs" if (package / "configs").is_dir() else package.parent / "configs"
    known = {path.stem: path for path in folder.glob("[!_]*.py")}
    path = Path(name)
    if not path.is_file():
        if path.parent.name not in ("", "configs") or path.stem not in known:
            names = ", ".join(sorted(known))
            raise InputError(f"{name}: no such config; give a .py file or one of: {names}")
        path = known[path.stem]
    module = runpy.run_path(str(path)) if path.suffix == ".py" else {}
    if "get_config" not in module:
        raise InputError(f"{path}: a config is a Python file with a function get_config")
    get_config = module["get_config"]
    if variant and not inspect.signature(get_config).parameters:
        raise InputError(f"{name} has no variants, so none called {variant!r}")
    return (get_config(variant) if variant else get_config()).lock()


def flatten(settings: Mapping[str, Any], joint: str = ".") -> dict[str, Any]:
    """The leaves of nested settings, by dotted key."""
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        if isinstance(value, Mapping | ConfigDict):
            flat |= {key + joint + inner: leaf for inner, leaf in flatten(value, joint).items()}
        else:
            flat[key] = value
    return flat


def override(config: ConfigDict, key: str, text: str) -> None:
    """Sets a dotted key from text, which is read as the type of the value it replaces."""
    flat = flatten(config)
    if key not in flat:
        near = [name for name in flat if name.endswith(f".{key}")]
        near = near or difflib.get_close_matches(key, flat, n=1)
        hint = f"did you mean {near[0]}?" if near else "--help lists the keys"
        raise InputError(f"the config has no key {key}; {hint}")
    kind = type(flat[key])
    try:
        if kind is bool:
            value: Any = _TRUTHS[text.lower()]
        else:
            value = kind(text) if kind in (str, int, float) else ast.literal_eval(text)
        config.update_from_flattened_dict({key: value})
    except (KeyError, ValueError, SyntaxError, TypeError):
        raise InputError(f"{key} takes a value like {flat[key]!r}, not {text!r}") from None


def check(config: ConfigDict) -> None:
    """Refuses shared settings that are out of range."""
    flat = flatten(config)
    for key, least in _LEAST.items():
        if not flat[key] >= least:
            raise InputError(f"{key} is {flat[key]}, but must be at least {least}")
    for key, choices in _CHOICES.items():
        if flat[key] not in choices:
            raise InputError(f"{key} is {flat[key]!r}, but must be one of: {', '.join(choices)}")
