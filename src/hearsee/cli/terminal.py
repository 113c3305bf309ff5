"""Results go to stdout. Warnings and progress go to stderr, and progress only if that is a terminal."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from hearsee.errors import MediaError, cause
from hearsee.media.clock import timestamp
from hearsee.media.tables import printable

if TYPE_CHECKING:
    from rich.progress import Progress


def prepare_streams() -> None:
    """A closed one is None. A redirected one on Windows, or one in the C locale, would fail on most scripts."""
    sys.stdout, sys.stderr = (one or open(os.devnull, "w") for one in (sys.stdout, sys.stderr))  # noqa: PTH123, SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")


def write_result(text: str) -> None:
    with _writing():
        print(text, end="", flush=True)


def write_bytes(content: bytes) -> None:
    with _writing():
        sys.stdout.buffer.write(content)
        sys.stdout.buffer.flush()


@contextmanager
def _writing() -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise  # as after `| head`; click exits quietly
    except OSError as error:
        sys.stdout = io.StringIO()  # or Python would fail again when it flushes at exit
        raise MediaError(f"standard output: cannot be written: {cause(error)}") from error


def show_warning(message: Warning | str, *_: object, **__: object) -> None:
    print(f"hearsee: warning: {message}", file=sys.stderr)


class Status:
    """One line at the foot of the terminal that says what is going on."""

    def __init__(self, bar: "Progress | None") -> None:
        self._bar = bar
        if bar:
            self._task = bar.add_task("", total=None, clock="")

    def begin(self, stage: str) -> None:
        if self._bar:
            self._bar.reset(self._task, description=stage)
            self._bar.start()

    def advance(self, seconds: float, total: float | None) -> None:
        self.share(seconds, total, seconds)

    def share(self, done: float, total: float | None, seconds: float) -> None:
        """Of a job that is not measured in the seconds that it has made."""
        if self._bar:
            self._bar.update(self._task, completed=done, total=total, clock=timestamp(seconds, decimals=0))

    def count(self, done: float, total: int) -> None:
        if self._bar:
            self._bar.update(self._task, completed=done, total=total, clock=f"{int(done)} of {total}")

    def report(self, error: MediaError) -> None:
        """Of one input among several."""
        print(f"hearsee: {printable(str(error))}", file=sys.stderr)

    def print(self, text: str) -> None:
        """Write part of the result at once, above the line."""
        if self._bar and sys.stdout.isatty():
            from rich.text import Text

            self._bar.console.print(Text.from_ansi(f"{text}\0")[:-1], end="", soft_wrap=True)  # keeps the last line end
        else:
            write_result(text)


@contextmanager
def status() -> Iterator[Status]:
    if not sys.stderr.isatty():
        yield Status(None)
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

    columns = TextColumn("{task.description}"), BarColumn(), TextColumn("{task.fields[clock]}"), TimeRemainingColumn()
    bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False, refresh_per_second=5)
    try:
        yield Status(bar)
    finally:
        bar.stop()
