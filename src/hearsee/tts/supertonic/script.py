"""Supertonic's text: its languages, its normalisation and its ids."""

import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from hearsee.media.arrays import Ints
from hearsee.tts.model import VoiceChoice
from hearsee.tts.supertonic.about import INDEXER, About
from hearsee.tts.supertonic.styles import Style, Styles

LANGUAGES = (
    *("ar", "bg", "cs", "da", "de", "el", "en", "es", "et", "fi", "fr", "hi", "hr", "hu", "id", "it", "ja", "ko"),
    *("lt", "lv", "nl", "pl", "pt", "ro", "ru", "sk", "sl", "sv", "tr", "uk", "vi"),
)

# The model was trained on text that went through these steps.
_PICTURES = re.compile("[\U0001f300-\U0001faff\u2600-\u27bf\U0001f1e6-\U0001f1ff]")
_SYMBOLS = str.maketrans(
    {"@": " at ", "©": "", "\\": ""}
    | dict.fromkeys("–—", "-")
    | dict.fromkeys("“”", '"')
    | dict.fromkeys("‘’`", "'")
    | dict.fromkeys("_[]|/#→←", " ")
)
_PHRASES = {"e.g.,": "for example, ", "i.e.,": "that is, "}
_ENDINGS = tuple(".!?;:,'\")]}。」』】〉》›»")
_DENSE = re.compile("[\u3040-\u30ff\u3400-\u9fff]")  # such a letter is said for as long as two Latin ones
_LONGEST, _TAGS = 240, 16  # characters of a passage; and of its language tags, its full stop and some room


class SupertonicScript:
    languages: Sequence[str] = LANGUAGES
    own_language: str | None = None
    usual_speed, speeds, first, packs = 1.05, (0.8, 1.2), 32, True

    def __init__(self, folder: Path, voices: Path) -> None:
        about = About.read(folder)
        self._indexer, self._styles = np.load(folder / INDEXER), Styles(voices, about.style_shapes)
        self.sample_rate, self.gives_pieces = about.sample_rate, about.is_causal
        self.longest = min(_LONGEST, about.text_bounds[1] - _TAGS)
        self.build = ("int8" if about.int8 else "float32") + ", partly untouched" * (
            len(about.rewritten) < len(about.inputs)
        )

    @property
    def voices(self) -> list[str]:
        return self._styles.names

    def voice(self, choice: VoiceChoice) -> Style:
        return self._styles.chosen(choice)

    def length(self, text: str) -> int:
        return len(_replaced(text)) + len(_DENSE.findall(text))

    def lacks(self, character: str) -> bool:
        codes = list(map(ord, _replaced(character)))
        return bool(_PICTURES.match(character)) or any(
            one >= len(self._indexer) or self._indexer[one] < 0 for one in codes
        )


def _replaced(text: str) -> str:
    text = _PICTURES.sub("", unicodedata.normalize("NFKD", text)).translate(_SYMBOLS)
    for written, spoken in _PHRASES.items():
        text = text.replace(written, spoken)
    return text


def ids_of(text: str, language: str | None, indexer: Ints) -> Ints:
    """(1, ids), for text without characters that the model lacks."""
    text = re.sub(r" ([,.!?;:'])", r"\1", _replaced(text))
    text = " ".join(re.sub(r"([\"'])\1+", r"\1", text).split())
    tag = language or "na"
    return indexer[[list(map(ord, f"<{tag}>{text}{'.' * (not text.endswith(_ENDINGS))}</{tag}>"))]].reshape(1, -1)
