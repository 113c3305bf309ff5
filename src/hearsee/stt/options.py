"""The options of `Transcriber`, of one transcription, and of its subtitles."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from hearsee.engine.options import EngineOptions, Options, option
from hearsee.errors import OptionError
from hearsee.models.options import BackendOptions

DEFAULT_MODEL = "small"
MOST_BEAMS = 8
_LONGEST = 1e9  # seconds


@dataclass(frozen=True)
class WhisperOptions(BackendOptions, EngineOptions):
    pass


@dataclass(frozen=True)
class RecognitionOptions(Options):
    """Those that files and live sound share."""

    language: str | Sequence[str] | None = option(
        None, "The spoken language, such as en, or those to choose from, such as en,de.  [default: any]", short="-l"
    )
    translate: bool = option(False, "Give the text in English.", short="-tr")
    prompt: str | None = option(None, "Text that comes before the speech. It sets the style.")
    hotwords: str | Sequence[str] | None = option(None, "Names and terms to expect throughout, spelled as you want.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.prompt, str | None):
            raise OptionError(f"prompt must be text, not {self.prompt!r}")
        self._require_texts("language", "hotwords")

    def _require_texts(self, *names: str) -> None:
        for name in names:
            value = getattr(self, name)
            if not (value is None or (isinstance(value, Sequence) and all(isinstance(one, str) for one in value))):
                raise OptionError(f"{name} must be text or a list of texts, not {value!r}")


@dataclass(frozen=True)
class TranscribeOptions(RecognitionOptions):
    max_context: int = option(
        0,
        "Tokens of earlier text that each window sees, or -1 for the most. It is slower.",
        short="-mc",
        within=(-1, 9999),
    )
    beams: int = option(1, "The width of beam search.", within=(1, MOST_BEAMS))
    words: bool | None = option(None, "Time each word.  [default: if the model can]")
    offset: float = option(0.0, "Seconds to skip. Times still count from the start of playback.", within=(0, _LONGEST))
    duration: float | None = option(None, "Seconds to transcribe.  [default: all]", within=(0.01, _LONGEST))
    track: int | None = option(None, "The audio track, from 0.  [default: the file's own]", within=(0, 9999))
    diarize: bool = option(False, "Label speakers by the channel that they are loudest in.", short="-di")
    skip_silence: bool = option(True, "Leave out what voice detection finds to be silence or steady noise.")


@dataclass(frozen=True)
class SubtitleOptions(Options):
    """Those that are named hold for every format. 0 lifts a limit."""

    max_line_length: int | None = option(None, "Characters in a line.  [default: 42 in subtitles]", within=(0, 9999))
    max_lines: int | None = option(None, "Lines in a cue.  [default: 2 in SRT and VTT]", within=(0, 99))
    max_duration: float | None = option(None, "Seconds that a cue lasts.  [default: 7 in subtitles]", within=(0, 9999))


def language_codes(typed: str | Sequence[str] | None, known: Sequence[str]) -> tuple[str, ...]:
    """Of a list or of `en,de`. None of them means any."""
    names = re.split(r"[,+\s]+", typed.strip(", ")) if isinstance(typed, str) else typed or ()
    codes = [language_code(one, known) for one in names]
    return () if None in codes else tuple(dict.fromkeys(map(str, codes)))


def language_code(typed: str | None, known: Sequence[str]) -> str | None:
    """Whisper's code for `de`, `DE`, `de-AT` or `de_AT.UTF-8`. None asks for detection, as does `auto`."""
    code = re.split("[-_]", str(typed).strip().lower())[0]
    if typed is None or code == "auto":
        return None
    code = {"jv": "jw", "nb": "no", "fil": "tl"}.get(code, code)  # where Whisper departs from the standard codes
    if code not in known:
        knows = "is English-only" if len(known) == 1 else f"knows: {' '.join(known)}"
        raise OptionError(f"{typed!r} is not a language code of this model, which {knows}")
    return code
