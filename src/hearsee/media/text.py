"""Text files and standard input, in UTF-8."""

import codecs
import os
import queue
import re
import threading
from collections.abc import Iterator
from pathlib import Path

from hearsee.errors import MediaError, cause

_BLOCK = 1 << 14  # bytes
_PATIENCE = 0.5  # seconds without input after which a finished line is not held back for what may follow
# A full stop straight after a digit or a currency symbol may be a decimal point.
_FINISHED = re.compile(r"(?:(?<![\d$€£])\.|\.(?!$)|[!?…。！？؟।\n])[\"'”’»)」』\s]*$")


def read_text(path: Path, most_bytes: int) -> str:
    parts, size = [], 0
    for part in text_of(path):
        if (size := size + len(part)) > most_bytes:
            raise MediaError(f"{path}: is over the limit of {most_bytes >> 20} MB")
        parts.append(part)
    return "".join(parts)


def text_of(path: Path) -> Iterator[str]:
    """In pieces, none of which is empty."""
    try:
        with path.open("rb", buffering=0) as file:
            yield from _decoded(file.fileno(), str(path))
    except OSError as error:
        raise MediaError(f"{path}: {cause(error)}") from error


def arriving_text(descriptor: int, name: str) -> Iterator[str]:
    """As it arrives. An empty piece says that the writer has stopped for now, at the end of a line or sentence."""
    pieces: queue.Queue[str | MediaError | None] = queue.Queue(4)

    def read() -> None:
        try:
            for one in _decoded(descriptor, name):
                pieces.put(one)
            pieces.put(None)
        except (OSError, MediaError) as error:
            pieces.put(error if isinstance(error, MediaError) else MediaError(f"{name}: {cause(error)}"))

    threading.Thread(target=read, name="hearsee-text", daemon=True).start()
    last = ""
    while True:
        try:
            piece = pieces.get(timeout=_PATIENCE if _FINISHED.search(last) else None)
        except queue.Empty:
            piece = ""
        if isinstance(piece, MediaError):
            raise piece
        if piece is None:
            return
        last = piece and (last + piece)[-8:]
        yield piece


def _decoded(descriptor: int, name: str) -> Iterator[str]:
    decoder, is_over = codecs.getincrementaldecoder("utf-8-sig")(), False
    while not is_over:
        is_over = not (block := os.read(descriptor, _BLOCK))
        try:
            if "\0" in (text := decoder.decode(block, is_over)):
                raise UnicodeError
        except UnicodeError:
            raise MediaError(f"{name}: is not UTF-8 text; save it as plain text in that encoding") from None
        if text:
            yield text
