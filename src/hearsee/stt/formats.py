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
from hearsee.stt.segments import Segment

if TYPE_CHECKING:
    from hearsee.stt.results import Transcript

_WORD_JOINER = "\u2060"  # invisible
_LRC_BRACKETS = str.maketrans("[]<>", "()‹›")


@dataclass(frozen=True)
class Format:
    """Either `head` and then a `cue` for each numbered segment, which can be streamed, or a `document`."""

    extension: str
    head: str = ""
    cue: Callable[[int, Segment], str] | None = None
    document: Callable[["Transcript"], str] | None = None
    screen_lines: int = 0  # that a player shows at once; 0 if it is not for a screen

    def render(self, transcript: "Transcript") -> str:
        cues = [self.cue(number, segment) for number, segment in enumerate(transcript.segments, 1)] if self.cue else []
        return self.document(transcript) if self.document else self.head + "".join(cues)


def _one_line(segment: Segment) -> str:
    return " ".join(_lines(segment).split())


def _lines(segment: Segment, *, labelled: bool = True) -> str:
    """A blank line would end a cue."""
    lines = "\n".join(filter(None, (" ".join(line.split()) for line in segment.text.splitlines())))
    return segment.label * labelled + lines


def _times(segment: Segment, mark: str) -> str:
    return f"{timestamp(segment.start, mark=mark)} --> {timestamp(segment.end, mark=mark)}"


def _srt_cue(number: int, segment: Segment) -> str:
    # SRT has no escapes, and players show `&lt;` as written. So an invisible character breaks up whatever they would
    # take for a tag, a style, an entity or a line of times.
    text = re.sub(
        r"(?s)<(?=\s*/?\s*[A-Za-z].*>)|\{(?=\\|\w:)|\\(?=[Nnh])|&(?=#?\w+;)|--(?=>)",
        rf"\g<0>{_WORD_JOINER}",
        _lines(segment),
    )
    return f"{number}\n{_times(segment, ',')}\n{text}\n\n"


def _vtt_cue(_number: int, segment: Segment) -> str:
    voice = "" if segment.speaker is None else f"<v Speaker {segment.speaker}>"
    return f"{_times(segment, '.')}\n{voice}{html.escape(_lines(segment, labelled=False), quote=False)}\n\n"


def _tsv_row(_number: int, segment: Segment) -> str:
    """A spreadsheet would run text that starts as a formula does, and read on past an open quote."""
    text = re.sub(r"^(?=[-=+@])", "'", _one_line(segment))
    text = '"{}"'.format(text.replace('"', '""')) if text.startswith('"') else text
    return f"{round(1000 * segment.start)}\t{round(1000 * segment.end)}\t{text}\n"


def _lrc_lines(_number: int, segment: Segment) -> str:
    """The second, empty line takes the text down. Brackets in it would be read as times or tags."""
    start, end = (
        f"[{one // 6000:02}:{one % 6000 / 100:05.2f}]" for one in (round(100 * segment.start), round(100 * segment.end))
    )
    return f"{start}{_one_line(segment).translate(_LRC_BRACKETS)}\n{end}\n"


def _json(transcript: "Transcript") -> str:
    fields = {name: getattr(transcript, name) for name in ("text", "language", "duration")}
    segments = [{name: one for name, one in asdict(each).items() if name != "decoding"} for each in transcript.segments]
    return json.dumps(fields | {"segments": segments}, ensure_ascii=False, indent=2) + "\n"


FORMATS = {
    "text": Format(".txt", cue=lambda _, segment: f"{_one_line(segment)}\n"),
    "timed": Format(".txt", cue=lambda _, segment: f"[{_times(segment, '.')}]  {_one_line(segment)}\n"),
    "srt": Format(".srt", cue=_srt_cue, screen_lines=2),
    "vtt": Format(".vtt", head="WEBVTT\n\n", cue=_vtt_cue, screen_lines=2),
    "tsv": Format(".tsv", head="start\tend\ttext\n", cue=_tsv_row),
    "lrc": Format(".lrc", cue=_lrc_lines, screen_lines=1),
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
    by_extension = {format.extension: name for name, format in reversed(FORMATS.items())}
    if path.suffix.lower() not in by_extension:
        raise OptionError(f"{path}: its extension names no format; use {', '.join(by_extension)}, or name the format")
    return by_extension[path.suffix.lower()]
