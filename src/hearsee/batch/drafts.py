"""Hidden folders beside the outputs, in which these grow until they are whole."""

import os
import platform
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from hearsee.batch.ledger import digest_of


@contextmanager
def draft_folders(outputs: Iterable[Path]) -> Iterator[str]:
    """Gives their name. Those that a killed run on this computer has left are removed."""
    prefix, parents = f".hearsee-{digest_of(platform.node())[:8]}-", {one.resolve().parent for one in outputs}
    name = f"{prefix}{os.getpid()}-{uuid.uuid4().hex[:8]}"
    try:
        for parent in parents:
            for old in parent.glob(f"{prefix}*"):
                process = old.name.removeprefix(prefix).partition("-")[0]
                if process.isdecimal() and not psutil.pid_exists(int(process)):
                    shutil.rmtree(old, ignore_errors=True)
            with suppress(OSError):  # writing the draft will name the cause
                (parent / name).mkdir()
        yield name
    finally:
        for parent in parents:
            shutil.rmtree(parent / name, ignore_errors=True)
