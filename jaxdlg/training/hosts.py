"""Joins the processes of a job, and lets the first one act for all."""

import contextlib
import itertools
import json
import logging
import os
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeVar

import jax
import tqdm
from jax._src import distributed  # Its key-value store has no public handle.

from jaxdlg.errors import InputError

Result = TypeVar("Result")

_HEARTBEAT_SECONDS = 40  # A host that is silent for this long ends the job.
_PATIENCE_MS = 7 * 24 * 3600 * 1000  # Preparing data takes long; heartbeats cover a death.
_turns = itertools.count()


class SharedError(InputError):
    """An error that every host raises at the same point, so that they can part in order."""


def cluster(environment: Mapping[str, str]) -> dict[str, Any] | None:
    """The arguments of `jax.distributed.initialize`, or None for a process that runs alone.

    JAX's own search asks a cloud metadata server, so it runs only under `JAXDLG_CLUSTER=auto`.
    """
    if environment.get("JAXDLG_CLUSTER") == "auto":
        return {}
    for count, rank, local_rank in (
        ("JAXDLG_PROCESSES", "JAXDLG_RANK", None),
        ("OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_LOCAL_RANK"),
    ):
        if int(environment.get(count, 1)) > 1:
            for name in (rank, "JAX_COORDINATOR_ADDRESS"):
                if name not in environment:
                    raise InputError(f"{count} is set but {name} is not; see launch/")
            arguments = {
                "num_processes": int(environment[count]),
                "process_id": int(environment[rank]),
                "cluster_detection_method": "deactivate",
            }
            if local_rank and "JAX_LOCAL_DEVICE_IDS" not in environment:
                arguments["local_device_ids"] = [int(environment[local_rank])]
            return arguments
    if int(environment.get("SLURM_STEP_NUM_TASKS", 1)) > 1:
        return {"cluster_detection_method": "slurm"}
    return None


@contextlib.contextmanager
def connected() -> Iterator[None]:
    """Joins the job that the launcher describes, if any. Must come before any use of a device."""
    arguments = cluster(os.environ)
    if arguments is None:
        yield
        return
    jax.config.update("jax_enable_preemption_service", False)  # It would swallow SIGTERM.
    # Gloo announces its connections on standard output, which is for results.
    sys.stdout = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    jax.distributed.initialize(**arguments, heartbeat_timeout_seconds=_HEARTBEAT_SECONDS)
    if not is_first():
        logging.getLogger("jaxdlg").setLevel(logging.ERROR)
    try:
        yield
    except (SharedError, SystemExit):
        raise
    except BaseException as error:
        # An ordinary exit would wait for the others, which are waiting for this one.
        if isinstance(error, InputError | OSError | KeyboardInterrupt | jax.errors.JaxRuntimeError):
            cause = str(error) or "interrupted"
            print(f"error: process {jax.process_index()}: {cause}", file=sys.stderr)
        else:
            traceback.print_exc()
        sys.stderr.flush()
        os._exit(1)


def is_first() -> bool:
    return jax.process_index() == 0


def gather(value: Result) -> list[Result]:
    """Every host's JSON value, on every host. It waits as long as it takes, and uses no device."""
    if jax.process_count() == 1:
        return [value]
    store, turn = distributed.global_state.client, next(_turns)
    assert store is not None
    store.key_value_set(f"jaxdlg/{turn}/{jax.process_index()}", json.dumps(value))
    keys = (f"jaxdlg/{turn}/{rank}" for rank in range(jax.process_count()))
    return [json.loads(store.blocking_key_value_get(key, _PATIENCE_MS)) for key in keys]


def on_first(function: Callable[[], Result]) -> Result:
    """Runs `function` on the first host while the rest wait. All get its JSON result or error."""
    if jax.process_count() == 1:
        return function()
    try:
        outcome: dict[str, Any] = {"result": function() if is_first() else None}
    except (InputError, OSError) as error:
        outcome = {"error": str(error)}
    outcome = gather(outcome)[0]
    if "error" in outcome:
        raise SharedError(outcome["error"])
    return outcome["result"]


def first_then_rest(function: Callable[[], Result]) -> Result:
    """Runs `function` everywhere, but first on one host, which fills the caches for the rest."""
    results: list[Result] = []
    on_first(lambda: results.append(function()))
    return results[0] if results else function()


def progress(items: Iterable[Any] | None = None, **options: Any) -> tqdm.tqdm:
    """A bar on the first host, redrawn rarely when standard error is a file."""
    interval = 0.2 if sys.stderr.isatty() else 15
    return tqdm.tqdm(items, disable=not is_first(), mininterval=interval, maxinterval=60, **options)
