"""Refuses requests before their bodies are read, and tells browsers what the page may do."""

import asyncio
import io
import math
import re
import time
import warnings
from collections.abc import Collection

from fastapi import HTTPException
from fastapi.responses import JSONResponse
from PIL import Image
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from jaxdlg.assistant.server.limits import Limits
from jaxdlg.backbones import pictures

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}


class Guard:
    """ASGI middleware. With `hosts`, other Host headers are refused, against DNS rebinding."""

    def __init__(self, app: ASGIApp, limits: Limits, hosts: Collection[str] | None) -> None:
        self._app, self._limits, self._hosts = app, limits, hosts
        self._uploads = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
                if message["status"] == 503:
                    headers["Retry-After"] = "1"
            await send(message)

        upload = scope["method"] == "POST" and scope["path"].endswith("/photos")
        if refusal := self._refusal(scope, upload):
            response = JSONResponse({"detail": refusal.detail}, refusal.status_code)
            return await response(scope, receive, send_with_headers)
        self._uploads += upload
        try:
            await self._app(scope, self._bounded(receive, upload), send_with_headers)
        finally:
            self._uploads -= upload

    def _refusal(self, scope: Scope, upload: bool) -> HTTPException | None:
        headers = Headers(scope=scope)
        host = re.sub(r":\d*$", "", headers.get("host", "")).strip("[]").lower()
        if self._hosts is not None and host not in self._hosts:
            return HTTPException(421, "Not served under this name; --allow-host adds one.")
        if scope["method"] != "GET" and headers.get("sec-fetch-site") == "cross-site":
            return HTTPException(403, "Pages of other sites may not use this API.")
        if refusal := self._too_large(int(headers.get("content-length", 0)), upload):
            return refusal
        if upload and self._uploads >= self._limits.uploads:
            return HTTPException(503, "Too many photos at once; try again in a moment.")
        return None

    def _too_large(self, size: int, upload: bool) -> HTTPException | None:
        photo, message = self._limits.photo_bytes, self._limits.message_bytes
        if size <= message + photo * upload:
            return None
        what, limit = ("photo", photo) if upload else ("message", message)
        return HTTPException(413, f"The {what} is over the limit of {limit:,} bytes.")

    def _bounded(self, receive: Receive, upload: bool) -> Receive:
        """A body may come without a length, or stall."""
        size, deadline = 0, time.monotonic() + self._limits.body_seconds

        async def bounded() -> Message:
            nonlocal size, deadline
            try:
                message = await asyncio.wait_for(receive(), deadline - time.monotonic())
            except TimeoutError:
                raise HTTPException(408, "The request took too long to arrive.") from None
            size += len(message.get("body", b""))
            if refusal := self._too_large(size, upload):
                raise refusal
            if not message.get("more_body"):
                deadline = math.inf
            return message

        return bounded


def check_pixels(photo: bytes, limit: int) -> None:
    """A small file can unpack to a picture that keeps the model's thread from everyone else."""
    try:
        with warnings.catch_warnings(action="ignore"):
            large = math.prod(Image.open(io.BytesIO(photo), formats=pictures.FORMATS).size) > limit
    except Exception as error:  # The assistant says what else is wrong with a file.
        large = isinstance(error, Image.DecompressionBombError)
    if large:
        raise HTTPException(413, f"The photo is over the limit of {limit:,} pixels.")
