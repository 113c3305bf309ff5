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
from hearsee.tts.text.passages import Passage

_LEAST_LOSS = 3  # letters by which a misheard stretch must be shorter or longer, beyond half its length, to count
_UNITS = re.compile(r"[\d\u3040-\u30ff\u3400-\u9fff]|[^\W\d_\u3040-\u30ff\u3400-\u9fff]+")  # those go one by one


class Proofer:
    """`spoken` spells out the numbers that Whisper writes in digits, as was done for the text."""

    def __init__(self, transcriber: Transcriber, language: str | None, spoken: Callable[[str], str]) -> None:
        self._transcriber, self._spoken = transcriber, spoken
        self._language = language if language in transcriber.languages else None

    def faults(self, samples: Floats, rate: int, passage: Passage) -> list[str]:
        """Whisper writes 5:30 also as 530 or 5.30, so a take that matches in words or in digits is good."""
        heard = self._transcriber.transcribe(resampled(samples, rate, SAMPLE_RATE), language=self._language).text
        return min(faults_between(passage.spoken, self._spoken(heard)), faults_between(passage.written, heard), key=len)


def faults_between(text: str, heard: str) -> list[str]:
    """Whisper mishears and spells in its own way, so a word in the place of another is no fault."""
    wanted, found = (_units(EXPRESSION.sub(" ", one)) for one in (text, heard))
    faults = []
    for kind, *ends in SequenceMatcher(None, wanted, found, autojunk=False).get_opcodes():
        ours, theirs = " ".join(wanted[ends[0] : ends[1]]), " ".join(found[ends[2] : ends[3]])
        shorter, longer = sorted(len(one.replace(" ", "")) for one in (ours, theirs))
        has_digits = bool(re.search(r"\d", ours + theirs))
        is_other_length = not has_digits and longer - 1.5 * shorter >= _LEAST_LOSS
        if kind != "equal" and (is_other_length if shorter else longer > 1 or has_digits):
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
