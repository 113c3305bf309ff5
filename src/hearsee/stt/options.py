"""The options of one transcription."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from hearsee.engine.options import Options, option
from hearsee.errors import OptionError

DEFAULT_MODEL = "small"


@dataclass(frozen=True)
class TranscribeOptions(Options):
    language: str | None = option(
        None, "The spoken language, as a code such as en or de.  [default: detected, part by part]", short="-l"
    )
    skip_silence: bool = option(True, "Leave out what voice detection finds to be silence or steady noise.")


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
