"""Writes files that are never seen half-written."""

import os
import uuid
from typing import Any

DRAFTS = ".*.part"  # What a killed process may leave beside the file.


def write_whole(path: Any, content: bytes | memoryview | str, durable: bool = True) -> None:
    """Replaces a file so that a crash or a full disk leaves the old one.

    `path` is pathlib's or epath's. Threads and processes may write the same one at once. Unless
    `durable`, nothing waits for the disk, so a power cut can damage the file.
    """
    data = content.encode() if isinstance(content, str) else content
    path.parent.mkdir(parents=True, exist_ok=True)
    if "://" in os.fspath(path):
        path.write_bytes(data)  # An object appears whole or not at all.
        return
    draft = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with open(draft, "wb") as file:
            file.write(data)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise OSError(f"{path} could not be written: {error.strerror or error}") from error
    finally:
        draft.unlink(missing_ok=True)
