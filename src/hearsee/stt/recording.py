"""What the user passes as audio, as one stream of centred 16 kHz blocks."""

import math
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Self

import numpy as np

from hearsee.errors import MediaError
from hearsee.media.arrays import Array, Floats
from hearsee.media.audio import AudioReader
from hearsee.media.container import Source
from hearsee.stt.features import SAMPLE_RATE

_BLOCK = 10 * SAMPLE_RATE
_LOUDEST = 1e10  # larger samples would overflow float32 when squared


class Recording:
    """Read it once, inside a `with` block."""

    def __init__(self, audio: Source | Array, track: int | None = None) -> None:
        self._stack = ExitStack()
        self._samples_read = 0
        self._source: AudioReader | Array
        self.duration: float | None  # seconds, as far as it is known before reading
        if isinstance(audio, np.ndarray):
            self._source, self.name, self.duration, self.channels = audio, "the audio", audio.size / SAMPLE_RATE, 1
        else:
            self._source = reader = self._stack.enter_context(AudioReader(audio, SAMPLE_RATE, track))
            self.name, self.duration, self.channels = reader.name, reader.duration, reader.channels
        name = audio if isinstance(audio, str | os.PathLike) else getattr(audio, "name", None)
        self.path = Path(name).absolute() if isinstance(name, str | os.PathLike) else None

    @classmethod
    def of(cls, audio: "Audio", track: int | None = None) -> "Recording":
        return audio if isinstance(audio, Recording) else cls(audio, track)

    @property
    def seconds_read(self) -> float:
        return round(self._samples_read / SAMPLE_RATE, 3)

    @property
    def damage(self) -> str:
        """What the warning said, once all has been read."""
        return self._source.damage if isinstance(self._source, AudioReader) else ""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def __iter__(self) -> Iterator[Floats]:
        return self.blocks()

    def blocks(
        self, start: float = 0, end: float = math.inf, tap: Callable[[Floats], None] = lambda channels: None
    ) -> Iterator[Floats]:
        """Between two times. `tap` is that of `AudioReader.blocks`, and sees the audio from its very start."""
        first, last = round(start * SAMPLE_RATE), round(min(end, 1e12) * SAMPLE_RATE)
        source, centre = self._source, np.float32(0)
        for whole in source.blocks(end, tap) if isinstance(source, AudioReader) else blocks_of(source):
            block = np.clip(whole[max(first - self._samples_read, 0) : last - self._samples_read], -_LOUDEST, _LOUDEST)
            self._samples_read = min(self._samples_read + len(whole), last)
            # A DC offset leaks into the lowest mel bin and drowns the rest. A sliver's mean says nothing about it.
            if len(block) >= SAMPLE_RATE // 10:
                centre = block.mean()
            if len(block):
                yield block - centre
        if first and self._samples_read <= first:
            raise MediaError(f"{self.name}: ends at {self.seconds_read} s, before the offset of {start:g} s")


Audio = Source | Array | Recording


def blocks_of(samples: Array) -> Iterator[Floats]:
    """A user's array as checked floats."""
    if samples.size and samples.size not in samples.shape:
        raise MediaError(f"samples must be mono, shaped (n,), not {samples.shape}; mix the channels or pass the file")
    if samples.dtype.kind != "f" and samples.dtype != np.int16:
        raise MediaError(f"samples must be floats or int16, not {samples.dtype}")
    samples, scale = samples.reshape(-1), np.float32(1 if samples.dtype.kind == "f" else 1 / 32768)
    for first in range(0, len(samples), _BLOCK):
        block = samples[first : first + _BLOCK].astype(np.float32) * scale
        if not (finite := np.isfinite(block)).all():
            raise MediaError(f"the samples hold NaN or infinity at {(first + finite.argmin()) / SAMPLE_RATE:.2f} s")
        yield block
