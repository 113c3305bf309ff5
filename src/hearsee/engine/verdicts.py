"""Remembers whether a check passed on an adapter and driver, so that it is made once."""

import hashlib
import json
from collections.abc import Callable
from contextlib import ExitStack, suppress
from importlib.metadata import version
from pathlib import Path
from typing import TypeVar

from filelock import FileLock

from hearsee.engine.cache import cache_folder
from hearsee.engine.devices import Device
from hearsee.engine.runtime import RUNTIME_VERSION
from hearsee.errors import DeviceError, MediaError
from hearsee.media.output import write_atomically

_Subject = TypeVar("_Subject")
_MOST_CRASHES = 2  # once may have been a kill or a power cut


class WrongResultError(DeviceError):
    """A check has failed, now or on an earlier run."""


def checked(device: Device, name: str, load: Callable[[], _Subject], check: Callable[[_Subject], str]) -> _Subject:
    """What `load` gives, if `check` finds no fault in it, now or on an earlier run. `name` tells subjects apart.

    Errors that either raises are not remembered, since memory that is short today may be free tomorrow.
    """
    identity = [device.name, device.backend, device.driver, version("onnxruntime-ep-webgpu"), RUNTIME_VERSION, name]
    path = cache_folder() / "verdicts" / f"{hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:32]}.json"
    with ExitStack() as turn:
        if _read(path)[0] is None:
            with suppress(OSError):  # with a read-only cache, every run checks
                turn.enter_context(FileLock(path.with_suffix(".lock")))
        fault, crashes = _read(path)
        if fault is None and crashes >= _MOST_CRASHES:
            fault = "its driver crashed when it was checked"
        if fault is None:
            _write(path, identity, None, crashes + 1)  # stays only if the process dies
            try:
                subject = load()
                fault = check(subject)
            finally:
                _write(path, identity, fault, crashes)
        elif not fault:
            subject = load()
    if fault:
        raise WrongResultError(f"{device}: {fault}")
    return subject


def _read(path: Path) -> tuple[str | None, int]:
    """The fault, which is empty for a pass and None if there is no verdict, and the count of unfinished checks."""
    try:
        verdict = json.loads(path.read_bytes())
        return verdict["fault"], int(verdict["crashes"])
    except (OSError, ValueError, TypeError, KeyError):
        return None, 0


def _write(path: Path, identity: list[str], fault: str | None, crashes: int) -> None:
    with suppress(MediaError):
        write_atomically(path, json.dumps({"of": identity, "fault": fault, "crashes": crashes}).encode())
