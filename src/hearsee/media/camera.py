"""A camera's newest frame. Those that arrive while the last is being worked on are skipped."""

import re
import sys
import threading
import time
from collections.abc import Iterator
from typing import Self

import av
from av.container import InputContainer

from hearsee.errors import MediaError, cause
from hearsee.media.picture import Timing
from hearsee.media.video import VideoPicture, frame_rate, main_track

_PATIENCE = 10.0  # seconds without a frame


def open_camera(name: str) -> InputContainer:
    """`name` is `camera`, `camera:N` or, on Linux, a path such as /dev/video2."""
    number = int(re.sub(r"\D", "", name) or 0) if name.startswith("camera") else 0
    try:
        if sys.platform == "darwin":
            return av.open(f"{number}:none", format="avfoundation", options={"framerate": "30"})
        if sys.platform == "win32":
            names = [one.name for one in av.enumerate_input_devices("dshow") if "video" in one.media_types]
            return av.open(f"video={names[number]}", format="dshow")
        return av.open(f"/dev/video{number}" if name.startswith("camera") else name, format="v4l2")
    except (FileNotFoundError, IndexError) as error:
        raise MediaError(f"{name}: there is no such camera") from error
    except (OSError, ValueError, av.FFmpegError) as error:
        raise MediaError(f"{name}: cannot be opened: {cause(error)}; is it in use, or is access denied?") from error


class Camera:
    """Iterate over it once, inside a `with` block. Times count from its first frame."""

    def __init__(self, name: str) -> None:
        self._name, self._container = name, open_camera(name)
        self._news, self._is_wanted = threading.Condition(), True
        self._newest: VideoPicture | None = None
        self._end: Exception | None = None
        self._reader = threading.Thread(target=self._read, name="hearsee-camera", daemon=True)
        self._reader.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._is_wanted = False
        self._reader.join(1)  # it closes the device, unless a read hangs

    def __iter__(self) -> Iterator[VideoPicture]:
        while True:
            with self._news:
                if not self._news.wait_for(lambda: self._newest or self._end, _PATIENCE):
                    raise MediaError(f"{self._name}: has sent no frame for {_PATIENCE:.0f} s")
                picture, self._newest = self._newest, None
            if picture:
                yield picture
            elif isinstance(self._end, EOFError):
                return
            else:
                raise MediaError(f"{self._name}: has stopped: {cause(self._end or EOFError())}") from self._end

    def _read(self) -> None:
        end: Exception = EOFError()
        try:
            with self._container as container:
                for picture in self._pictures(container):
                    with self._news:
                        self._newest = picture
                        self._news.notify()
        except Exception as error:  # whatever it is, the reader of the frames must hear of it
            end = error
        with self._news:
            self._end = end
            self._news.notify()

    def _pictures(self, container: InputContainer) -> Iterator[VideoPicture]:
        track = main_track(container, self._name, 1)  # each further thread would hold a frame back
        timing, index, first = Timing(frame_rate(track), None), 0, None
        while self._is_wanted:
            try:
                for frame in container.decode(track):
                    now = time.monotonic() if frame.time is None else frame.time
                    first = now if first is None else first
                    yield VideoPicture(frame, 1, timing, self._name, index, now - first)
                    index += 1
                    if not self._is_wanted:
                        break
                return
            except (BlockingIOError, av.InvalidDataError):  # no frame yet, or a torn one
                time.sleep(0.002)
