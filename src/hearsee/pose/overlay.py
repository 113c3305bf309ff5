"""Writes frames with their skeletons drawn in: a photo or a video."""

import os
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, Self

import numpy as np

from hearsee.engine.cores import usable_threads
from hearsee.engine.profile import stage
from hearsee.errors import MediaError
from hearsee.media.output import check_output
from hearsee.media.photo import PHOTO_SUFFIXES, save_photo
from hearsee.pose.drawing import draw_poses
from hearsee.pose.results import Frame

if TYPE_CHECKING:
    from hearsee.media.video_output import VideoWriter

_MOST_WAITING = 4  # frames; past it the caller waits, so that memory stays flat


def check_overlay(path: Path, *, is_video: bool) -> None:
    if is_video:
        from hearsee.media.video_output import VIDEO_FORMATS

        if path.suffix.lower() not in VIDEO_FORMATS:
            raise MediaError(f"{path}: the drawing of a video must end in {', '.join(VIDEO_FORMATS)}")
    elif PHOTO_SUFFIXES.get(path.suffix.lower(), "HEIF") == "HEIF":
        raise MediaError(f"{path}: the drawing of a photo must end in .jpg, .png, .webp or the like")


class Overlay:
    """The drawing of one photo or one video. Give it frames inside a `with` block; the file appears when that ends.

    A video is drawn and encoded on a thread of its own. The frames must come from `stream(..., images=True)`.
    """

    def __init__(self, path: str | os.PathLike[str], *, threads: int | None = None) -> None:
        self._path, self._threads = Path(path), usable_threads(threads)
        check_output(self._path)
        self._stack, self._worker = ExitStack(), ThreadPoolExecutor(1, "hearsee-draw")
        self._waiting: deque[Future[None]] = deque()
        self._video: VideoWriter | None = None
        self._last: Frame | None = None

    def __enter__(self) -> Self:
        return self

    def write(self, frame: Frame) -> None:
        last = self._last
        if last is None:
            self._begin(frame)
        elif frame.time is None or last.time is None or frame.source != last.source or frame.index <= last.index:
            raise MediaError(f"{self._path}: holds one photo or one video; draw each input to a file of its own")
        self._last = frame
        if self._video:
            self._waiting.append(self._worker.submit(self._encode, self._video, frame))
            while len(self._waiting) > _MOST_WAITING:
                self._waiting.popleft().result()

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._worker.shutdown(cancel_futures=error is not None)
        if error is not None:
            self._stack.__exit__(kind, error, trace)
            return
        with self._stack:
            for job in self._waiting:
                job.result()
            if self._last:
                self._finish(self._last)

    def _begin(self, frame: Frame) -> None:
        picture, source = frame.kept_picture(), Path(frame.source) if frame.source else None
        check_overlay(self._path, is_video=picture.timing is not None)
        check_output(self._path, filter(None, [source]))
        if picture.timing:
            from hearsee.media.video_output import video_file

            sound = source if source and source.is_file() else None
            writing = video_file(
                self._path, picture.size, picture.timing, sound, self._threads, tagged=picture.states_colours
            )
            self._video = self._stack.enter_context(writing)

    def _encode(self, video: "VideoWriter", frame: Frame) -> None:
        with stage("draw"):
            pixels = np.asarray(draw_poses(frame.image, frame.people)) if len(frame.people) else frame.image
        with stage("encode"):
            video.write(pixels, frame.time or 0)

    def _finish(self, last: Frame) -> None:
        if self._video and (timing := last.kept_picture().timing):
            self._video.finish(is_whole=timing.frames == last.index + 1)
        else:
            with stage("draw"):
                save_photo(draw_poses(last.image, last.people), self._path, last.kept_picture().profile)
