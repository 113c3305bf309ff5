"""Writes files so that nothing is lost: whole or not at all, and never over an input."""

import os
import shutil
import uuid
from collections.abc import Iterable
from pathlib import Path

from hearsee.errors import MediaError, cause


def check_output(path: Path, inputs: Iterable[Path | int] = ()) -> None:
    """Refuse, before any work is done, an output that cannot be written or that is one of `inputs`.

    An input is a path or an open file descriptor. Links to an input count as that input.
    """
    try:
        if path.is_dir():
            raise MediaError(f"{path}: is a folder; name a file in it")
        if path.exists():
            if any(_is_same_file(path, source) for source in inputs):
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
    """After a crash or a full disk, `path` holds either its old content or all of the new."""
    try:
        for stream in (1, 2):  # /dev/stdout may lead to a log that others are writing too
            if _is_same_file(path, stream):
                with open(stream, "wb", closefd=False) as file:
                    file.write(content)
                return
        if path.exists() and not path.is_file():  # a pipe or a device must not be replaced
            path.write_bytes(content)
            return
        target = path.resolve()  # write through a link, as editors do
        draft = target.with_name(f".hearsee-{uuid.uuid4().hex}.tmp")
        try:
            with draft.open("xb") as file:
                if target.exists():
                    shutil.copymode(target, draft)
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise MediaError(f"{path}: cannot be written: {cause(error)}") from error


def _is_same_file(path: Path, other: Path | int) -> bool:
    try:
        return os.path.samestat(path.stat(), os.stat(other))  # noqa: PTH116  (it may be a descriptor)
    except OSError:
        return False
