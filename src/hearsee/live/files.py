"""Captions in files."""

import itertools
import sys
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hearsee.errors import MediaError, cause
from hearsee.live.captions import Caption, Sink
from hearsee.media.output import write_atomically
from hearsee.stt.formats import FORMATS, format_for
from hearsee.stt.options import SubtitleOptions
from hearsee.stt.segments import Segment
from hearsee.stt.subtitles import laid_out

_SHOWN_LINES = 3


@contextmanager
def text_file(path: Path) -> Iterator[Sink]:
    """The last lines, the open one included. Whoever reads it sees it whole."""
    finals = deque[str](maxlen=_SHOWN_LINES)

    def show(caption: Caption) -> None:
        finals.extend([caption.text] * caption.final)
        lines = [*finals, *[caption.text] * bool(caption.text and not caption.final)][-_SHOWN_LINES:]
        try:
            write_atomically(path, "".join(f"{one}\n" for one in lines).encode())
        except MediaError as error:
            if not (sys.platform == "win32" and isinstance(error.__cause__, PermissionError)):  # while it is read
                raise

    yield show


def subtitle_format(path: Path) -> str:
    if not FORMATS[name := format_for(path, None)].cue:
        raise MediaError(f"{path}: JSON cannot be written line by line; take .srt or .vtt, or --format jsonl")
    return name


@contextmanager
def subtitle_file(path: Path) -> Iterator[Sink]:
    """It grows by whole cues, so a crash keeps all so far. An earlier file stays until there is a first line."""
    form, numbers, has_begun = FORMATS[subtitle_format(path)], itertools.count(1), False

    def show(caption: Caption) -> None:
        nonlocal has_begun
        if not (caption.final and form.cue):
            return
        line = Segment(caption.start, caption.end, caption.text, str(caption.language), caption.words)
        cues = "".join(form.cue(next(numbers), one) for one in laid_out([line], SubtitleOptions(), form.screen_lines))
        if not has_begun:
            has_begun = True
            write_atomically(path, (form.head + cues).encode())
            return
        try:
            with path.open("ab") as file:
                file.write(cues.encode())
        except OSError as error:
            raise MediaError(f"{path}: cannot be written: {cause(error)}") from error

    yield show
