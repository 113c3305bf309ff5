"""Output formats. Each is a row of `FORMATS`."""

import html
import json
import re
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from hearsee.errors import OptionError
from hearsee.media.clock import timestamp

if TYPE_CHECKING:
    from hearsee.stt.results import Segment, Transcript

_WORD_JOINER = "\u2060"  # invisible


@dataclass(frozen=True)
class Format:
    """Either `head` and then a `cue` for each numbered segment, which can be streamed, or a `document`."""

    extension: str
    head: str = ""
    cue: Callable[[int, "Segment"], str] | None = None
    document: Callable[["Transcript"], str] | None = None

    def render(self, transcript: "Transcript") -> str:
        cues = [self.cue(number, segment) for number, segment in enumerate(transcript.segments, 1)] if self.cue else []
        return self.document(transcript) if self.document else self.head + "".join(cues)


def _one_line(segment: "Segment") -> str:
    return " ".join(segment.text.split())  # a blank line would end a cue


def _times(segment: "Segment", mark: str) -> str:
    return f"{timestamp(segment.start, mark=mark)} --> {timestamp(segment.end, mark=mark)}"


def _srt_cue(number: int, segment: "Segment") -> str:
    # SRT has no escapes, and players show `&lt;` as written. So an invisible character breaks up whatever they would
    # take for a tag, a style, an entity or a line of times.
    text = re.sub(
        r"<(?=\s*/?\s*[A-Za-z].*>)|\{(?=\\|\w:)|\\(?=[Nnh])|&(?=#?\w+;)|--(?=>)",
        rf"\g<0>{_WORD_JOINER}",
        _one_line(segment),
    )
    return f"{number}\n{_times(segment, ',')}\n{text}\n\n"


def _vtt_cue(_number: int, segment: "Segment") -> str:
    return f"{_times(segment, '.')}\n{html.escape(_one_line(segment), quote=False)}\n\n"


def _json(transcript: "Transcript") -> str:
    fields = {name: getattr(transcript, name) for name in ("text", "language", "duration")}
    return (
        json.dumps(fields | {"segments": list(map(asdict, transcript.segments))}, ensure_ascii=False, indent=2) + "\n"
    )


FORMATS = {
    "text": Format(".txt", cue=lambda _, segment: f"{_one_line(segment)}\n"),
    "srt": Format(".srt", cue=_srt_cue),
    "vtt": Format(".vtt", head="WEBVTT\n\n", cue=_vtt_cue),
    "json": Format(".json", document=_json),
}


def format_for(path: Path | None, name: str | None) -> str:
    """The format that was named, or else the one that the extension of `path` names. Plain text if there is neither."""
    if name is not None:
        if name not in FORMATS:
            raise OptionError(f"unknown format {name!r}; use one of {', '.join(FORMATS)}")
        return name
    if path is None or not path.suffix:
        return "text"
    by_extension = {format.extension: name for name, format in FORMATS.items()}
    if path.suffix.lower() not in by_extension:
        raise OptionError(f"{path}: its extension names no format; use {', '.join(by_extension)}, or name the format")
    return by_extension[path.suffix.lower()]
