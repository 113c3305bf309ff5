"""Any audio or video that FFmpeg reads, as blocks of mono samples on the container's clock."""

import warnings
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Self

import av
import numpy as np
from av.audio.stream import AudioStream
from av.container import InputContainer

from hearsee.errors import HearseeWarning, MediaError, cause
from hearsee.media.arrays import Floats
from hearsee.media.clock import timestamp
from hearsee.media.container import InterruptedReadError, Source, open_container
from hearsee.media.demuxing import Decoder, stated_end
from hearsee.media.mono import MonoConverter

_JITTER = 0.2  # seconds by which timestamps may run ahead of the samples before the gap counts as real
_SEAM_JITTER = 0.01  # the same at the start and after damage, where a gap is expected
_LONGEST_GAP = 3600.0  # seconds; a larger jump is a broken clock and not a pause
_LONGEST_OVERLAP = 1.0  # seconds; a clock that falls further back has restarted, as in joined files
_MOST_CHANNELS = 64  # of FFmpeg's resampler


class AudioReader:
    """The default audio track of a path or binary file object. Iterate over it once, inside a `with` block.

    Silence fills the time before the track starts and wherever packets are missing, so that sample i is always heard
    i / sample_rate seconds into playback. Damage gives a `HearseeWarning` at the end.
    """

    def __init__(self, source: Source, sample_rate: int) -> None:
        self._sample_rate = sample_rate
        self._clock = 0.0  # seconds given out so far
        with ExitStack() as stack:
            self._opened = open_container(source, stack)
            self.name, container = self._opened.name, self._opened.container
            self._track = default_track(container, self.name)
            self._origin = (container.start_time or 0) / av.time_base
            self._close = stack.pop_all().close
        self._decoder = Decoder(self._opened, self._track, lambda: self._clock)
        self._track_end = stated_end(container, self._track, self._origin)
        self.duration = self._track_end or (container.duration or 0) / av.time_base or None  # may be an estimate

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._close()

    def __iter__(self) -> Iterator[Floats]:
        try:
            yield from self._blocks()
        except InterruptedReadError:
            raise KeyboardInterrupt from None
        except (OSError, av.FFmpegError) as error:
            raise MediaError(f"{self.name}: cannot be read at {timestamp(self._clock)}: {cause(error)}") from error
        self._report_damage()

    def _blocks(self) -> Iterator[Floats]:
        converter = MonoConverter(self._sample_rate)
        origin, known_damage = self._origin, -1
        for frame in self._decoder:
            assert isinstance(frame, av.AudioFrame)
            gap = 0.0 if frame.time is None else frame.time - origin - self._clock
            is_seam = known_damage != len(self._decoder.damaged_at)  # the first frame, or the first after damage
            if not -_LONGEST_OVERLAP < gap < _LONGEST_GAP:
                origin += gap
            elif gap > (_SEAM_JITTER if is_seam else _JITTER):
                if not is_seam:  # the demuxer has skipped something without a word
                    self._decoder.note_damage()
                yield from converter.flush()
                yield from self._silence(gap)
            known_damage = len(self._decoder.damaged_at)
            self._clock += frame.samples / frame.sample_rate
            yield from converter.add(frame)
        yield from converter.flush()

    def _silence(self, seconds: float) -> Iterator[Floats]:
        self._clock += seconds
        samples, block = round(seconds * self._sample_rate), 10 * self._sample_rate
        for first in range(0, samples, block):
            yield np.zeros(min(block, samples - first), np.float32)

    def _report_damage(self) -> None:
        if self._decoder.damaged_at and not self._clock:
            raise MediaError(f"{self.name}: none of its {self._track.codec_context.name} audio can be decoded")
        if problems := self._decoder.problems("audio", self._track_end):
            warnings.warn(f"{self.name}: {problems}", HearseeWarning, stacklevel=2)


def default_track(container: InputContainer, name: str) -> AudioStream:
    tracks = container.streams.audio
    if not tracks:
        raise MediaError(f"{name}: has no audio track")
    track = next((one for one in tracks if one.disposition & av.stream.Disposition.default), tracks[0])
    if track.codec_context is None:
        raise MediaError(f"{name}: FFmpeg has no decoder for its audio")
    if track.codec_context.channels > _MOST_CHANNELS:
        raise MediaError(f"{name}: has {track.codec_context.channels} channels, and the limit is {_MOST_CHANNELS}")
    for other in container.streams:
        if other is not track:
            other.discard = av.stream.Discard.all  # the demuxer then skips the video without reading it
    return track
