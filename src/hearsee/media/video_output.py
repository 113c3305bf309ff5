"""Writes H.264 video that any player shows, with each frame at its own time and the sound of the original."""

import itertools
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any, TypeAlias

import av
import numpy as np
from av.container import OutputContainer
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

from hearsee.errors import HearseeWarning, MediaError, cause
from hearsee.media.arrays import Pixels
from hearsee.media.audio import chosen_track
from hearsee.media.audio_output import AAC_OPTIONS
from hearsee.media.container import open_container
from hearsee.media.demuxing import Decoder
from hearsee.media.output import atomic_file
from hearsee.media.picture import Timing

VIDEO_FORMATS = {".mp4": "mp4", ".m4v": "mp4", ".mov": "mov"}

_TICK = Fraction(1, 90_000)  # seconds
# Without the look-ahead, this preset makes files half as large again. With it, veryfast gains nothing.
_ENCODING = {"preset": "superfast", "crf": "25", "x264-params": "mbtree=1:rc-lookahead=10"}
_BT709 = 1  # as FFmpeg numbers its matrix, primaries and transfer
_SOUND_RATE = 48_000
_JITTER, _LONGEST_GAP = _SOUND_RATE // 50, 3600 * _SOUND_RATE  # samples

Packets: TypeAlias = "Iterator[av.Packet[Any] | None]"  # None says to ask again later


class VideoWriter:
    def __init__(
        self, container: OutputContainer, size: tuple[int, int], rate: Fraction, tagged: bool, threads: int
    ) -> None:
        self._matrix = Colorspace.ITU709 if tagged else Colorspace.ITU601
        self._container, self._converter, self._last = container, VideoReformatter(), -1
        self._track = track = container.add_stream("libx264", rate.limit_denominator(1001), options=_ENCODING)
        codec, self._size = track.codec_context, [side + side % 2 for side in size]  # colour is for pairs of pixels
        (codec.width, codec.height), codec.pix_fmt, track.time_base = self._size, "yuv420p", _TICK
        codec.time_base, codec.thread_type, codec.thread_count = _TICK, "FRAME", threads
        if tagged:
            codec.colorspace = codec.color_primaries = codec.color_trc = _BT709
        self._length = round(1 / rate / _TICK)
        self.sound: Packets = iter(())
        self._sound_time = -1.0

    def write(self, pixels: Pixels, time: float) -> None:
        """(height, width, 3) RGB. A frame of another size than the first is stretched."""
        if any(odd := [side % 2 for side in pixels.shape[:2]]):
            pixels = np.pad(pixels, [(0, odd[0]), (0, odd[1]), (0, 0)], "edge")
        frame = self._converter.reformat(
            av.VideoFrame.from_numpy_buffer(np.ascontiguousarray(pixels), "rgb24"),
            self._size[0],
            self._size[1],
            "yuv420p",
            dst_colorspace=self._matrix,
            dst_color_range=ColorRange.MPEG,
            threads=1,
        )
        self._last = max(round(time / _TICK), self._last + 1)
        frame.pts, frame.time_base = self._last, _TICK
        self._encode(frame)
        self._add_sound(time)

    def finish(self, *, is_whole: bool) -> None:
        """If the video was not written whole, the sound ends with it."""
        self._encode(None)
        self._add_sound(float("inf") if is_whole else float((self._last + self._length) * _TICK))

    def _encode(self, frame: av.VideoFrame | None) -> None:
        for packet in self._track.encode(frame):
            packet.duration = self._length  # it counts only for the last frame
            self._container.mux(packet)

    def _add_sound(self, until: float) -> None:
        while self._sound_time < until and (packet := next(self.sound, None)) is not None:
            self._sound_time = float((packet.pts or 0) * (packet.time_base or 0))
            self._container.mux(packet)


@contextmanager
def video_file(
    path: Path, size: tuple[int, int], timing: Timing, sound_from: Path | None, threads: int, *, tagged: bool = True
) -> Iterator[VideoWriter]:
    """The file appears when the block ends without an error. Call `finish` before that.

    Unless `tagged`, the colours are stored as FFmpeg reads those of an untagged file, so players treat both alike.
    """
    format = VIDEO_FORMATS[path.suffix.lower()]
    if path.exists() and not path.is_file():
        raise MediaError(f"{path}: a video needs a file, not a pipe or a device")
    try:
        with ExitStack() as stack:
            draft = stack.enter_context(atomic_file(path)).name
            options = {"movflags": "+faststart"}  # it then plays while it downloads
            container = stack.enter_context(av.open(f"file:{draft}", "w", format, container_options=options))
            writer = VideoWriter(container, size, timing.rate, tagged, threads)
            if sound_from:
                writer.sound = _sound(sound_from, timing, container, stack)
            yield writer
    except av.FFmpegError as error:
        raise MediaError(f"{path}: cannot be written: {cause(error)}") from error


def _sound(path: Path, timing: Timing, output: OutputContainer, stack: ExitStack) -> Packets:
    """Adds a track for the file's sound, if it has any, and gives its packets on the video's clock."""
    opened, origins = open_container(path, stack), timing.origins
    if not opened.container.streams.audio:
        return iter(())
    try:
        track = chosen_track(opened.container, opened.name)
    except MediaError as error:
        warnings.warn(f"{error}, so the video has no sound", HearseeWarning, stacklevel=2)
        return iter(())
    is_copied = track.codec_context.name == "aac" and opened.container.format.name.startswith(("mov", "matroska"))
    layout = "mono" if track.codec_context.channels == 1 else "stereo"
    if is_copied:
        own = output.add_stream_from_template(track)
    else:
        own = output.add_stream("aac", _SOUND_RATE, AAC_OPTIONS, layout=layout)

    def copied() -> Packets:
        last = None
        for packet in opened.container.demux(track):
            if packet.dts is not None and packet.pts is not None and (last is None or packet.dts > last):
                last, shift = packet.dts, round(origins[0] / packet.time_base)
                packet.dts, packet.pts, packet.stream = packet.dts - shift, packet.pts - shift, own
                yield packet

    def encoded() -> Packets:
        resampler, form, clock = av.AudioResampler(), None, 0  # the clock counts samples
        part_number, last = 0, 0.0
        for frame in Decoder(opened, track, lambda: 0):
            assert isinstance(frame, av.AudioFrame)
            if form != (form := (frame.format.name, frame.layout.name, frame.sample_rate)):
                resampler = av.AudioResampler("fltp", layout, _SOUND_RATE)
            part_number += (frame.time or 0) < last - 1
            last = frame.time or 0
            while part_number >= len(origins) and not timing.frames:  # joined files: the pictures tell when it goes on
                yield None
            start = round((last - origins[min(part_number, len(origins) - 1)]) * _SOUND_RATE)
            gap, frame.pts = min(start - clock, _LONGEST_GAP), None
            # Players skip a gap that is only in the times, so it is filled.
            for part in itertools.chain(_silence(gap * (gap > _JITTER), layout), resampler.resample(frame)):
                part.pts, part.time_base, clock = clock, Fraction(1, _SOUND_RATE), clock + part.samples
                yield from own.encode(part)
        yield from own.encode(None)

    return copied() if is_copied else encoded()


def _silence(samples: int, layout: str) -> Iterator[av.AudioFrame]:
    for start in range(0, samples, _SOUND_RATE):
        zeros = np.zeros((1 + (layout == "stereo"), min(samples - start, _SOUND_RATE)), np.float32)
        frame = av.AudioFrame.from_ndarray(zeros, "fltp", layout)
        frame.sample_rate = _SOUND_RATE
        yield frame
