"""A transcript on standard output: as it comes, and on a terminal in the colours of its confidence."""

import os
import sys
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING

from hearsee.media.tables import printable
from hearsee.stt.formats import FORMATS
from hearsee.stt.options import SubtitleOptions
from hearsee.stt.segments import Segment
from hearsee.stt.subtitles import laid_out

if TYPE_CHECKING:
    from hearsee.stt.results import Transcript

_COLOURS = (196, 202, 208, 214, 220, 226, 190, 154, 118, 82)  # of a 256-colour terminal, from red to green


@dataclass(frozen=True)
class Printer:
    write: Callable[[str], None]
    format: str
    limits: SubtitleOptions
    colours: bool
    special: bool  # show the model's timestamp tokens

    def segments(self, segments: Iterable[Segment]) -> None:
        form, is_prose = FORMATS[self.format], self.format in ("text", "timed")
        is_coloured = is_prose and self.colours and sys.stdout.isatty() and not os.environ.get("NO_COLOR")
        assert form.cue
        self.write(form.head)
        for number, one in enumerate(laid_out(segments, self.limits, form.screen_lines), 1):
            text = _coloured(one) if is_coloured else one.text
            if is_prose and self.special and one.decoding:
                text = text.join(f" [_TT_{step}] " if step else "[_BEG_] " for step in one.decoding.marks)
            self.write(form.cue(number, replace(one, text=text)))

    def transcript(self, transcript: "Transcript", heading: str | None = None) -> None:
        if FORMATS[self.format].document:
            self.write(transcript.render(self.format, **asdict(self.limits)))
        else:
            self.write(f"==> {printable(heading)} <==\n" if heading else "")
            self.segments(transcript.segments)


def _coloured(segment: Segment) -> str:
    """The cube spreads out the high probabilities, which most words have."""
    parts = []
    for word in segment.words or ():
        colour, text = _COLOURS[min(int(word.probability**3 * len(_COLOURS)), len(_COLOURS) - 1)], word.text.lstrip()
        parts.append(f"{word.text.removesuffix(text)}\x1b[38;5;{colour}m{text}\x1b[0m")
    return "".join(parts) or segment.text
