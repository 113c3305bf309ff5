"""Opens a path or a binary file object with FFmpeg (through PyAV, whose wheels include it)."""

import io
import os
import shutil
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import av
from av.container import InputContainer

from hearsee.errors import MediaError, cause
from hearsee.media.listing import is_seekable

Source = str | os.PathLike[str] | BinaryIO

_HEAD = 12  # bytes that tell MP4 and WAV from the rest
_OGG_PAGE_LIMIT = 65_307  # bytes
_SETTINGS = {"protocol_whitelist": "none"}  # a playlist may name URLs, which FFmpeg would fetch


class InterruptedReadError(Exception):
    """Carries Ctrl-C through FFmpeg's read callback, which passes on only ordinary exceptions."""


@dataclass(frozen=True)
class Opened:
    name: str  # for messages
    container: InputContainer
    is_cut_short: bool  # known only for formats where FFmpeg would not notice


def open_container(source: Source, stack: ExitStack, expected: str = "audio or video") -> Opened:
    """Open `source`, and leave the closing to `stack`. A path is always a file, never a URL or an FFmpeg protocol."""
    if isinstance(source, str | os.PathLike):
        name = os.fspath(source)
    elif hasattr(source, "read") and not isinstance(source, io.TextIOBase):
        name = str(getattr(source, "name", "the input"))
    else:
        raise MediaError(f"expected a path, a binary file object or a NumPy array, not {type(source).__name__}")
    try:
        file = _open(Path(source), stack) if isinstance(source, str | os.PathLike) else source
        if seekable := is_seekable(file):
            file.seek(0)
        head = file.read(_HEAD)
        if not head:
            raise MediaError(f"{name}: is empty")
        is_cut_short = seekable and _is_cut_short(file, head)
        readable: Any = _Unnamed(file, name) if seekable else _from_pipe(file, head, stack)
        container = stack.enter_context(av.open(readable, "r", container_options=_SETTINGS))
    except InterruptedReadError:
        raise KeyboardInterrupt from None
    except av.FFmpegError as error:
        hint = "an MP4 file without its index, so it was probably cut short" if head[4:8] == b"ftyp" else None
        raise MediaError(f"{name}: {hint or f'not {expected} that FFmpeg can read'}") from error
    except (OSError, ValueError) as error:
        hint = "; URLs are not fetched, so download it first" if "://" in name else ""
        raise MediaError(f"{name}: {cause(error)}{hint}") from error
    return Opened(name, container, is_cut_short)


def _open(path: Path, stack: ExitStack) -> BinaryIO:
    return stack.enter_context(path.open("rb"))


def _is_cut_short(file: BinaryIO, head: bytes) -> bool:
    """FFmpeg takes the length of WAV and Ogg files from their size, so it reads half of one without complaint."""
    size = file.seek(0, os.SEEK_END)
    is_short = False
    if head.startswith(b"RIFF"):
        stated = int.from_bytes(head[4:8], "little")
        is_short = size + 64 < stated < 0x7FFF_0000  # programs that write to a pipe state a larger placeholder
    elif head.startswith(b"OggS"):
        file.seek(max(0, size - _OGG_PAGE_LIMIT))
        page = file.read().rpartition(b"OggS\0")[2]
        is_short = not (page and page[0] & 4)  # the end-of-stream flag of the last page
    file.seek(0)
    return is_short


def _from_pipe(pipe: BinaryIO, head: bytes, stack: ExitStack) -> Any:
    if head[4:8] != b"ftyp":
        return _Rewound(pipe, head)
    # An MP4 file's index usually comes last, and its samples cannot be found without it.
    copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115  (the stack closes it)
    try:
        copy.write(head)
        shutil.copyfileobj(pipe, copy)
        copy.seek(0)
    except OSError as error:
        raise OSError(f"cannot be copied to {tempfile.gettempdir()}: {cause(error)}; set TMPDIR") from error
    return copy


class _Rewound:
    """A pipe with its first bytes put back."""

    def __init__(self, pipe: BinaryIO, head: bytes) -> None:
        self._pipe, self._head = pipe, io.BytesIO(head)

    def read(self, size: int) -> bytes:
        try:
            return self._head.read(size) or self._pipe.read(size)
        except KeyboardInterrupt:
            raise InterruptedReadError from None


class _Unnamed:
    """A seekable file that shows FFmpeg only its extension, which is all that some headerless formats go by."""

    def __init__(self, file: BinaryIO, name: str) -> None:
        suffix = Path(name).suffix
        self.name = f"input{suffix if suffix[1:].isalnum() and suffix.isascii() else ''}"
        self.read, self.tell, self._file = file.read, file.tell, file

    def seek(self, offset: int, whence: int) -> int:
        try:
            return self._file.seek(offset, whence)
        except (OSError, ValueError):  # a damaged header points outside the file; FFmpeg expects an error code
            return -1
