"""What transcription returns."""

import os
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from hearsee.media.output import check_output, write_atomically
from hearsee.stt.formats import FORMATS, format_for
from hearsee.stt.options import SubtitleOptions
from hearsee.stt.segments import Segment, space_between
from hearsee.stt.subtitles import laid_out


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
            pieces += [space_between(before.text, segment.text) if before else "", segment.text]
        return cls("".join(pieces), max(spoken, key=spoken.__getitem__, default=language), duration, segments, source)

    def render(self, format: str, **options: Any) -> str:
        """As `text`, `timed`, `srt`, `vtt`, `tsv`, `lrc` or `json`. The options are the limits of a subtitle."""
        form = FORMATS[format_for(None, format)]
        segments = laid_out(self.segments, SubtitleOptions(**options), form.screen_lines)
        return form.render(replace(self, segments=list(segments)))

    def save(self, path: str | os.PathLike[str], format: str | None = None, **options: Any) -> None:
        """Write it as UTF-8, in `format` or else in the format that the file's extension names."""
        path = Path(path)
        content = self.render(format_for(path, format), **options)
        check_output(path, [self.source] if self.source else [])
        write_atomically(path, content.encode())
