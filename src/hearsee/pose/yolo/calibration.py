"""The user's pictures on which the ranges of int8 are measured."""

import hashlib
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TypeVar

from hearsee.errors import MediaError, OptionError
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
            one.check()
            status = one.path.stat()
            if not one.path.is_file():
                raise MediaError(f"{one.path}: is a pipe, and calibration needs a file")
            digest.update(ascii((one.path.resolve(), status.st_size, status.st_mtime_ns)).encode())
        return digest.hexdigest()

    def pictures(self, threads: int) -> Iterator[Picture]:
        """Evenly spread over the inputs, and over each video."""
        for one in self._inputs:
            if one.kind == "photo":
                yield from one.pictures(threads)
                continue
            from hearsee.media.video import VideoReader

            with VideoReader(str(one.given), threads) as reader:
                yield from reader.samples(max(_MOST_PICTURES // len(self._inputs), 1))


def _spread(items: Sequence[_Item], most: int) -> list[_Item]:
    count = min(len(items), most)
    return [items[index * len(items) // count] for index in range(count)]
