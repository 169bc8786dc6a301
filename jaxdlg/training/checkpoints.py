"""Orbax checkpoints: saved in the background, checked when read, restored on any mesh."""

import functools
import logging
import os
import re
import sys
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import orbax.checkpoint as ocp
from etils import epath
from jax.sharding import Mesh
from jaxtyping import Array, Bool, UInt32
from ml_collections import ConfigDict

from jaxdlg.training import hosts
from jaxdlg.training import mesh as meshes
from jaxdlg.training import workdir as workdirs
from jaxdlg.training.step import State

_log = logging.getLogger(__name__)


@jax.jit
def _inspect(state: State) -> tuple[UInt32[Array, ""], Bool[Array, ""]]:
    """A checksum that no sharding can change, and whether all numbers are finite."""
    checksum, finite = jnp.uint32(0), jnp.bool_(True)
    for leaf in jax.tree.leaves(state):
        checksum += jax.lax.bitcast_convert_type(leaf.astype(jnp.float32), jnp.uint32).sum()
        finite &= jnp.isfinite(leaf).all()
    return checksum, finite


def _cause(error: Exception) -> str:
    """The gist of an error. TensorStore's hold whole specifications, and an errno if one is due."""
    text = str(error.__cause__ or error)
    if code := re.search(r"os_error_code='(\d+)'", text):
        return os.strerror(int(code[1]))
    return re.split(r"\n| \[| in OCDBT", text)[0][:300] or type(error).__name__


def _move(source: epath.Path, target: epath.Path) -> None:
    """Object stores have no folders to rename, so there all is copied before anything goes."""
    if not workdirs.is_remote(source):
        source.rename(target)
        return
    _copy(source, target)
    source.rmtree()


def _copy(source: epath.Path, target: epath.Path) -> None:
    if source.is_dir():
        for path in list(source.iterdir()):
            _copy(path, target / path.name)
    else:
        source.copy(target)


@functools.cache
def _quieten_orbax() -> None:
    """Orbax raises a failure once, but also prints it for each read or write that it abandons."""
    logging.getLogger("absl").setLevel(logging.CRITICAL)
    usual = sys.unraisablehook

    def hook(ignored: Any) -> None:
        if not re.search("TensorStore|Event loop is closed", str(ignored.exc_value)):
            usual(ignored)

    sys.unraisablehook = hook


class Checkpoints:
    """The folders `checkpoints/STEP` of a workdir. Every host makes every call."""

    def __init__(self, workdir: epath.Path, config: ConfigDict, mesh: Mesh) -> None:
        _quieten_orbax()
        self._folder, self._config, self._mesh = workdir / "checkpoints", config, mesh
        self._orbax = ocp.AsyncCheckpointer(ocp.CompositeCheckpointHandler())
        self._saving: int | None = None
        self.newest: int | None = None  # The last step that is known to be safe.

    def save(self, step: int, state: State, notes: Mapping[str, Any]) -> None:
        """Copies `state` off the devices, and returns while it is written."""
        self.wait()
        checksum, finite = jax.device_get(_inspect(state))
        if not finite:
            raise self.not_finite("a parameter", step)
        arrays = workdirs.unnest(state["params"])
        about = {
            "version": workdirs.VERSION,
            "checksum": int(checksum),
            "arrays": {name: (array.shape, str(array.dtype)) for name, array in arrays.items()},
            "notes": notes,
        }
        items = {"state": ocp.args.StandardSave(state), "about": ocp.args.JsonSave(about)}
        self._saving = step
        try:
            self._orbax.save(self._folder / str(step), args=ocp.args.Composite(**items))
        except Exception as error:
            raise self._failed(error) from error

    def wait(self) -> None:
        """Finishes the save in progress. Only then do older checkpoints go."""
        if self._saving is None:
            return
        try:
            self._orbax.wait_until_finished()
        except Exception as error:  # TensorStore reports a full disk as a ValueError.
            raise self._failed(error) from error
        self.newest, self._saving = self._saving, None
        hosts.on_first(self._tidy)

    def check(self) -> None:
        """Raises at once if the save in progress has failed."""
        try:
            self._orbax.check_for_errors()
        except Exception as error:
            raise self._failed(error) from error

    def not_finite(self, what: str, step: int) -> hosts.SharedError:
        """The error that ends a run that has diverged."""
        self.wait()
        return hosts.SharedError(f"{what} is not finite at step {step}; {self._kept()}")

    def restore(self) -> tuple[int, State, Mapping[str, Any]] | None:
        """The newest sound checkpoint: its step, state and notes. Newer ones are set aside."""
        damaged: dict[int, str] = {}
        for step in reversed(hosts.on_first(self._tidy)):
            try:
                state, about = self._read(self._folder / str(step))
                cause = ""
            except (jax.errors.JaxRuntimeError, MemoryError, PermissionError):
                raise  # These say nothing about the files.
            except Exception as error:  # Orbax and TensorStore raise many kinds.
                cause = _cause(error)
            cause = max(hosts.gather(cause))  # Each host has read only its own shards.
            if not cause and int(_inspect(state)[0]) != about["checksum"]:
                cause = "its arrays do not match their checksum"
            if not cause:
                hosts.on_first(lambda: self._set_aside(damaged))
                self.newest = step
                return step, state, about["notes"]
            damaged[step] = cause
        if damaged:
            causes = "; ".join(f"{self._folder / str(s)}: {cause}" for s, cause in damaged.items())
            raise hosts.SharedError(
                f"every checkpoint is damaged ({causes}). Move {self._folder} away to start afresh"
            )
        return None

    def _read(self, path: epath.Path) -> tuple[State, Mapping[str, Any]]:
        """Reads through the handlers, which unlike a checkpointer wait for no other host."""
        about = dict(ocp.JsonCheckpointHandler().restore(path / "about"))
        if not {"version", "checksum", "notes"} <= about.keys():
            raise ValueError("its description is incomplete")
        params = workdirs.nest(
            {
                name: jax.ShapeDtypeStruct(shape, np.dtype(kind))
                for name, (shape, kind) in about["arrays"].items()
            }
        )
        shardings = meshes.param_shardings(params, self._mesh, self._config.mesh.shard_params)
        params = jax.tree.map(lambda p, s: p.update(sharding=s), params, shardings)
        wanted = ocp.args.StandardRestore(State(params=params, mu=params, nu=params))
        return ocp.StandardCheckpointHandler().restore(path / "state", args=wanted), about

    def _tidy(self) -> list[int]:
        """Removes what unfinished saves left and what is too old. Returns the steps, rising."""
        steps = []
        for path in list(self._folder.iterdir()) if self._folder.exists() else []:
            if ".orbax-checkpoint-tmp" in path.name:
                path.rmtree()
            elif path.name.isdecimal():
                # Object stores cannot rename a folder, so there Orbax marks the finished ones.
                if workdirs.is_remote(path) and not (path / "commit_success.txt").exists():
                    path.rmtree()
                else:
                    steps.append(int(path.name))
        steps.sort()
        while self.newest is not None and len(steps) > self._config.train.keep_checkpoints:
            (self._folder / str(steps.pop(0))).rmtree()
        return steps

    def _set_aside(self, damaged: Mapping[int, str]) -> None:
        for step, cause in damaged.items():
            path, name = self._folder / str(step), f"{step}.damaged"
            while (self._folder / name).exists():
                name += ".again"
            _move(path, self._folder / name)
            _log.warning("Checkpoint %s is damaged (%s); set aside as %s", path, cause, name)

    def _kept(self) -> str:
        if self.newest is None:
            return "there is no checkpoint yet"
        return f"the last good checkpoint is {self._folder / str(self.newest)}"

    def _failed(self, error: Exception) -> OSError:
        step, self._saving = self._saving, None
        return OSError(f"step {step} could not be saved ({_cause(error)}); {self._kept()}")
