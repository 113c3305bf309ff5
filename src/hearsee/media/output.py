"""Writes files so that nothing is lost: whole or not at all, and never over an input."""

import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from hearsee.errors import MediaError, cause

File = str | os.PathLike[str] | int  # a path or an open file descriptor


def check_output(path: Path, inputs: Iterable[File] = ()) -> None:
    check_outputs([path], inputs)


def check_outputs(paths: Iterable[Path], inputs: Iterable[File]) -> None:
    """Refuse, before any work is done, outputs that cannot be written, are among `inputs` or would replace each other.

    Links to an input count as that input.
    """
    guard = OutputGuard(inputs)
    for path in paths:
        guard.check(path)


class OutputGuard:
    """`check_outputs`, one output at a time."""

    def __init__(self, inputs: Iterable[File]) -> None:
        self._read, self._written = set(map(_identity, inputs)), set[Path]()

    def check(self, path: Path) -> None:
        _check(path, self._read)
        if path.resolve() in self._written:
            raise MediaError(f"{path}: is named for two outputs")
        self._written.add(path.resolve())


def _check(path: Path, inputs: set[tuple[int, int] | None]) -> None:
    try:
        if path.is_dir():
            raise MediaError(f"{path}: is a folder; name a file in it")
        if path.exists():
            if _identity(path) in inputs:
                raise MediaError(f"{path}: is the input, and will not be overwritten")
            if not os.access(path, os.W_OK):
                raise MediaError(f"{path}: is read-only")
            if not path.is_file():
                return
        folder = path.resolve().parent
        if not folder.is_dir():
            raise MediaError(f"{path}: its folder does not exist")
        if not os.access(folder, os.W_OK):
            raise MediaError(f"{path}: its folder is read-only")
    except (OSError, RuntimeError) as error:  # the latter is a loop of links
        raise MediaError(f"{path}: {cause(error)}") from error


def write_atomically(path: Path, content: bytes) -> None:
    with atomic_file(path) as file:
        file.write(content)


@contextmanager
def atomic_file(path: Path) -> Iterator[BinaryIO]:
    """After an error, a crash or a full disk, `path` holds either its old content or all that the block wrote."""
    try:
        # /dev/stdout may lead to a log that others are writing too, and a pipe or a device must not be replaced.
        stream = next((one for one in (1, 2) if (own := _identity(one)) and own == _identity(path)), None)
        if stream or (path.exists() and not path.is_file()):
            with open(stream or path, "wb", closefd=not stream) as file:
                yield file
            return
        target = path.resolve()  # write through a link, as editors do
        draft = target.with_name(f".hearsee-{uuid.uuid4().hex}.tmp")
        try:
            with draft.open("xb") as file:
                if target.exists():
                    shutil.copymode(target, draft)
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except BrokenPipeError:
        raise  # whoever reads a pipe has had enough, and it need not be this one
    except OSError as error:
        raise MediaError(f"{path}: cannot be written: {cause(error)}") from error


def _identity(file: File) -> tuple[int, int] | None:
    try:
        status = os.stat(file)  # noqa: PTH116  (it may be a descriptor)
    except (OSError, ValueError):
        return None
    return status.st_dev, status.st_ino
