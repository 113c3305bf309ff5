"""Decides, from the headers alone, whether a request is let in, and holds it to its size and time."""

import asyncio
import secrets
import socket
import warnings

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hearsee.errors import HearseeError, HearseeWarning
from hearsee.live.origins import is_loopback, refusal
from hearsee.server.errors import ApiError
from hearsee.server.options import MOST_JSON_BYTES, MOST_LISTENERS, MOST_PHOTO_BYTES, MOST_SILENCE, ServerOptions

_KEY_PROTOCOL = "key."  # a browser's WebSocket can send no header, so the key comes in hexadecimal after this
_HEADERS = [
    (
        b"content-security-policy",
        b"default-src 'self'; img-src 'self' blob: data:; media-src blob:; frame-ancestors 'none'",
    ),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"x-content-type-options", b"nosniff"),
]


class Guard:
    def __init__(self, app: ASGIApp, options: ServerOptions) -> None:
        self._app, self._key, self._is_public = app, options.api_key, not is_loopback(options.host)
        own = [options.host, socket.gethostname(), f"{socket.gethostname()}.local"] * self._is_public
        self._names = {one.strip().lower() for one in (*own, *(options.names or "").split(","))} - {""}
        uploads = dict.fromkeys(("/v1/audio/transcriptions", "/v1/audio/translations"), options.max_upload << 20)
        self._most_bytes = uploads | {"/v1/pose": MOST_PHOTO_BYTES}
        self._room = {"POST": options.max_requests, "websocket": MOST_LISTENERS}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        kind, most = scope.get("method", "websocket"), self._most_bytes.get(scope["path"], MOST_JSON_BYTES)
        too_large, received = f"the request is over the limit of {most >> 20} MB", 0
        is_uploading, is_answered = kind == "POST", False
        if refused := self._refusal(scope, kind, most, too_large):
            return await refused.response()(scope, receive, send)

        async def counted() -> Message:
            nonlocal received, is_uploading
            try:
                async with asyncio.timeout(MOST_SILENCE if is_uploading else None):
                    message = await receive()
            except TimeoutError:
                raise HTTPException(408, f"nothing more of the request came for {MOST_SILENCE} s") from None
            is_uploading = message.get("more_body", False)
            if (received := received + len(message.get("body", b""))) > most:  # it has not stated its length
                raise HTTPException(413, too_large)
            return message

        async def marked(message: Message) -> None:
            nonlocal is_answered
            if message["type"] == "http.response.start":
                is_answered = True
                message["headers"] = [*message["headers"], *_HEADERS]
            await send(message)

        if kind not in self._room:
            return await self._app(scope, counted, marked)
        self._room[kind] -= 1
        try:
            await self._app(scope, counted, marked)
        except asyncio.CancelledError:
            if kind == "POST" and not is_answered:
                await ApiError(503, "the server is stopping").response()(scope, receive, send)
        except RuntimeError as error:  # as Starlette passes on a failure in the middle of an answer
            if not isinstance(error.__cause__, HearseeError):
                raise
            warnings.warn(f"an answer broke off: {error.__cause__}", HearseeWarning, stacklevel=1)
        finally:
            self._room[kind] += 1

    def _refusal(self, scope: Scope, kind: str, most: int, too_large: str) -> ApiError | None:
        headers = Headers(scope=scope)
        if reason := refusal(headers.get("host"), headers.get("origin"), self._names, is_public=self._is_public):
            return ApiError(403, reason)
        if self._key and scope["path"].startswith("/v1") and not self._has_key(scope, headers, self._key.encode()):
            return ApiError(401, "the API key is missing or wrong", code="invalid_api_key")
        if int(headers.get("content-length", 0)) > most:
            return ApiError(413, too_large)
        if self._room.get(kind) == 0:
            return ApiError(429, "the server is busy; try again soon", code="rate_limit_exceeded")
        return None

    @staticmethod
    def _has_key(scope: Scope, headers: Headers, key: bytes) -> bool:
        scheme, _, token = headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer" and secrets.compare_digest(token.strip().encode("latin-1"), key):
            return True
        wanted = f"{_KEY_PROTOCOL}{key.hex()}".encode()
        return any(secrets.compare_digest(one.encode(), wanted) for one in scope.get("subprotocols", ()))
