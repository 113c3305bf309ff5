"""Puts the routes together, and serves them."""

import ctypes
import mimetypes
import os
import platform
import socket
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

import uvicorn
from fastapi import APIRouter, FastAPI, Request, Response, WebSocket
from fastapi.exceptions import RequestValidationError, WebSocketRequestValidationError
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from hearsee.errors import HearseeError, OptionError, cause
from hearsee.server import listening, poses, speech, transcription
from hearsee.server.common import Service, Shared
from hearsee.server.errors import ApiError
from hearsee.server.guard import Guard
from hearsee.server.models import Models
from hearsee.server.options import MOST_JSON_BYTES, ServerOptions
from hearsee.server.turns import Turns

_PAGE = Path(__file__).parent / "page"
_GRACE = 3  # seconds that requests get to finish after Ctrl-C
_M_ARENA_MAX = -8  # as in malloc.h

router = APIRouter()


@router.get("/v1/models")
async def models(service: Shared) -> dict[str, Any]:
    """The names that requests may use, with each one's task, state, languages and voices."""
    return {"object": "list", "data": service.models.listed()}


@router.get("/v1/models/{name:path}")
async def model(name: str, service: Shared) -> dict[str, Any]:
    """One of those."""
    if not (found := [one for one in service.models.listed() if one["id"] == name]):
        raise ApiError(404, f"this server has no model {name[:99]!r}", "model", "model_not_found")
    return found[0]


@router.get("/health")
async def health(service: Shared) -> dict[str, Any]:
    """Whether each model is loading, ready or missing. It needs no key."""
    return {"status": "ok", "models": service.models.states()}


@router.get("/", include_in_schema=False)
@router.get("/docs", include_in_schema=False)
async def page(request: Request) -> FileResponse:
    return FileResponse(_PAGE / f"{request.url.path.strip('/') or 'index'}.html")


def _explained(error: Exception) -> ApiError:
    if isinstance(error, RequestValidationError | WebSocketRequestValidationError):
        first = error.errors()[0]
        name = next((one for one in first["loc"][1:] if isinstance(one, str)), None)
        return ApiError(400, f"{name or 'the request'}: {first['msg']}", name)
    if isinstance(error, HTTPException) and isinstance(error.__cause__, OSError):
        return ApiError(507, f"the server's temporary folder cannot hold the file: {cause(error.__cause__)}")
    return ApiError(error.status_code, error.detail) if isinstance(error, HTTPException) else ApiError.of(error)


async def _failure(_: Request, error: Exception) -> Response:
    return _explained(error).response()


async def _socket_failure(socket: WebSocket, error: Exception) -> None:
    await listening.accept(socket)
    await listening.refuse(socket, _explained(error))


def make_app(service: Service) -> FastAPI:
    # FastAPI's own pages for the docs would load scripts from other hosts, and its telemetry heeds the environment.
    app = FastAPI(
        title="hearsee", version=version("hearsee"), docs_url=None, redoc_url=None, telemetry={"auto_configure": False}
    )
    app.state.service = service
    for routes in (transcription.router, speech.router, poses.router, listening.router, router):
        app.include_router(routes)
    for suffix, media_type in {".js": "text/javascript", ".css": "text/css", ".html": "text/html"}.items():
        mimetypes.add_type(media_type, suffix)  # Windows' registry may say otherwise, and browsers would refuse them
    app.mount("/page", StaticFiles(directory=_PAGE))
    for kind in (HearseeError, RequestValidationError, HTTPException, Exception):
        app.add_exception_handler(kind, _failure)
    app.add_exception_handler(WebSocketRequestValidationError, _socket_failure)
    app.add_middleware(Guard, options=service.options)
    return app


def _share_free_memory() -> None:
    """glibc gives new threads pools of their own, each of which comes to hold as much as the largest request took."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


def serve(options: ServerOptions, log: Callable[[str], None]) -> None:
    """Until Ctrl-C. It answers at once, while the models load."""
    is_six = ":" in options.host
    try:
        listener = socket.create_server(
            (options.host, options.port), family=socket.AF_INET6 if is_six else socket.AF_INET
        )
    except OSError as error:
        raise OptionError(f"cannot listen on {options.host}, port {options.port}: {cause(error)}") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each small answer would wait 40 ms
    _share_free_memory()
    service = Service(options, Models(options, log), Turns())
    settings: dict[str, Any] = {"log_level": "warning", "ws_max_size": MOST_JSON_BYTES, "proxy_headers": False}
    config = uvicorn.Config(
        make_app(service), timeout_graceful_shutdown=_GRACE, server_header=False, lifespan="off", **settings
    )
    log(f"serving at http://{f'[{options.host}]' if is_six else options.host}:{listener.getsockname()[1]}/")
    service.models.start()
    with suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])
    if "loading" in service.models.states().values():
        os._exit(0)  # a download would hold the exit up, and the runtime aborts if Python ends under it
