"""What transcription returns."""

import os
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from hearsee.media.output import check_output, write_atomically
from hearsee.stt.formats import FORMATS, format_for

_UNSPACED = {"bo", "ja", "km", "lo", "my", "th", "yue", "zh"}  # languages that put no space between words


@dataclass(frozen=True)
class Segment:
    """A sentence or so. Times are seconds from the start of playback."""

    start: float
    end: float
    text: str
    language: str
    words: None = None  # word times are not computed


@dataclass(frozen=True)
class Transcript:
    text: str
    language: str | None  # the one spoken longest; None if nobody speaks and none was named
    duration: float  # of the audio, in seconds
    segments: list[Segment]
    source: Path | None = field(default=None, repr=False, compare=False)  # `save` will not write over it

    @classmethod
    def of(
        cls, segments: Iterable[Segment], duration: float, language: str | None = None, source: Path | None = None
    ) -> "Transcript":
        segments = list(segments)
        spoken: Counter[str] = Counter()
        pieces = []
        for before, segment in zip([None, *segments], segments, strict=False):
            spoken[segment.language] += round(1000 * (segment.end - segment.start))  # ms
            if before and not {before.language, segment.language} <= _UNSPACED:
                pieces.append(" ")
            pieces.append(segment.text)
        return cls("".join(pieces), max(spoken, key=spoken.__getitem__, default=language), duration, segments, source)

    def render(self, format: str) -> str:
        """The transcript as `text`, `srt`, `vtt` or `json`."""
        return FORMATS[format_for(None, format)].render(self)

    def save(self, path: str | os.PathLike[str], format: str | None = None) -> None:
        """Write it as UTF-8, in `format` or else in the format that the file's extension names."""
        path = Path(path)
        content = self.render(format_for(path, format))
        check_output(path, [self.source] if self.source else [])
        write_atomically(path, content.encode())
