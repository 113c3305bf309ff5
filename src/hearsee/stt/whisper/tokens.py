"""A model's text tokens and special tokens, from its tokenizer or, where it has none, by Whisper's fixed order."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hearsee.errors import ModelError
from hearsee.stt.whisper.spec import ENCODER_POSITIONS
from hearsee.stt.whisper.vocabulary import Vocabulary, pieces_of

_MULTILINGUAL_SIZE = 51_865  # of the vocabulary; large-v3 adds Cantonese
_LANGUAGES = (
    "en zh de es ru ko fr ja pt tr pl ca nl ar sv it id hi fi vi he uk el ms cs ro da hu ta no th ur hr bg lt la mi ml "
    "cy sk te fa lv bn sr az sl kn et mk br eu is hy ne mn bs kk sq sw gl mr pa si km sn yo so af oc ka be tg sd gu am "
    "yi lo uz fo ht ps tk nn mt sa lb my bo tl mg as tt haw ln ha ba jw su yue"
)
_TASKS = ("translate", "transcribe", "startoflm", "startofprev", "nospeech", "notimestamps")
# Whisper opens a note on music or a speaker's name with these, and OpenAI's decoder forbids them.
_SYMBOLS = [
    *'"#()*+/:;<=>@[\\]^_`{|}~「」『』',
    "<<",
    ">>",
    "<<<",
    ">>>",
    "--",
    "---",
    "-(",
    "-[",
    "('",
    '("',
    "((",
    "))",
]
_SYMBOLS += ["(((", ")))", "[[", "]]", "{{", "}}", "♪♪", "♪♪♪"]
_NOTE_SIGNS = "♩♪♫♬♭♮♯"


@dataclass(frozen=True)
class Tokens:
    path: Path  # for messages
    special: Mapping[str, int]  # by their text
    vocabulary: Vocabulary

    @classmethod
    def of_tokenizer(cls, token_ids: Mapping[str, int], path: Path) -> "Tokens":
        end = cls(path, token_ids, Vocabulary.of([])).id_of("endoftext")
        return cls(
            path, {text: one for text, one in token_ids.items() if one >= end}, Vocabulary.of(pieces_of(token_ids, end))
        )

    @classmethod
    def in_order(cls, pieces: Sequence[bytes], size: int, path: Path) -> "Tokens":
        """For a vocabulary of one of OpenAI's three sizes."""
        if abs(size - _MULTILINGUAL_SIZE) > 1:
            raise ModelError(f"{path}: has {size:,} tokens, and Whisper's have 51,864 to 51,866")
        names = ["endoftext", "startoftranscript", *_LANGUAGES.split()[: 99 + (size > _MULTILINGUAL_SIZE)], *_TASKS]
        end = size - ENCODER_POSITIONS - 1 - len(names)
        if len(pieces) < end:
            raise ModelError(f"{path}: spells only {len(pieces):,} of its {end:,} text tokens")
        return cls(
            path, {f"<|{name}|>": end + number for number, name in enumerate(names)}, Vocabulary.of(pieces[:end])
        )

    def id_of(self, name: str) -> int:
        if f"<|{name}|>" not in self.special:
            raise ModelError(f"{self.path}: the tokenizer lacks Whisper's <|{name}|> token")
        return self.special[f"<|{name}|>"]

    def usually_suppressed(self) -> list[int]:
        """For a model that does not list them."""
        encode = self.vocabulary.encode
        whole = [its for one in _SYMBOLS for space in ("", " ") if len(its := encode(space + one)) == 1]
        starts = [encode(one) for one in (" -", " '", *_NOTE_SIGNS, *(f" {sign}" for sign in _NOTE_SIGNS))]
        return sorted({its[0] for its in whole + starts if its})

    def for_spec(self, size: int, suppressed: Sequence[int], is_multilingual: bool | None = None) -> dict[str, Any]:
        """Those fields of a `Spec`."""
        end, start, translate, no_timestamps = map(
            self.id_of, ("endoftext", "startoftranscript", "translate", "notimestamps")
        )
        if size <= no_timestamps + 1 + ENCODER_POSITIONS:
            raise ModelError(f"{self.path}: the tokenizer does not fit a vocabulary of {size} tokens")
        # English-only tokenizers list the language tokens too, but their models never saw them.
        languages = {text.strip("<|>"): token for text, token in self.special.items() if start < token < translate}
        return {
            **{"vocabulary_size": size, "end": end, "start": start, "no_timestamps": no_timestamps},
            **{"transcribe": self.id_of("transcribe"), "translate": translate},
            "earlier": no_timestamps - 2,
            "no_speech": no_timestamps - 1,  # spelled <|nospeech|> or <|nocaptions|>
            "languages": dict(sorted(languages.items()))
            if (size >= _MULTILINGUAL_SIZE if is_multilingual is None else is_multilingual)
            else {},
            "suppressed": [token for token in suppressed if 0 <= token < end],
        }
