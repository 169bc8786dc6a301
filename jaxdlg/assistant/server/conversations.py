"""The conversations that are going on, by unguessable ids."""

import contextlib
import secrets
import time
from collections import OrderedDict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from fastapi import HTTPException

from jaxdlg.assistant.server.limits import Limits


@dataclass(slots=True)
class _Entry:
    state: Any
    used: float
    busy: bool = False


class Conversations:
    """Used from the event loop alone, so it needs no lock."""

    def __init__(self, limits: Limits, clock: Callable[[], float] = time.monotonic) -> None:
        self._limits, self._clock = limits, clock
        self._entries: OrderedDict[str, _Entry] = OrderedDict()  # The longest idle first.

    def __len__(self) -> int:
        self._expire()
        return len(self._entries)

    def open(self, state: Any) -> str:
        """Keeps a new conversation. One that is going on never gives way to it."""
        full = len(self) >= self._limits.conversations
        if full and not self._drop_oldest(self._limits.crowded_seconds):
            raise HTTPException(503, "Too many conversations; try again in a minute.")
        id = secrets.token_urlsafe(16)
        self._entries[id] = _Entry(state, self._clock())
        return id

    def close(self, id: str) -> None:
        self._entries.pop(id, None)

    @contextlib.contextmanager
    def turn(self, id: str) -> Iterator[Any]:
        """Lends a conversation's state to one turn at a time."""
        self._expire()
        if (entry := self._entries.get(id)) is None:
            raise HTTPException(404, "No such conversation; it may have expired.")
        if entry.busy:
            raise HTTPException(409, "This conversation's last turn is still being answered.")
        entry.used, entry.busy = self._clock(), True
        self._entries.move_to_end(id)
        try:
            yield entry.state
        finally:
            entry.busy = False

    def _expire(self) -> None:
        while self._drop_oldest(self._limits.idle_seconds):
            pass

    def _drop_oldest(self, idle_for: float) -> bool:
        oldest = next(iter(self._entries.values()), None)
        if oldest is None or self._clock() - oldest.used < idle_for:
            return False
        self._entries.popitem(last=False)
        return True
