"""Where live sound comes from: a device, a file at its own pace, or raw samples on standard input."""

import os
import sys
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hearsee.errors import MediaError, cause
from hearsee.live.backlog import Backlog
from hearsee.media.arrays import Floats
from hearsee.media.audio import AudioReader
from hearsee.media.audio_output import FULL_SCALE
from hearsee.media.listing import AUDIO_SUFFIXES, VIDEO_SUFFIXES
from hearsee.media.sound_devices import find_microphone, recording
from hearsee.stt.features import SAMPLE_RATE

_BLOCK = 0.04  # seconds


@dataclass(frozen=True)
class Source:
    sample_rate: int
    blocks: Iterator[Floats]  # nothing is read before the first is asked for
    file: Path | int | None = None  # None for a device, which cannot wait, and may hear the loudspeaker

    def start(self, backlog: Backlog) -> None:
        def read() -> None:
            try:
                all(backlog.add(block, can_wait=self.file is not None) for block in self.blocks)
                backlog.signal("end")
            except Exception as error:  # or the listener would wait for ever
                backlog.signal(MediaError(f"the source: {cause(error)}") if isinstance(error, OSError) else error)

        threading.Thread(target=read, name="hearsee-source", daemon=True).start()


def open_source(name: str | None, raw_rate: int) -> Source:
    """None is the default microphone."""
    if name == "-":
        if sys.stdin is None or sys.stdin.isatty():
            raise MediaError("nothing is piped into standard input; pipe raw 16-bit mono samples into it")
        return Source(raw_rate, _raw(sys.stdin.fileno()), sys.stdin.fileno())
    if name and (
        os.path.lexists(name) or os.sep in name or Path(name).suffix.lower() in AUDIO_SUFFIXES | VIDEO_SUFFIXES
    ):
        return Source(SAMPLE_RATE, paced(_blocks_of(AudioReader(name, SAMPLE_RATE))), Path(name))
    return Source(*recording(find_microphone(name), _BLOCK))


class RawSamples:
    """16-bit little-endian bytes, cut anywhere, to floats."""

    def __init__(self) -> None:
        self._odd = b""

    def __call__(self, content: bytes) -> Floats:
        content = self._odd + content
        self._odd = content[len(content) // 2 * 2 :]
        return np.asarray(np.frombuffer(content, "<i2", len(content) // 2) / np.float32(FULL_SCALE))


def _blocks_of(reader: AudioReader) -> Iterator[Floats]:
    """The thread that reads also closes, since another would have to wait for an idle pipe."""
    with reader:
        yield from reader


def _raw(descriptor: int) -> Iterator[Floats]:
    convert, content = RawSamples(), os.read(descriptor, 1 << 16)
    if content.startswith((b"RIFF", b"OggS", b"fLaC", b"ID3", b"\x1aE\xdf\xa3")) or content[4:8] == b"ftyp":
        raise MediaError("standard input: is an audio file, not raw samples; name the file with --source")
    while content:
        yield convert(content)
        content = os.read(descriptor, 1 << 16)


def paced(blocks: Iterator[Floats]) -> Iterator[Floats]:
    due, size = time.monotonic(), round(_BLOCK * SAMPLE_RATE)
    for block in blocks:
        for first in range(0, len(block), size):
            due += len(part := block[first : first + size]) / SAMPLE_RATE
            time.sleep(max(due - time.monotonic(), 0))
            yield part
