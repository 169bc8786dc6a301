"""Finds a pretrained model's files, on the Hugging Face hub or in a local folder."""

import functools
import hashlib
import json
import logging
from pathlib import Path
from typing import Any

import huggingface_hub
import numpy as np
import safetensors
import safetensors.numpy
import tokenizers

from jaxdlg.errors import InputError

WEIGHTS = "model.safetensors"
TIMEOUT_SECONDS = 10
_log = logging.getLogger(__name__)


def file(model: str, name: str) -> Path:
    """The file `name` of a folder or hub model. No request is made if it is already here."""
    if Path(model).is_dir():
        if not Path(model, name).is_file():
            raise InputError(f"{model}: the model's folder has no {name}")
        return Path(model, name)
    try:
        cached = huggingface_hub.try_to_load_from_cache(model, name)
        if isinstance(cached, str):
            return Path(cached)
        # The download would retry an unreachable hub for minutes; this asks once.
        url = huggingface_hub.hf_hub_url(model, name)
        huggingface_hub.get_hf_file_metadata(url, timeout=TIMEOUT_SECONDS)
        _log.info("Downloading %s of %s", name, model)
        return Path(huggingface_hub.hf_hub_download(model, name))
    except Exception as error:  # The hub's client passes on its HTTP library's own errors.
        cause = str(error).partition("\n")[0] or type(error).__name__
        raise InputError(
            f"{model}: not a folder, and its {name} could not be fetched from the hub ({cause})"
        ) from error


def settings(model: str, name: str = "config.json") -> dict[str, Any]:
    """One of the model's JSON files."""
    path = file(model, name)
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path}: not JSON ({error})") from error


def weights(model: str) -> dict[str, np.ndarray]:
    """The model's arrays under their PyTorch names."""
    path = file(model, WEIGHTS)
    try:
        return safetensors.numpy.load_file(path)
    except safetensors.SafetensorError as error:
        raise InputError(f"{path}: unreadable weights ({error})") from error


def tokenizer(model: str) -> tokenizers.Tokenizer:
    """The model's tokenizer, set neither to pad nor to cut."""
    path = file(model, "tokenizer.json")
    try:
        loaded = tokenizers.Tokenizer.from_file(str(path))
    except Exception as error:  # The library raises nothing narrower.
        raise InputError(f"{path}: unreadable tokenizer ({error})") from error
    loaded.no_padding()
    loaded.no_truncation()
    return loaded


def identity(model: str, name: str = WEIGHTS) -> str:
    """The SHA-256 of the model's weights, wherever they lie."""
    path = file(model, name).resolve()
    if path.parent.name == "blobs" and len(path.name) == 64:  # The hub's cache names them so.
        return path.name
    return _digest(path, path.stat().st_mtime_ns)


@functools.cache
def _digest(path: Path, modified: int) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
