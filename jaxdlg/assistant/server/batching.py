"""Gathers concurrent turns into batches for the one thread that runs the model."""

import asyncio
import logging
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from fastapi import HTTPException

from jaxdlg.assistant.server.limits import Limits

logger = logging.getLogger(__name__)
Request = tuple[Any, str, bytes | None]  # A conversation, a text and a photo.


class Batcher:
    """A batch is whatever arrived while the last one ran, so a lone turn never waits.

    A photo costs as much as many texts, so a batch takes one, and texts overtake the rest.
    """

    def __init__(self, reply_all: Callable[[list[Request]], list[Any]], limits: Limits) -> None:
        self._reply_all, self._limits = reply_all, limits
        self._texts: deque[tuple[Request, asyncio.Future]] = deque()
        self._photos: deque[tuple[Request, asyncio.Future]] = deque()
        self._arrived = asyncio.Event()

    def __len__(self) -> int:
        return len(self._texts) + len(self._photos)

    async def reply(self, request: Request) -> Any:
        """The turn's reply. Its error is raised."""
        if len(self) >= self._limits.queue:
            raise HTTPException(503, "The assistant is busy; try again in a moment.")
        future = asyncio.get_running_loop().create_future()
        (self._texts if request[2] is None else self._photos).append((request, future))
        self._arrived.set()
        return await future

    async def run(self) -> None:
        """Answers until cancelled."""
        with ThreadPoolExecutor(1, "assistant") as thread:
            while True:
                await self._arrived.wait()
                while len(self):
                    await self._answer_batch(thread)
                self._arrived.clear()

    async def _answer_batch(self, thread: ThreadPoolExecutor) -> None:
        batch = [self._texts.popleft() for _ in range(min(len(self._texts), self._limits.batch))]
        if self._photos:
            batch.append(self._photos.popleft())
        requests = [request for request, _ in batch]
        try:
            results = await asyncio.wrap_future(thread.submit(self._reply_all, requests))
        except Exception:
            logger.exception("A batch of %d turns failed", len(batch))
            results = [HTTPException(500, "The assistant failed on this turn.") for _ in batch]
        for (_, future), result in zip(batch, results, strict=True):
            if future.cancelled():
                continue
            if isinstance(result, Exception):
                future.set_exception(result)
            else:
                future.set_result(result)
