"""Writes results as they come."""

import os
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from types import TracebackType
from typing import Self

from hearsee.errors import MediaError, cause
from hearsee.media.output import atomic_file, check_output
from hearsee.pose.formats import FORMATS, format_for
from hearsee.pose.results import Frame


class PoseWriter:
    """Give it frames inside a `with` block. A file appears when that ends, and not after an error.

    `target` is a path, or a function that takes text. `format` is json, csv or coco, or follows from the path.
    """

    def __init__(self, target: str | os.PathLike[str] | Callable[[str], object], format: str | None = None) -> None:
        self._path = None if callable(target) else Path(target)
        self._format, self._stack = FORMATS[format_for(self._path, format)], ExitStack()
        self._send = target if callable(target) else self._to_file
        self._source: str | None = None
        self._frames = self._records = 0
        if self._path:
            check_output(self._path)

    def __enter__(self) -> Self:
        if self._path:
            self._file = self._stack.enter_context(atomic_file(self._path))
        return self

    def write(self, frame: Frame) -> None:
        if self._path and frame.source and frame.source != self._source:
            check_output(self._path, [Path(frame.source)])
        form, records = self._format, self._format.records(frame)
        start = "" if self._frames else form.opening + form.header(frame)
        self._send(start + form.between * bool(self._records and records) + form.between.join(records))
        self._source, self._frames, self._records = frame.source, self._frames + 1, self._records + len(records)

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if error is not None:
            self._stack.__exit__(kind, error, trace)
            return
        with self._stack:
            self._send(self._format.opening * (not self._frames) + self._format.closing)

    def _to_file(self, text: str) -> None:
        try:
            self._file.write(text.encode(errors="surrogateescape"))
        except OSError as error:
            raise MediaError(f"{self._path}: cannot be written: {cause(error)}") from error
