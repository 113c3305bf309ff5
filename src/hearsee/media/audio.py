"""Any audio or video that FFmpeg reads, as blocks of mono samples on the container's clock."""

import math
import warnings
from collections.abc import Callable, Iterator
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
    """An audio track of a path or binary file object. Iterate over it once, inside a `with` block.

    Silence fills the time before the track starts and wherever packets are missing, so that sample i is always heard
    i / sample_rate seconds into playback. Damage gives a `HearseeWarning` at the end.
    """

    def __init__(self, source: Source, sample_rate: int, track: int | None = None) -> None:
        self._sample_rate = sample_rate
        self._clock = 0.0  # seconds given out so far
        self.damage = ""  # what the warning has said
        with ExitStack() as stack:
            self._opened = open_container(source, stack)
            self.name, container = self._opened.name, self._opened.container
            self._track = chosen_track(container, self.name, track)
            self._origin = (container.start_time or 0) / av.time_base
            self._close = stack.pop_all().close
        self._track_end = stated_end(container, self._track, self._origin)
        self.duration = self._track_end or (container.duration or 0) / av.time_base or None  # may be an estimate
        self.channels = self._track.codec_context.channels

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._close()

    def __iter__(self) -> Iterator[Floats]:
        return self.blocks()

    def blocks(self, end: float = math.inf, tap: Callable[[Floats], None] = lambda channels: None) -> Iterator[Floats]:
        """Up to a little past `end` seconds. `tap` sees each block as (channels, samples), before it is mixed."""
        decoder = Decoder(self._opened, self._track, lambda: self._clock)  # on self, a cycle would keep its memory
        try:
            yield from self._blocks(decoder, end, tap)
        except InterruptedReadError:
            raise KeyboardInterrupt from None
        except (OSError, av.FFmpegError) as error:
            raise MediaError(f"{self.name}: cannot be read at {timestamp(self._clock)}: {cause(error)}") from error
        self._report_damage(decoder, is_whole=self._clock < end)

    def _blocks(self, decoder: Decoder, end: float, tap: Callable[[Floats], None]) -> Iterator[Floats]:
        converter = MonoConverter(self._sample_rate, tap)
        origin, known_damage = self._origin, -1
        for frame in decoder:
            assert isinstance(frame, av.AudioFrame)
            gap = 0.0 if frame.time is None else frame.time - origin - self._clock
            is_seam = known_damage != len(decoder.damaged_at)  # the first frame, or the first after damage
            if not -_LONGEST_OVERLAP < gap < _LONGEST_GAP:
                origin += gap
            elif gap > (_SEAM_JITTER if is_seam else _JITTER):
                if not is_seam:  # the demuxer has skipped something without a word
                    decoder.note_damage()
                yield from converter.flush()
                for block in self._silence(gap):
                    tap(block[None])
                    yield block
            known_damage = len(decoder.damaged_at)
            self._clock += frame.samples / frame.sample_rate
            yield from converter.add(frame)
            if self._clock >= end:
                break
        yield from converter.flush()

    def _silence(self, seconds: float) -> Iterator[Floats]:
        self._clock += seconds
        samples, block = round(seconds * self._sample_rate), 10 * self._sample_rate
        for first in range(0, samples, block):
            yield np.zeros(min(block, samples - first), np.float32)

    def _report_damage(self, decoder: Decoder, *, is_whole: bool) -> None:
        if decoder.damaged_at and not self._clock:
            raise MediaError(f"{self.name}: none of its {self._track.codec_context.name} audio can be decoded")
        self.damage = decoder.problems("audio", self._track_end, is_whole=is_whole)
        if self.damage:
            warnings.warn(f"{self.name}: {self.damage}", HearseeWarning, stacklevel=2)


def list_tracks(source: Source) -> list[list[str]]:
    """For each audio track: its number, with a star if it is the default, and its language, title, codec and layout."""
    with ExitStack() as stack:
        opened = open_container(source, stack)
        default = _default_track(opened.container, opened.name)
        return [
            [f"{number}{' *' * (one is default)}", one.language or "", one.metadata.get("title", "")]
            + ([codec.codec.canonical_name, codec.layout.name] if (codec := one.codec_context) else ["unknown", ""])
            for number, one in enumerate(opened.container.streams.audio)
        ]


def _default_track(container: InputContainer, name: str) -> AudioStream:
    if not (tracks := container.streams.audio):
        raise MediaError(f"{name}: has no audio track")
    return next((one for one in tracks if one.disposition & av.stream.Disposition.default), tracks[0])


def chosen_track(container: InputContainer, name: str, number: int | None = None) -> AudioStream:
    track, tracks = _default_track(container, name), container.streams.audio
    if number is not None:
        if number >= len(tracks):
            raise MediaError(f"{name}: has no audio track {number}; it has {len(tracks)}, numbered from 0")
        track = tracks[number]
    if track.codec_context is None:
        raise MediaError(f"{name}: FFmpeg has no decoder for its audio")
    if track.codec_context.channels > _MOST_CHANNELS:
        raise MediaError(f"{name}: has {track.codec_context.channels} channels, and the limit is {_MOST_CHANNELS}")
    for other in container.streams:
        if other is not track:
            other.discard = av.stream.Discard.all  # the demuxer then skips the video without reading it
    return track
