"""Remembers whether a check passed on an adapter and driver, so that it is made once."""

import faulthandler
import hashlib
import json
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from typing import TypeVar

from filelock import FileLock

from hearsee.engine.cache import cache_folder
from hearsee.engine.devices import Device
from hearsee.engine.runtime import RUNTIME_VERSION
from hearsee.errors import MediaError, WrongResultError
from hearsee.media.output import write_atomically

_Subject = TypeVar("_Subject")


def checked(device: Device, name: str, load: Callable[[], _Subject], check: Callable[[_Subject], str]) -> _Subject:
    """What `load` gives, if `check` finds no fault in it, now or on an earlier run. `name` tells subjects apart.

    Errors that either raises are not remembered, since memory that is short today may be free tomorrow.
    """
    if os.environ.get("HEARSEE_SKIP_GPU_CHECKS"):  # to trace a build that fails them
        return load()
    identity = [device.name, device.backend, device.driver, version("onnxruntime-ep-webgpu"), RUNTIME_VERSION, name]
    path = cache_folder() / "verdicts" / f"{hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:32]}.json"
    with ExitStack() as turn:
        if _verdict(path) is None:
            with suppress(OSError):  # with a read-only cache, every run checks
                turn.enter_context(FileLock(path.with_suffix(".lock")))
        if (fault := _verdict(path)) is None:
            with _noting_a_crash(path.with_suffix(".crash")):
                subject = load()
                fault = check(subject)
            with suppress(MediaError):
                write_atomically(path, json.dumps({"of": identity, "fault": fault}).encode())
        elif not fault:
            subject = load()
    if fault:
        raise WrongResultError(f"{device}: {fault}")
    return subject


def _verdict(path: Path) -> str | None:
    """The fault, which is empty for a pass, or None if there is no verdict."""
    with suppress(OSError):
        if path.with_suffix(".crash").stat().st_size:
            return f"its driver crashed when it was checked (delete {path.parent} to try again)"
    try:
        return str(json.loads(path.read_bytes())["fault"])
    except (OSError, ValueError, TypeError, KeyError):
        return None


@contextmanager
def _noting_a_crash(note: Path) -> Iterator[None]:
    """Leave `note` with something in it if the process crashes meanwhile, but not if it is killed."""
    with ExitStack() as undo:
        if not faulthandler.is_enabled():  # a program's own handler could not be put back
            with suppress(OSError):
                note.touch()
                undo.callback(note.unlink, missing_ok=True)
                faulthandler.enable(undo.enter_context(note.open("w")))
                undo.callback(faulthandler.disable)
        yield
