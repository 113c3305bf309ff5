"""The parts of a transcript."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

# Thai, Lao, Tibetan, Burmese, Khmer, Japanese and Chinese put no space between words.
UNSPACED = re.compile("[\u0e00-\u109f\u1780-\u17ff\u3000-\u30ff\u3400-\u9fff\uff00-\uff9f]")


@dataclass(frozen=True)
class Word:
    start: float
    end: float
    text: str  # with the space before it, if there is one, and with its punctuation
    probability: float


@dataclass(frozen=True)
class Decoding:
    """What the model gave for a segment, for interfaces that show it."""

    window: int  # the frame at which that begins
    marks: tuple[int, int]  # the steps of the timestamp tokens around it
    tokens: list[int]
    mean_log_prob: float
    no_speech: float  # of its window
    temperature: float


@dataclass(frozen=True)
class Segment:
    """A sentence or so. Times are seconds from the start of playback."""

    start: float
    end: float
    text: str
    language: str  # that is spoken, also in a translation
    words: list[Word] | None = None
    speaker: int | None = None  # the channel that it is loudest in, if that was asked for and is clear
    decoding: Decoding | None = field(default=None, repr=False, compare=False)

    @property
    def label(self) -> str:
        """What stands before the text in formats that have no place for a speaker."""
        return "" if self.speaker is None else f"(speaker {self.speaker}) "

    def of_words(self, words: Sequence[Word]) -> "Segment":
        """A segment like it, with these words."""
        text = " ".join("".join(one.text for one in words).split())
        return replace(self, start=words[0].start, end=words[-1].end, text=text, words=list(words))


def space_between(before: str, after: str) -> str:
    return "" if UNSPACED.match(before.rstrip(",.!?")[-1:]) and UNSPACED.match(after) else " "


def letters_of(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold()))
