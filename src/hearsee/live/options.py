"""The options of live captions."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from hearsee.engine.options import Options, option
from hearsee.errors import OptionError
from hearsee.stt.options import RecognitionOptions
from hearsee.tts.options import DEFAULT_MODEL as VOICE_MODEL

DEFAULT_MODEL = "base"  # the largest that keeps up on two cores
_PORTS = (0, 65_535)


@dataclass(frozen=True)
class ListenOptions(RecognitionOptions):
    sample_rate: int = option(16_000, "The rate of raw samples on standard input.", within=(8_000, 384_000))
    wait: float = option(0.5, "Seconds of silence that end a line.", within=(0.2, 3))
    replacements: str | os.PathLike[str] | Mapping[str, str] | None = option(
        None, "A text file with lines such as `sequel = SQL`."
    )
    mask: str | Sequence[str] | None = option(None, "Words to show as stars, with commas between them.")

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_texts("mask")
        if not isinstance(self.replacements, str | os.PathLike | Mapping | None):
            raise OptionError(f"replacements must be a path or a mapping, not {self.replacements!r}")


@dataclass(frozen=True)
class SinkOptions(Options):
    text_file: Path | None = option(None, "Keep the last lines in this file, for OBS to show.")
    subtitles: Path | None = option(None, "Write the final lines to this .srt or .vtt file.")
    overlay: int | None = option(
        None, "Serve a page for OBS's browser source on this port.", within=_PORTS, metavar="PORT"
    )
    osc: str | None = option(None, "Send to VRChat's chatbox, usually 127.0.0.1:9000.", metavar="HOST:PORT")
    osc_mute_port: int = option(9001, "Where VRChat says that you are muted. 0 ignores that.", within=_PORTS)
    speak: bool = option(False, "Say each final line in a synthetic voice.")
    speak_model: str = option(VOICE_MODEL, "The model for that.")
    speak_to: str | None = option(None, "A part of the name of the loudspeaker for that.  [default: the system's]")
    voice: str | None = option(None, "The voice for that.")
