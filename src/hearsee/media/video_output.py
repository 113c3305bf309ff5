"""Writes H.264 video that any player shows, with each frame at its own time and the sound of the original."""

import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.container import OutputContainer
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

from hearsee.errors import HearseeWarning, MediaError, cause
from hearsee.media.arrays import Pixels
from hearsee.media.audio import default_track
from hearsee.media.container import open_container
from hearsee.media.demuxing import Decoder
from hearsee.media.output import atomic_file

VIDEO_FORMATS = {".mp4": "mp4", ".m4v": "mp4", ".mov": "mov", ".mkv": "matroska"}

_TICK = Fraction(1, 90_000)  # seconds
_ENCODING = {"preset": "veryfast", "crf": "25"}  # the faster presets make files of twice the size
_BT709 = 1  # as FFmpeg numbers its matrix, primaries and transfer
_COPIED = ("aac", "mp3", "mp3float")  # every player has these in MP4; other sound becomes AAC
_SOUND_RATE = 48_000


class VideoWriter:
    def __init__(self, container: OutputContainer, size: tuple[int, int], rate: Fraction, threads: int) -> None:
        self._container, self._converter, self._last = container, VideoReformatter(), -1
        self._track = track = container.add_stream("libx264", rate.limit_denominator(1001), options=_ENCODING)
        track.width, track.height = (side + side % 2 for side in size)  # colour is stored for pairs of pixels
        track.pix_fmt, track.time_base = "yuv420p", _TICK
        codec = track.codec_context
        codec.time_base, codec.thread_type, codec.thread_count = _TICK, "FRAME", threads
        codec.colorspace = codec.color_primaries = codec.color_trc = _BT709
        self._length = round(1 / rate / _TICK)
        self.sound: Iterator[av.Packet] = iter(())  # type: ignore[type-arg]
        self._sound_time = -1.0

    def write(self, pixels: Pixels, time: float) -> None:
        """(height, width, 3) RGB. A frame of another size than the first is stretched."""
        if any(odd := [side % 2 for side in pixels.shape[:2]]):
            pixels = np.pad(pixels, [(0, odd[0]), (0, odd[1]), (0, 0)], "edge")
        frame = self._converter.reformat(
            av.VideoFrame.from_numpy_buffer(np.ascontiguousarray(pixels), "rgb24"),
            self._track.width,
            self._track.height,
            "yuv420p",
            dst_colorspace=Colorspace.ITU709,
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
    path: Path, size: tuple[int, int], rate: Fraction, sound_from: Path | None, threads: int
) -> Iterator[VideoWriter]:
    """The file appears when the block ends without an error. Call `finish` before that."""
    format = VIDEO_FORMATS[path.suffix.lower()]
    if path.exists() and not path.is_file():
        raise MediaError(f"{path}: a video needs a file, not a pipe or a device")
    try:
        with ExitStack() as stack:
            draft = stack.enter_context(atomic_file(path)).name
            options = {} if format == "matroska" else {"movflags": "+faststart"}  # it then plays while it downloads
            container = stack.enter_context(av.open(f"file:{draft}", "w", format, container_options=options))
            writer = VideoWriter(container, size, rate, threads)
            if sound_from:
                writer.sound = _sound(sound_from, container, stack)
            yield writer
    except av.FFmpegError as error:
        raise MediaError(f"{path}: cannot be written: {cause(error)}") from error


def _sound(path: Path, output: OutputContainer, stack: ExitStack) -> Iterator[av.Packet]:  # type: ignore[type-arg]
    """Adds a track for the file's sound, if it has any, and gives its packets on the video's clock."""
    opened = open_container(path, stack)
    if not opened.container.streams.audio:
        return iter(())
    try:
        track, origin = default_track(opened.container, opened.name), (opened.container.start_time or 0) / av.time_base
    except MediaError as error:
        warnings.warn(f"{error}, so the video has no sound", HearseeWarning, stacklevel=2)
        return iter(())
    is_copied = track.codec_context.name in _COPIED and opened.container.format.name.startswith(("mov", "matroska"))
    layout = "mono" if track.codec_context.channels == 1 else "stereo"
    own = output.add_stream_from_template(track) if is_copied else output.add_stream("aac", _SOUND_RATE, layout=layout)

    def copied() -> Iterator[av.Packet]:  # type: ignore[type-arg]
        last = None
        for packet in opened.container.demux(track):
            if packet.dts is not None and packet.pts is not None and (last is None or packet.dts > last):
                last, shift = packet.dts, round(origin / packet.time_base)
                packet.dts, packet.pts, packet.stream = packet.dts - shift, packet.pts - shift, own
                yield packet

    def encoded() -> Iterator[av.Packet]:  # type: ignore[type-arg]
        resampler, form, clock = av.AudioResampler(), None, 0  # the clock counts samples
        for frame in Decoder(opened, track, lambda: 0):
            assert isinstance(frame, av.AudioFrame)
            if form != (form := (frame.format.name, frame.layout.name, frame.sample_rate)):
                resampler = av.AudioResampler("fltp", layout, _SOUND_RATE)
            start = round(((frame.time or 0) - origin) * _SOUND_RATE)
            clock, frame.pts = start if start - clock > _SOUND_RATE / 10 else clock, None  # a gap, not jitter
            for part in resampler.resample(frame):
                part.pts, part.time_base, clock = clock, Fraction(1, _SOUND_RATE), clock + part.samples
                yield from own.encode(part)
        yield from own.encode(None)

    return copied() if is_copied else encoded()
