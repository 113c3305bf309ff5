"""The frames of any video that FFmpeg reads, as they are shown and on the container's clock."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack
from fractions import Fraction
from typing import Self

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import Interpolation, VideoReformatter
from av.video.stream import VideoStream

from hearsee.errors import HearseeWarning, MediaError, cause
from hearsee.media.arrays import Pixels
from hearsee.media.container import InterruptedReadError, open_container
from hearsee.media.demuxing import Decoder, stated_end
from hearsee.media.picture import Picture, Timing, check_size

_USUAL_RATE = 25  # frames a second, for a stream that says nothing of its timing
_LONGEST_OVERLAP = 1.0  # seconds; a clock that falls further back has restarted, as in joined files
_UNSPECIFIED = 2  # of a colour matrix
_KEY_FRAME_GAP = 10  # seconds; few encoders leave more
_SCALING = Interpolation.AREA | Interpolation.FULL_CHR_H_INT  # the nearest to how photos are scaled
_SPARSE = 3  # times smaller, from which photos' pixels are picked rather than averaged

_own = threading.local()  # converters: making one takes longer than using it, and threads cannot share one


class VideoPicture(Picture):
    """It stays in the decoder's format, so that only the pixels that are asked for are converted."""

    def __init__(self, frame: av.VideoFrame, stretch: float, timing: Timing, source: str, index: int, time: float):
        """`stretch` is the width of a pixel over its height."""
        self.source, self.index, self.time, self.timing, self._frame = source, index, time, timing, frame
        self._stored = max(round(frame.width * stretch), 1), frame.height
        self.states_colours = frame.colorspace != _UNSPECIFIED
        check_size(source, *self._stored)
        matrix = frame.side_data.get("DISPLAYMATRIX")
        # A stored (x, y) is shown at (ax + cy, bx + dy).
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist() if matrix else (1, 0, 0, 0, 1)
        self._is_sideways = abs(b) > abs(a)
        self._steps = [-1 if one < 0 else 1 for one in ((b, c) if self._is_sideways else (d, a))]  # down and across

    @property
    def size(self) -> tuple[int, int]:
        return self._stored[::-1] if self._is_sideways else self._stored

    def pixels(self) -> Pixels:
        return self._turned(self._converted("rgb24", *self._stored).to_ndarray().astype(np.uint8, copy=False))

    def scale_into(self, planes: Pixels) -> None:
        height, width = planes.shape[:0:-1] if self._is_sideways else planes.shape[1:]
        for channel, plane in zip((1, 2, 0), self._converted("gbrp", width, height).planes, strict=True):
            rows = np.frombuffer(plane, np.uint8).reshape(height, plane.line_size)  # type: ignore[call-overload]
            planes[channel] = self._turned(rows[:, :width])

    def _converted(self, format: str, width: int, height: int) -> av.VideoFrame:
        converter: VideoReformatter = vars(_own).setdefault(format, VideoReformatter())
        scaling = (
            Interpolation.POINT if min(self._frame.width / width, self._frame.height / height) >= _SPARSE else _SCALING
        )
        try:
            return converter.reformat(self._frame, width, height, format, interpolation=scaling, threads=1)
        except av.FFmpegError as error:
            raise MediaError(f"{self.source}: its colours cannot be converted to RGB: {cause(error)}") from error

    def _turned(self, pixels: Pixels) -> Pixels:
        return (pixels.swapaxes(0, 1) if self._is_sideways else pixels)[:: self._steps[0], :: self._steps[1]]


class VideoReader:
    """The main picture track of a file. Iterate over it once, inside a `with` block.

    Damage gives a `HearseeWarning` at the end.
    """

    def __init__(self, path: str, threads: int) -> None:
        self._name, self._clock, self._count = path, 0.0, 0  # the clock is where the last frame ended
        with ExitStack() as stack:
            self._opened = open_container(path, stack, "a photo or a video")
            container = self._opened.container
            self._track = main_track(container, path, threads)
            self._close = stack.pop_all().close
        self._origin = (container.start_time or 0) / av.time_base
        self._end = stated_end(container, self._track, self._origin)
        self.timing = Timing(frame_rate(self._track), self._end or (container.duration or 0) / av.time_base or None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._close()

    def __iter__(self) -> Iterator[VideoPicture]:
        decoder = Decoder(self._opened, self._track, lambda: self._clock)
        try:
            yield from self._pictures(decoder)
        except InterruptedReadError:
            raise KeyboardInterrupt from None
        except (OSError, av.FFmpegError) as error:
            raise MediaError(f"{self._name}: cannot be read at frame {self._count}: {cause(error)}") from error
        self.timing.frames = self._count
        if not self._count:
            raise MediaError(f"{self._name}: none of its {self._track.codec_context.name} frames can be decoded")
        if problems := decoder.problems("video", self._end and self._end - 1 / self.timing.rate):
            warnings.warn(f"{self._name}: {problems}", HearseeWarning, stacklevel=2)

    def samples(self, count: int) -> Iterator[VideoPicture]:
        """About that many frames, evenly spread. In place of iterating."""
        duration, taken = self.timing.duration or count, 0
        if duration / count > _KEY_FRAME_GAP:
            self._track.codec_context.skip_frame = "NONKEY"
        for picture in self:
            if (picture.time or 0) >= taken * duration / count:
                yield picture
                if (taken := taken + 1) == count:
                    return

    def _pictures(self, decoder: Decoder) -> Iterator[VideoPicture]:
        origins, last, stretch = self.timing.origins, -1.0, float(self._track.sample_aspect_ratio or 1)
        is_avi = self._opened.container.format.name == "avi"  # it has times only in the order of decoding
        origins.append(self._origin)
        delay = 0.0
        for frame in decoder:
            assert isinstance(frame, av.VideoFrame)
            if frame.is_corrupt:
                decoder.note_damage()
            ticks = frame.dts if is_avi else frame.pts
            stamp = None if ticks is None or not frame.time_base else float(ticks * frame.time_base)
            delay = (stamp or 0) if is_avi and not self._count else delay
            time = self._clock if stamp is None else max(stamp - delay - origins[-1], 0.0)
            if stamp is not None and last - time > _LONGEST_OVERLAP:
                origins.append(stamp - delay - self._clock)
            time = time if time > last else self._clock
            length = frame.duration * frame.time_base if frame.duration and frame.time_base else 1 / self.timing.rate
            last, self._clock, self._count = time, time + float(length), self._count + 1
            yield VideoPicture(frame, stretch, self.timing, self._name, self._count - 1, time)


def main_track(container: InputContainer, name: str, threads: int) -> VideoStream:
    """It is made ready to decode, and the other tracks are skipped. An album's cover is no video."""
    tracks = [one for one in container.streams.video if not one.disposition & av.stream.Disposition.attached_pic]
    if not tracks:
        raise MediaError(f"{name}: has no video track")
    track = next((one for one in tracks if one.disposition & av.stream.Disposition.default), tracks[0])
    if track.codec_context is None:
        raise MediaError(f"{name}: FFmpeg has no decoder for its video")
    check_size(name, track.codec_context.width or 1, track.codec_context.height or 1)
    track.codec_context.thread_type, track.codec_context.thread_count = "AUTO", threads
    for other in container.streams:
        if other is not track:
            other.discard = av.stream.Discard.all
    return track


def frame_rate(track: VideoStream) -> Fraction:
    rate = track.average_rate or track.guessed_rate or _USUAL_RATE
    return Fraction(rate.numerator, rate.denominator)
