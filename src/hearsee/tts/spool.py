"""Keeps the finished passages of a long text in the cache, so that an interrupted run goes on where it stopped."""

import hashlib
import json
import os
import pickle
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from hearsee.engine.cache import cache_folder
from hearsee.errors import MediaError, cause
from hearsee.media.arrays import Floats
from hearsee.media.audio_output import FULL_SCALE, as_pcm

_HEADER = struct.Struct("<32sIII")  # what was said and how; bytes of the faults and of the samples; their checksum


class Spool:
    """Passages are replayed in order, for as long as they are the ones that are asked for."""

    def __init__(self, file: BinaryIO, model: str) -> None:
        self._file, self._model = file, model

    def replay(self, key: str, voice: Any) -> tuple[Floats, list[str]] | None:
        start = self._file.tell()
        with suppress(struct.error):
            digest, notes, size, checksum = _HEADER.unpack(self._file.read(_HEADER.size))
            if digest == self._digest(key, voice) and zlib.crc32(content := self._file.read(notes + size)) == checksum:
                return _samples(content[notes:]), json.loads(content[:notes])
        self._file.truncate(self._file.seek(start))
        return None

    def record(self, key: str, voice: Any, samples: Floats, faults: list[str]) -> Floats:
        """Gives the samples as a replay will."""
        notes, pcm = json.dumps(faults).encode(), as_pcm(samples).tobytes()
        try:
            self._file.write(
                _HEADER.pack(self._digest(key, voice), len(notes), len(pcm), zlib.crc32(notes + pcm)) + notes + pcm
            )
            self._file.flush()
        except OSError as error:
            raise MediaError(
                f"{self._file.name}: cannot be written: {cause(error)}; set HEARSEE_CACHE to a folder with room"
            ) from error
        return _samples(pcm)

    def _digest(self, key: str, voice: Any) -> bytes:
        return hashlib.sha256(ascii((self._model, key)).encode() + pickle.dumps(voice)).digest()


def _samples(pcm: bytes) -> Floats:
    return np.asarray(np.frombuffer(pcm, "<i2") / np.float32(FULL_SCALE))


@contextmanager
def spool_for(output: Path, model: str) -> Iterator[Spool | None]:
    """It stays only after an error, unless it is empty. None if the cache is read-only or another run has it."""
    from filelock import FileLock

    path = cache_folder() / "unfinished" / hashlib.sha256(os.fsencode(output.resolve())).hexdigest()[:32]
    lock = FileLock(path.with_suffix(".lock"), blocking=False)
    try:
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        lock.acquire()
        path.touch(0o600)
    except OSError:
        yield None
        return
    try:
        with path.open("r+b") as file:
            yield Spool(file, model)
        path.unlink()
    finally:
        with suppress(OSError):
            if not path.stat().st_size:
                path.unlink()
        with suppress(OSError):  # Windows refuses, but deletes it on release
            Path(lock.lock_file).unlink()
        lock.release()
