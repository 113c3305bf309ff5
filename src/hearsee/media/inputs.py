"""From what a user names (files, folders, globs, cameras, pixels) to pictures, one after another."""

import os
import re
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import Any, Literal, TypeAlias

from PIL import Image

from hearsee.errors import MediaError, cause
from hearsee.media.listing import VIDEO_SUFFIXES, files_in
from hearsee.media.photo import PHOTO_SUFFIXES, Photo, PhotoSource, photo_format
from hearsee.media.picture import Picture

Sources: TypeAlias = PhotoSource | int | Iterable[PhotoSource | int]
Reporter: TypeAlias = Callable[[MediaError], None]

_CAMERA = re.compile(r"camera(:[0-9]{1,3})?|/dev/(video[0-9]+|v4l/.+)")


@dataclass(frozen=True)
class Input:
    kind: Literal["photo", "video", "camera"]
    given: PhotoSource  # for all but photos, a name

    @property
    def path(self) -> Path | None:
        return Path(self.given) if isinstance(self.given, str) and self.kind != "camera" else None

    def pictures(self, threads: int) -> Generator[Picture]:
        if self.kind == "photo":
            yield Photo(self.given)
            return
        from hearsee.media.camera import Camera  # FFmpeg takes as long to import as ten photos take
        from hearsee.media.video import VideoReader

        with Camera(str(self.given)) if self.kind == "camera" else VideoReader(str(self.given), threads) as reader:
            yield from reader

    def first_picture(self) -> Picture:
        with closing(self.pictures(1)) as pictures:
            return next(pictures)

    def check(self) -> None:
        """Refuse a file that is not there, without reading it."""
        try:
            if self.path:
                self.path.stat()
        except (OSError, ValueError) as error:
            hint = "; URLs are not fetched, so download it first" if "://" in str(self.given) else ""
            raise MediaError(f"{self.given}: {cause(error)}{hint}") from error


def inputs_in(sources: Sources | Iterable[Input], on_error: Reporter | None = None) -> Iterator[Input]:
    given: Any = sources
    is_one = isinstance(given, str | bytes | Image.Image) or hasattr(given, "read") or getattr(given, "ndim", 4) < 4
    for one in [given] if is_one or not isinstance(given, Iterable) else given:
        if isinstance(one, Input):
            yield one
        elif isinstance(one, int | Integral):
            yield Input("camera", f"camera:{one}")
        elif isinstance(one, str) and _CAMERA.fullmatch(one) and (one.startswith("/") or not os.path.lexists(one)):
            yield Input("camera", one)
        elif isinstance(one, str | os.PathLike):
            try:
                names = files_in(os.fspath(one), {*PHOTO_SUFFIXES, *VIDEO_SUFFIXES}, "photos or videos")
                yield from (Input(_kind(name), name) for name in names)
            except MediaError as error:
                if not on_error:
                    raise
                on_error(error)
        else:
            yield Input("photo", one)


def _kind(name: str) -> Literal["photo", "video"]:
    """By content where the name leaves a doubt. Whatever cannot be read is left for the reader to report."""
    suffix = Path(name).suffix.lower()
    if suffix in VIDEO_SUFFIXES or (suffix in PHOTO_SUFFIXES and suffix != ".gif"):
        return "video" if suffix in VIDEO_SUFFIXES else "photo"
    try:
        if not Path(name).is_file():  # a pipe can be read only once
            return "video"
        with Path(name).open("rb") as file:
            if (kind := photo_format(file.read(16))) == "GIF":
                return "video" if getattr(Image.open(file, formats=[kind]), "is_animated", False) else "photo"
        return "photo" if kind else "video"
    except (OSError, ValueError, IndexError, Image.DecompressionBombError):
        return "photo"
