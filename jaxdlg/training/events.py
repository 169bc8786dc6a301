"""TensorBoard records as bytes.

tensorboardX's own writer is a thread, whose death on a full disk would block training for good.
The library is imported late, since it imports PyTorch wherever that is installed.
"""

import struct
import time
from collections.abc import Mapping
from typing import Any


def _record(**fields: Any) -> bytes:
    from tensorboardX.proto.event_pb2 import Event
    from tensorboardX.record_writer import masked_crc32c

    data = Event(wall_time=time.time(), **fields).SerializeToString()
    parts = struct.pack("<Q", len(data)), data
    return b"".join(part + struct.pack("<I", masked_crc32c(part)) for part in parts)


def opening(step: int) -> bytes:
    """Starts a file, and tells TensorBoard to forget what earlier files say from `step` on."""
    restart = _record(step=step, session_log={"status": "START"})
    return _record(file_version="brain.Event:2") + restart


def scalars(step: int, values: Mapping[str, float]) -> bytes:
    entries = [{"tag": tag, "simple_value": float(value)} for tag, value in values.items()]
    return _record(step=step, summary={"value": entries})
