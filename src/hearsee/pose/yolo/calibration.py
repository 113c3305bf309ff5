"""The user's pictures on which the ranges of int8 are measured."""

import hashlib
import stat
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import TypeVar

from hearsee.errors import HearseeWarning, MediaError, OptionError
from hearsee.media.arrays import Pixels
from hearsee.media.inputs import Input
from hearsee.media.picture import Picture

_MOST_PICTURES = 32  # more change the ranges little, and each takes a second of a large model
_Item = TypeVar("_Item")


class Calibration:
    def __init__(self, inputs: Sequence[Input]) -> None:
        if not inputs or any(one.kind == "camera" for one in inputs):
            raise OptionError("calibration needs photos or a video; of a camera, record one first")
        self._inputs = _spread(inputs, _MOST_PICTURES)

    @cached_property
    def stamp(self) -> str:
        """It changes when the pictures do. A file is not read for it, since a video may have gigabytes."""
        digest = hashlib.sha256()
        for one in self._inputs:
            if not one.path:
                digest.update(one.first_picture().pixels().tobytes())
                continue
            if len(self._inputs) == 1:
                one.check()
            with suppress(OSError):
                status = one.path.stat()
                if stat.S_ISFIFO(status.st_mode):
                    raise MediaError(f"{one.path}: is a pipe, and calibration needs a file")
                digest.update(ascii((one.path.resolve(), status.st_size, status.st_mtime_ns)).encode())
        return digest.hexdigest()

    def canvases(self, fit: Callable[[Picture], Pixels], threads: int) -> Iterator[Pixels]:
        """Evenly spread over the inputs, and over each video. An input that cannot be read is left out."""
        errors = []
        for one in self._inputs:
            try:
                yield from map(fit, self._pictures(one, threads))
            except MediaError as error:
                errors.append(error)
        if len(errors) == len(self._inputs):
            raise errors[0]
        for one_error in errors:
            warnings.warn(f"{one_error}; calibrating without it", HearseeWarning, stacklevel=2)

    def _pictures(self, one: Input, threads: int) -> Iterator[Picture]:
        if one.kind == "photo":
            yield one.first_picture()
            return
        from hearsee.media.video import VideoReader

        with VideoReader(str(one.given), threads) as reader:
            yield from reader.samples(max(_MOST_PICTURES // len(self._inputs), 1))


def _spread(items: Sequence[_Item], most: int) -> list[_Item]:
    count = min(len(items), most)
    return [items[index * len(items) // count] for index in range(count)]
