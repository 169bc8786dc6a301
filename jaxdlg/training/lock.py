"""Keeps a second run out of a workdir, without a killed run keeping its successor out."""

import contextlib
import logging
import threading
import time
import uuid
from collections.abc import Iterator

import filelock
from etils import epath

from jaxdlg.errors import InputError
from jaxdlg.training import workdir as workdirs

LEASE_SECONDS = 30.0
_log = logging.getLogger(__name__)


def _in_use(workdir: epath.Path) -> InputError:
    return InputError(f"{workdir} is in use by another run; stop that one or choose another")


@contextlib.contextmanager
def held(workdir: epath.Path) -> Iterator[None]:
    """Holds the workdir, or raises if a live run does."""
    workdir.mkdir(parents=True, exist_ok=True)
    if workdirs.is_remote(workdir):
        with lease(workdir):
            yield
        return
    lock = filelock.FileLock(workdir / ".lock")  # The kernel frees it when its process dies.
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise _in_use(workdir) from None
    try:
        yield
    finally:
        lock.release()


@contextlib.contextmanager
def lease(workdir: epath.Path) -> Iterator[None]:
    """Object stores have no locks: the holder keeps rewriting a file, which others watch."""
    path, beat = workdir / ".lease", LEASE_SECONDS / 6

    def read() -> str | None:
        try:
            return path.read_text()
        except FileNotFoundError:
            return None

    def renew() -> str:
        path.write_text(token := uuid.uuid4().hex)
        return token

    def watch(token: str | None, beats: int) -> None:
        for _ in range(beats):
            time.sleep(beat)
            if read() not in (token, None):
                raise _in_use(workdir)

    def keep() -> None:
        while not done.wait(beat):
            with contextlib.suppress(OSError):  # The next beat tries again.
                renew()

    if (token := read()) is not None:
        _log.info("Waiting %.0f s to see whether the run in %s is alive", LEASE_SECONDS, workdir)
        watch(token, 6)
    watch(renew(), 1)  # Of two that start together, the later writer wins.
    done = threading.Event()
    thread = threading.Thread(target=keep, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
        path.unlink(missing_ok=True)
