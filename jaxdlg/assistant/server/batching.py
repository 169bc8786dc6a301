"""Gathers concurrent turns into batches for the one thread that runs the model."""

import asyncio
import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from fastapi import HTTPException

from jaxdlg.assistant.server.limits import Limits

logger = logging.getLogger(__name__)
Request = tuple[Any, str, bytes | None]  # A conversation, a text and a photo.


class Batcher:
    """A batch is whatever arrived while the last one ran, so a lone turn never waits."""

    def __init__(self, reply_all: Callable[[list[Request]], list[Any]], limits: Limits) -> None:
        self._reply_all, self._size = reply_all, limits.batch
        self._queue: asyncio.Queue[tuple[Request, asyncio.Future]] = asyncio.Queue(limits.queue)

    def __len__(self) -> int:
        return self._queue.qsize()

    async def reply(self, request: Request) -> Any:
        """The turn's reply. Its error is raised."""
        future = asyncio.get_running_loop().create_future()
        try:
            self._queue.put_nowait((request, future))
        except asyncio.QueueFull:
            raise HTTPException(503, "The assistant is busy; try again in a moment.") from None
        return await future

    async def run(self) -> None:
        """Answers until cancelled."""
        with ThreadPoolExecutor(1, "assistant") as thread:
            while True:
                await self._answer_batch(thread)

    async def _answer_batch(self, thread: ThreadPoolExecutor) -> None:
        batch = [await self._queue.get()]
        batch += [self._queue.get_nowait() for _ in range(min(len(self), self._size - 1))]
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
