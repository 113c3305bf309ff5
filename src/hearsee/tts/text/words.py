"""Splits a sentence into the words that a passage can end after, each as it is written and as it is said."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import IntEnum

from hearsee.media.replacements import Replacements
from hearsee.tts.model import EXPRESSION, Script
from hearsee.tts.text.figures import Reading, figures_in

_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_LONGEST_WORD = 30  # characters; a longer one may be split
# A Japanese phrase ends where hiragana does.
_WORD = re.compile(
    rf"{EXPRESSION.pattern} ?|[^\s\u3041-\u309f、，；：<]{{0,{_LONGEST_WORD}}}[\u3041-\u309f]{{0,{_LONGEST_WORD}}}"
    "[、，；：。！？」』]{0,4} ?|."
)
_CLAUSE_END = re.compile(r"[,;:—–…、，；：،؛!?)][\"'”’»」』]* ?$|^- $")
_JOINERS = "\u200c\u200d\ufe0e\ufe0f"  # they change how their neighbours look, and are dropped without a word


class Break(IntEnum):
    """How good a place the end of a word is to stop."""

    INSIDE = 0  # a word
    FIGURE = 1  # between the words of a number
    WORD = 2
    CLAUSE = 3
    SENTENCE = 4


@dataclass(frozen=True)
class Word:
    written: str  # both end with a space if one follows
    spoken: str
    length: int  # as the model counts it
    after: Break


class Wording:
    """For one text. `skipped` gathers the characters that the model lacks."""

    def __init__(self, script: Script, language: str | None, pronunciations: Replacements) -> None:
        self._script, self._language, self._pronunciations = script, language, pronunciations
        self.skipped: dict[str, None] = {}

    def words(self, sentence: str) -> list[Word]:
        """None if there is nothing to say, or if the model lacks all of the letters."""
        text = unicodedata.normalize("NFC", sentence)
        pairs = list(self._pairs(text + " " * bool(re.search(f"[^{_UNSPACED}。！？」』]$", text))))
        spoken = "".join(pair[1] for pair in pairs)
        lacking = {one for one in set(spoken) if one in _JOINERS or self._script.lacks(one)}
        self.skipped |= dict.fromkeys(one for one in spoken if one in lacking and one not in _JOINERS)
        # Figures do not count, or a text in a foreign script would be said as a row of its numbers.
        letters = "".join([text, *(words for _, _, words in self._pronunciations.found_in(text))])
        is_foreign = any(map(str.isalpha, lacking)) and all(map(self._script.lacks, filter(str.isalpha, letters)))
        if is_foreign or not any(one.isalnum() for one in set(spoken) - lacking):
            return []
        known = dict.fromkeys(map(ord, lacking))
        return [
            Word(written, said := its.translate(known), self._script.length(said), after)
            for written, its, after in pairs
        ]

    def spoken(self, text: str) -> str:
        return "".join(pair[1] for pair in self._pairs(unicodedata.normalize("NFC", text)))

    def _readings(self, text: str) -> Iterator[Reading]:
        position = 0
        for start, end, spoken in [*self._pronunciations.found_in(text), (len(text), len(text), "")]:
            for first, last, words in figures_in(text[position:start], self._language):
                yield position + first, position + last, words
            yield start, (position := end), spoken

    def _pairs(self, text: str) -> Iterator[tuple[str, str, Break]]:
        position = 0
        for start, end, spoken in self._readings(text):
            for word in filter(None, _WORD.findall(text, position, start)):
                is_whole = word.endswith(" ") or "\u3041" <= word[-1] <= "\u309f"
                yield word, word, Break.CLAUSE if _CLAUSE_END.search(word) else Break.WORD if is_whole else Break.INSIDE
            before, after = (
                re.match(rf"(?![{_UNSPACED}\uac00-\ud7af])\w", one)
                for one in (text[start - 1 : start], text[end : end + 1])
            )
            parts = list(filter(None, _WORD.findall(" " * bool(before) + spoken + " " * bool(after)))) or [""]
            for number, part in enumerate(parts if end > start else []):
                yield text[start:end] * (number == 0), part, Break.FIGURE if part.endswith(" ") else Break.INSIDE
            position = end


def ending_with(words: list[Word], after: Break) -> list[Word]:
    return [*words[:-1], replace(words[-1], after=after)] if words else []
