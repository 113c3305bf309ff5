"""A Piper voice's settings, and its text as phonemes."""

import unicodedata
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from hearsee.errors import ModelError, OptionError, cause, extra
from hearsee.media.arrays import Ints
from hearsee.tts.model import EXPRESSION, VoiceChoice

_MOST_BYTES = 4 << 20
_turn = Lock()  # eSpeak has one state for the whole process


class _Audio(BaseModel):
    sample_rate: int = Field(ge=8000, le=192_000)


class _Espeak(BaseModel):
    voice: str = Field(pattern=r"^[\w+-]+(/[\w+-]+)?$")


class _Inference(BaseModel):
    noise_scale: float = 0.667
    length_scale: float = Field(default=1, gt=0, le=10)
    noise_w: float = 0.8


class _Language(BaseModel):
    family: str = ""
    name_native: str = ""


class Settings(BaseModel):
    audio: _Audio
    espeak: _Espeak
    phoneme_id_map: dict[str, list[int]]
    phoneme_type: str = "espeak"
    inference: _Inference = _Inference()
    language: _Language = _Language()
    speaker_id_map: dict[str, int] = {}


def read_settings(path: Path) -> Settings:
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise ModelError(f"{path}: is over {_MOST_BYTES >> 20} MB, too large for a voice's settings")
        settings = Settings.model_validate_json(path.read_text("utf-8-sig"))
    except ValidationError as error:
        first = error.errors()[0]
        raise ModelError(
            f"{path}: is not a Piper voice's settings: {': '.join([*map(str, first['loc']), first['msg']])}"
        ) from None
    except (OSError, ValueError) as error:
        raise ModelError(f"{path}: {cause(error)}") from error
    if settings.phoneme_type != "espeak" or not {"^", "_", "$"} <= settings.phoneme_id_map.keys():
        raise ModelError(f"{path}: hearsee reads only Piper voices with eSpeak's phonemes")
    return settings


@cache
def phonemiser() -> Any:
    try:
        from piper.phonemize_espeak import EspeakPhonemizer
    except ImportError as error:
        raise ModelError(f"Piper's phonemiser is under the GPL, so its voices need {extra('piper')}") from error
    return EspeakPhonemizer()


def ids_of(text: str, settings: Settings) -> Ints:
    """(1, ids): a start, each phoneme with a pad after it, and an end."""
    with _turn:
        try:
            sentences = phonemiser().phonemize(settings.espeak.voice, EXPRESSION.sub(" ", text))
        except RuntimeError as error:
            raise ModelError(f"eSpeak cannot read {settings.espeak.voice!r}: {cause(error)}") from error
    table, phonemes = settings.phoneme_id_map, " ".join(map("".join, sentences))
    symbols = "".join(f"{one}_" for one in f"^{phonemes}" if one in table) + "$"
    return np.array([[number for one in symbols for number in table[one]]], np.int64)


class PiperScript:
    usual_speed, speeds, build = 1.0, (0.8, 1.25), "float32"
    first, longest, packs, gives_pieces = 120, 300, False, False

    def __init__(self, settings: Settings) -> None:
        self._speakers, self.sample_rate = settings.speaker_id_map, settings.audio.sample_rate
        self.own_language: str | None = settings.language.family or settings.espeak.voice.partition("-")[0]
        self.languages: Sequence[str] = [str(self.own_language)]
        own = _script(settings.language.name_native[:1])
        self._scripts = {own, "LATIN"} if own in ("LATIN", "CYRILLIC", "GREEK", "ARABIC") else None

    @property
    def voices(self) -> list[str]:
        return list(self._speakers)

    def voice(self, choice: VoiceChoice) -> int:
        if choice is not None and not (isinstance(choice, str) and choice in self._speakers):
            known = (
                f"choose one of {', '.join(self.voices[:20])}"
                if self._speakers
                else "this Piper model has only its own"
            )
            raise OptionError(f"there is no voice {choice!r}; {known}")
        return self._speakers.get(str(choice), 0)

    def length(self, text: str) -> int:
        return len(text)

    def lacks(self, character: str) -> bool:
        """eSpeak would say the names of pictures and of foreign letters."""
        kind = unicodedata.category(character)
        is_written = kind in ("Ll", "Lu", "Lo", "Mn", "Mc") and _script(character) != "COMBINING"
        is_foreign = is_written and self._scripts and _script(character) not in self._scripts
        return bool(is_foreign) or kind[0] == "C" or (kind in ("So", "Sk") and character > "\u25ff")


def _script(letter: str) -> str:
    return unicodedata.name(unicodedata.normalize("NFKD", letter or " ")[0], "").partition(" ")[0]
