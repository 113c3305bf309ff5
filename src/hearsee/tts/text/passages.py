"""Packs sentences into passages that a model says at one go, and splits those that are too long at their clauses."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from hearsee.tts.model import Script
from hearsee.tts.text.sentences import Sentence
from hearsee.tts.text.words import Break, Word, Wording, ending_with

_GROWTH = 1.5  # characters more for each that has been said, so that a passage is ready before the last one ends
_CLAUSE = 120  # characters. Only a first passage ends inside a shorter clause, and only if the text goes on after it
_STRETCH = 1.4  # of the wanted length, which a passage may have if it then ends at punctuation


@dataclass(frozen=True)
class Passage:
    words: list[Word]

    @property
    def spoken(self) -> str:
        return " ".join("".join(one.spoken for one in self.words).split())

    @property
    def written(self) -> str:
        return "".join(one.written for one in self.words).strip()

    @property
    def ending(self) -> Break:
        return self.words[-1].after


@dataclass(frozen=True)
class Gap:
    """Between passages: the end of a paragraph, or a pause of so many seconds."""

    seconds: float | None = None


def passages_of(
    sentences: Iterable[Sentence], wording: Wording, script: Script, *, quick_start: bool
) -> Iterator[Passage | Gap]:
    """A passage is given as soon as no further text could change it."""
    waiting: list[Word] = []
    said = 0 if quick_start else script.longest
    for sentence in sentences:
        words = wording.words(sentence.text)
        is_alone = not (said or waiting) and sentence.ending == "flush"
        said = script.longest if is_alone and 0 < _length(words) <= _CLAUSE else said
        waiting += words if sentence.ending == "none" else ending_with(words, Break.SENTENCE)
        is_closed = sentence.ending in ("paragraph", "flush") or sentence.pause is not None
        is_closed |= sentence.ending == "sentence" and not (script.packs and said)
        while waiting:
            wanted = min(script.first + _GROWTH * said, script.longest)
            most = min(max(wanted * _STRETCH, _CLAUSE * bool(said)), script.longest)
            if _length(waiting) <= most and not is_closed:
                break
            if is_closed:
                waiting[-1] = replace(waiting[-1], after=Break.SENTENCE)
            count = _best_cut(waiting, wanted, most)
            passage, waiting, said = Passage(waiting[:count]), waiting[count:], said + _length(waiting[:count])
            if any(one.isalnum() for one in passage.spoken):
                yield passage
        if sentence.ending == "paragraph" or sentence.pause is not None:
            yield Gap(sentence.pause)


def _length(words: list[Word]) -> int:
    return sum(one.length for one in words)


def _best_cut(words: list[Word], wanted: float, most: float) -> int:
    """How many words to take: up to the best kind of break, and of those the last that fits."""
    ends = list(itertools.takewhile(lambda end: end <= most, itertools.accumulate(one.length for one in words)))

    def merit(index: int) -> tuple[float, ...]:
        kind, end = words[index].after, ends[index]
        is_scrap = end < wanted / 4 and kind < Break.SENTENCE
        is_usable = not is_scrap and (end <= wanted or kind >= Break.CLAUSE)
        is_last = index == len(words) - 1 and kind == Break.SENTENCE
        return is_usable, min(kind, Break.CLAUSE), end <= wanted * _STRETCH, kind, is_last, -abs(end - wanted), index

    return max(range(len(ends)), key=merit, default=0) + 1


def split_at_sentences(passage: Passage, longest: int) -> list[Passage]:
    """And further where a sentence is longer than that."""
    parts, words = [], passage.words
    while words:
        count = next((n for n, one in enumerate(words, 1) if one.after == Break.SENTENCE), len(words))
        if (length := _length(words[:count])) > longest:
            count = _best_cut(words[:count], length / -(-length // longest), longest)
        parts.append(Passage(words[:count]))
        words = words[count:]
    return parts
