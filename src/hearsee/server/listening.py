"""The WebSocket for live captions: 16-bit mono samples in, and a JSON message for each caption out."""

import asyncio
import json
import threading
from contextlib import nullcontext, suppress
from typing import Any

from fastapi import APIRouter, WebSocket, WebSocketDisconnect
from starlette.concurrency import run_in_threadpool

from hearsee.errors import HearseeError
from hearsee.live.backlog import Backlog
from hearsee.live.listener import Listener
from hearsee.live.session import captions_from
from hearsee.live.sources import RawSamples
from hearsee.server.common import Service, Shared
from hearsee.server.errors import ApiError

router = APIRouter()

_PROTOCOL = "hearsee"  # a client that sends its key as a protocol offers this one too
_IDLE = 300  # seconds without a message after which the socket is closed
_LIVE = 2  # seconds of backlog up to which sound counts as live, and so goes first


@router.websocket("/v1/listen")
async def listen(
    socket: WebSocket,
    service: Shared,
    sample_rate: int = 16_000,
    language: str | None = None,
    translate: bool = False,
    prompt: str | None = None,
    hotwords: str | None = None,
    mask: str | None = None,
) -> None:
    options: dict[str, Any] = {
        "language": language or None,
        "translate": translate,
        "prompt": prompt,
        "hotwords": hotwords,
        "mask": mask,
    }
    await accept(socket)
    with suppress(WebSocketDisconnect, RuntimeError):  # the second is for writing to a socket that has closed
        try:
            transcriber = await service.models.get("live")
            listener = await run_in_threadpool(Listener, transcriber, sample_rate=sample_rate, **options)
            await _converse(socket, listener, service)
        except HearseeError as error:
            await refuse(socket, ApiError.of(error))
        else:
            await socket.close()


async def accept(socket: WebSocket) -> None:
    await socket.accept(_PROTOCOL if _PROTOCOL in socket.scope["subprotocols"] else None)


async def refuse(socket: WebSocket, error: ApiError) -> None:
    await socket.send_json(error.body)
    await socket.close(1008)


async def _converse(socket: WebSocket, listener: Listener, service: Service) -> None:
    backlog, loop, has_left = Backlog(listener.sample_rate), asyncio.get_running_loop(), threading.Event()

    def send(text: str) -> None:
        asyncio.run_coroutine_threadsafe(socket.send_text(text), loop).result()

    def working() -> Any:
        if has_left.is_set():
            raise WebSocketDisconnect
        return service.turns.urgently() if backlog.seconds < _LIVE else nullcontext()

    def caption() -> None:
        for one in captions_from(backlog, listener, lambda text: send(json.dumps({"warning": text})), working):
            send(one.as_json())

    receiver = asyncio.create_task(_receive(socket, backlog, has_left))
    try:
        await run_in_threadpool(caption)
    finally:
        has_left.set()
        backlog.signal("end")
        receiver.cancel()


async def _receive(socket: WebSocket, backlog: Backlog, has_left: threading.Event) -> None:
    convert = RawSamples()
    try:
        while (message := await asyncio.wait_for(socket.receive(), _IDLE))["type"] == "websocket.receive":
            if message.get("bytes") is not None:
                await run_in_threadpool(backlog.add, convert(message["bytes"]), can_wait=True)
            elif message["text"] in ("pause", "resume", "end"):
                backlog.signal(message["text"])
            else:
                backlog.signal(ApiError(400, "send samples as binary messages, or the text pause, resume or end"))
        has_left.set()
    except TimeoutError:
        pass
    backlog.signal("end")
