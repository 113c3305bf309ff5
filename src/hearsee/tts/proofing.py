"""Listens to a take with Whisper, and counts the words that it drops or adds."""

import itertools
import re
import unicodedata
from collections.abc import Callable
from difflib import SequenceMatcher

from hearsee.media.arrays import Floats
from hearsee.media.effects import resampled
from hearsee.stt.features import SAMPLE_RATE
from hearsee.stt.transcriber import Transcriber
from hearsee.tts.model import EXPRESSION
from hearsee.tts.text.figures import spelled_out
from hearsee.tts.text.passages import Passage

_LEAST_LOSS = 3  # letters by which a misheard stretch must be shorter or longer, beyond half its length, to count
_UNITS = re.compile(r"[\d\u3040-\u30ff\u3400-\u9fff]|[^\W\d_\u3040-\u30ff\u3400-\u9fff]+")  # those go one by one
_CLOCK = re.compile(r"(?<![\d.,:$€£])([012]?\d)\.?([0-5]\d)(?![.,:]?\d)")  # Whisper writes 5:30 also as 530 or 5.30
_OPTIONAL_AND = re.compile(r"(?:(?<=hundred)|(?<=thousand)) and\b")  # 105 is said with it or without


class Proofer:
    """`spoken` spells out the numbers that Whisper writes in digits, as was done for the text."""

    def __init__(self, transcriber: Transcriber, language: str | None, spoken: Callable[[str], str]) -> None:
        self._transcriber, self._spoken = transcriber, spoken
        self._language = language if language in transcriber.languages else None

    def faults(self, samples: Floats, rate: int, passage: Passage) -> list[str]:
        """A take is good if it matches with all numbers in words, or digit for digit."""
        heard = self._transcriber.transcribe(resampled(samples, rate, SAMPLE_RATE), language=self._language)
        language = self._language or heard.language  # for the numbers of a text whose language was not named
        wanted = spelled_out(passage.spoken, language)
        in_words = [
            faults_between(wanted, spelled_out(self._spoken(text), language))
            for text in (heard.text, _CLOCK.sub(r"\1:\2", heard.text))
        ]
        return min(*in_words, faults_between(passage.written, heard.text), key=len)


def faults_between(text: str, heard: str) -> list[str]:
    """Whisper mishears and spells in its own way, so a word, but not a digit, may take another's place."""
    wanted, found = (_units(_OPTIONAL_AND.sub("", EXPRESSION.sub(" ", one))) for one in (text, heard))
    faults = []
    for kind, *ends in SequenceMatcher(None, wanted, found, autojunk=False).get_opcodes():
        ours, theirs = " ".join(wanted[ends[0] : ends[1]]), " ".join(found[ends[2] : ends[3]])
        shorter, longer = sorted(len(one.replace(" ", "")) for one in (ours, theirs))
        has_digits = bool(re.search(r"\d", ours + theirs))
        is_loss = longer - 1.5 * shorter >= _LEAST_LOSS if shorter else longer > 1
        if kind != "equal" and (is_loss or has_digits):
            faults.append(
                f"{ours!r} is heard as {theirs!r}"
                if shorter
                else f"{ours or theirs!r} is {'missing' if ours else 'added'}"
            )
    return faults


def _units(text: str) -> list[str]:
    """Without accents, case and apostrophes."""
    letters = itertools.filterfalse(
        lambda one: unicodedata.category(one)[0] == "M" or one in "'’", unicodedata.normalize("NFKD", text)
    )
    return _UNITS.findall("".join(letters).casefold())
