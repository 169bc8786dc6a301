"""The routes."""

import asyncio
import contextlib
import dataclasses
from collections.abc import AsyncIterator, Collection
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from fastapi import FastAPI, Form, HTTPException, Request, UploadFile
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles

from jaxdlg.assistant.server import guard, schema
from jaxdlg.assistant.server.batching import Batcher
from jaxdlg.assistant.server.conversations import Conversations
from jaxdlg.assistant.server.limits import Limits
from jaxdlg.errors import InputError

if TYPE_CHECKING:
    from jaxdlg.assistant.assistant import Assistant

LOOPBACK = ("localhost", "127.0.0.1", "::1")
PAGE = Path(__file__).with_name("page")
_PROBLEMS = {
    404: "There is no such thing, or it has expired.",
    409: "The conversation's last turn is still being answered.",
    413: "The message or photo is too large.",
    422: "The request cannot be used; nothing has changed.",
    503: "The server is full; try again.",
}


def _problems(*codes: int) -> dict[int | str, dict[str, Any]]:
    return {code: {"model": schema.Problem, "description": _PROBLEMS[code]} for code in codes}


async def _unusable(_: Request, error: Exception) -> JSONResponse:
    """Says what is wrong without repeating the input."""
    detail = str(error)
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        detail = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
    return JSONResponse({"detail": detail}, 422)


def create_app(
    assistant: "Assistant", limits: Limits | None = None, hosts: Collection[str] | None = LOOPBACK
) -> FastAPI:
    """An ASGI application that answers under the names in `hosts`, or under any with None."""
    limits, shop = limits or Limits(), assistant.shop
    conversations, batcher = Conversations(limits), Batcher(assistant.reply_all, limits)
    overview = schema.Overview.of(shop, assistant.MAX_CHARACTERS)

    @contextlib.asynccontextmanager
    async def answering(_: FastAPI) -> AsyncIterator[None]:
        task = asyncio.create_task(batcher.run())
        yield
        task.cancel()

    async def answer(id: str, text: str, photo: bytes | None) -> schema.Answer:
        if len(text) > (most := assistant.MAX_CHARACTERS):  # Refused without queueing.
            raise HTTPException(413, f"The message is over the limit of {most} characters.")
        with conversations.turn(id) as state:
            reply = await batcher.reply((state, text.encode(errors="replace").decode(), photo))
            return schema.Answer.of(dataclasses.asdict(reply), state.screen, shop)

    app = FastAPI(
        title="jaxdlg shop",
        version="1",
        lifespan=answering,
        docs_url=None,  # FastAPI's two viewers load their scripts from a CDN.
        redoc_url=None,
        exception_handlers={InputError: _unusable, RequestValidationError: _unusable},
        generate_unique_id_function=lambda route: route.name,
    )
    app.add_middleware(guard.Guard, limits=limits, hosts=hosts)

    @app.post("/api/conversations", status_code=201, responses=_problems(503))
    async def open_conversation() -> schema.Opened:
        """Starts a conversation."""
        return schema.Opened(id=conversations.open(assistant.conversation()))

    @app.post("/api/conversations/{id}/turns", responses=_problems(*_PROBLEMS))
    async def say(id: str, message: schema.Message) -> schema.Answer:
        """Answers a message."""
        return await answer(id, message.text, None)

    @app.post("/api/conversations/{id}/photos", responses=_problems(*_PROBLEMS))
    async def show(id: str, photo: UploadFile, text: Annotated[str, Form()] = "") -> schema.Answer:
        """Answers a photo, with or without a message. The photo is not kept."""
        data = await photo.read()
        guard.check_pixels(data, limits.photo_pixels)
        return await answer(id, text, data)

    @app.delete("/api/conversations/{id}", status_code=204, responses=_problems(422))
    async def close_conversation(id: str) -> None:
        """Forgets a conversation."""
        conversations.close(id)

    @app.get("/api/shop")
    async def describe_shop() -> schema.Overview:
        """What the shop sells."""
        return overview

    @app.get("/api/product", responses=_problems(404, 422))
    async def product(id: str) -> schema.Product:
        """A product."""
        if id not in shop.row:
            raise HTTPException(404, "No such product.")
        return schema.Product.of(shop.items[shop.row[id]])

    @app.get("/api/picture", response_class=FileResponse, responses=_problems(404, 422))
    async def picture(id: str, view: int = 0) -> FileResponse:
        """A product's picture, as a JPEG file. View 0 is the main one."""
        if (path := shop.picture(id, view)) is None:
            raise HTTPException(404, "No such picture.")
        return FileResponse(path, headers={"Cache-Control": "max-age=3600"})

    @app.get("/health")
    async def health() -> schema.Health:
        """Answers at once, also while the model is busy."""
        return schema.Health(
            products=len(shop.items), conversations=len(conversations), waiting=len(batcher)
        )

    @app.get("/", include_in_schema=False)
    async def page() -> FileResponse:
        return FileResponse(PAGE / "index.html")

    @app.get("/docs", include_in_schema=False)
    async def docs() -> FileResponse:
        return FileResponse(PAGE / "docs.html")

    app.mount("/page", StaticFiles(directory=PAGE))
    return app
