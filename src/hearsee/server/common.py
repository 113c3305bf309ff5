"""What the routes share."""

import asyncio
import io
import json
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from dataclasses import dataclass
from typing import Annotated, Any, BinaryIO, cast

from fastapi import Depends, UploadFile
from pydantic import Field
from starlette.requests import HTTPConnection
from starlette.responses import StreamingResponse

from hearsee.engine.options import Options
from hearsee.errors import HearseeError
from hearsee.server.errors import ApiError
from hearsee.server.models import Models
from hearsee.server.options import ServerOptions
from hearsee.server.turns import Turns

EVENTS = "text/event-stream"


@dataclass(frozen=True)
class Service:
    options: ServerOptions
    models: Models
    turns: Turns


async def _service(connection: HTTPConnection) -> Service:
    return cast(Service, connection.app.state.service)


Shared = Annotated[Service, Depends(_service)]


class _Upload(io.RawIOBase):
    """Under the client's name for it, which only messages and the choice of a headerless format use."""

    def __init__(self, upload: UploadFile) -> None:
        self.name = (upload.filename or "the file")[-200:]
        vars(self).update({name: getattr(upload.file, name) for name in ("read", "seek", "tell", "seekable")})


def named_file(upload: UploadFile) -> BinaryIO:
    return cast(BinaryIO, _Upload(upload))


def field_for(options: type[Options], name: str, **limits: Any) -> Any:
    """A request's field for one of the library's options, which checks it."""
    declared = options.__dataclass_fields__[name]
    return Field(declared.default, description=declared.metadata["help"].partition("  [")[0], **limits)


def event(content: dict[str, object]) -> bytes:
    return f"data: {json.dumps(content)}\n\n".encode()


async def streamed(parts: AsyncGenerator[bytes], media_type: str) -> StreamingResponse:
    """The status waits for the first part. A later failure is an event, or else breaks the connection."""
    first = await anext(parts)

    async def rest() -> AsyncIterator[bytes]:
        async with aclosing(parts):
            yield first
            try:
                async for part in parts:
                    yield part
                    await asyncio.sleep(0)  # so that a client's leaving is noticed within a burst
            except HearseeError as error:
                if media_type == EVENTS:
                    yield event(ApiError.of(error).body)
                elif ApiError.of(error).status != 499:
                    raise

    return StreamingResponse(rest(), media_type=media_type)
