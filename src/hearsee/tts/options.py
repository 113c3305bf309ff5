"""The options of `Speaker` and of its calls."""

import os
from collections.abc import Mapping
from dataclasses import dataclass

from hearsee.engine.options import EngineOptions, Options, option
from hearsee.errors import OptionError
from hearsee.models.options import BackendOptions

DEFAULT_MODEL = "supertonic-3"
LONGEST_PAUSE = 600  # seconds


@dataclass(frozen=True)
class VoiceModelOptions(BackendOptions, EngineOptions):
    precision: str = option(
        "auto",
        "auto is float32. int8 is over twice as fast for Supertonic on the CPU, and its sound is unjudged.",
        choices=("auto", "int8", "float32"),
    )
    verify_model: str = option("base", "The Whisper model that listens for --verify.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.precision == "int8" and self.device.startswith("gpu"):
            raise OptionError("int8 speech runs only on the CPU; on a GPU, leave the precision at auto")


@dataclass(frozen=True)
class SpeakOptions(Options):
    voice: str | os.PathLike[str] | Mapping[str, float] | None = option(
        None, "F1 to F5, M1 to M5, a voice style file, or a blend such as F1:0.7,M2:0.3.  [default: F1]"
    )
    language: str | None = option(
        None, "The text's language, as a code such as en. Only then are numbers spelled out.", short="-l"
    )
    speed: float | None = option(None, "From 0.25 to 4.  [default: 1.05, or 1 for Piper]", within=(0.25, 4))
    steps: int = option(8, "Supertonic's refining steps. Fewer are faster and rougher.", within=(1, 100))
    seed: int = option(0, "Another seed gives another take.", within=(0, 2**32 - 1))
    pause: float = option(
        0.3, "Seconds between passages that end a sentence. Paragraphs get twice that.", within=(0, LONGEST_PAUSE)
    )
    pronunciations: str | os.PathLike[str] | Mapping[str, str] | None = option(
        None, "A text file with lines such as `SQL = sequel`."
    )
    quick_start: bool = option(
        True, "Start with a few words, even if that splits a sentence, so that sound comes soon."
    )
    verify: bool = option(False, "Listen to each passage with Whisper, and retake one that drops or adds words.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.pronunciations, str | os.PathLike | Mapping | None):
            raise OptionError(f"pronunciations must be a file or a mapping, not {self.pronunciations!r}")
