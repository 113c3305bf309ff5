"""Cuts segments into cues and lines that fit a screen, at the places where a reader would pause."""

import math
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise

from hearsee.stt.options import SubtitleOptions
from hearsee.stt.segments import UNSPACED, Segment, Word, space_between

_LINE, _DURATION = 42, 7.0  # columns and seconds, as in the streaming services' style guides
_SHORTEST = 0.8  # seconds that a cue stays up, if the next one leaves room
_PAUSE = 1.0  # seconds of silence that no cue spans
_BREATH = 0.3  # seconds: a gap that is as good a place to cut as a comma
_LONGEST_RUN = 60  # seconds of segments that are cut together
_MOST_WORDS = 100  # in a cue, whatever the limits

_CLOSERS = r"[\"'”’»)\]」』）]*\s*$"
_SENTENCE_END = re.compile(rf"(?<!\b[A-Z])(?<!\b(?:Mr|Ms|Dr|St))(?<!\bMrs)[.!?…。！？؟।]{_CLOSERS}")
_CLAUSE_END = re.compile(rf"[,;:—–、，；：،؛]{_CLOSERS}")
_LETTER = rf"{UNSPACED.pattern}[\u0e31\u0e33-\u0e3a\u0e47-\u0e4e\u3001\u3002\uff01\uff0c\uff1f」』）]*"
_WORD = re.compile(rf" ?(?:{_LETTER}|(?:(?!{UNSPACED.pattern})\S)+)")
_UNSPACED_CUTS = [  # the characters on both sides, and the cost of a cut between them
    (
        r".[ぁぃぅぇぉっゃゅょんァィゥェォッャュョー々的了们]|[\d「『（].|[ァ-ー]{2}",
        3.0,
    ),  # within a syllable, date or word
    (r"[ぁ-ゟ][^ぁ-ゟ]|[的了].", 0.8),  # after a particle or an ending
    (r".[ぁ-ゟ]", 2.0),  # before one
]
_LEADING_WORDS = {  # English words that belong with what follows them
    *("and", "but", "or", "so", "because", "that", "which", "who", "when", "while", "where", "if", "than"),
    *("since", "until", "after", "before", "although", "unless", "through", "without"),
    *("with", "from", "for", "into", "about", "to", "in", "on", "at", "of", "by", "as"),
}


def laid_out(segments: Iterable[Segment], options: SubtitleOptions, screen_lines: int) -> Iterator[Segment]:
    """Lazily. A format with no `screen_lines` keeps only to the limits that were named."""
    usual = (_LINE, screen_lines, _DURATION) if screen_lines else (0, 1, 0)
    named = options.max_line_length, options.max_lines, options.max_duration
    width, lines, seconds = ((its if one is None else one) or math.inf for one, its in zip(named, usual, strict=True))
    if width == seconds == math.inf:
        return iter(segments)
    if screen_lines < 2:  # the lines would be joined again
        width, lines = width * lines, 1
    cues = (cue for run in _runs(segments) for cue in _Cutter(run, width, lines, seconds, bool(screen_lines)).cues())
    return _held(cues, min(_SHORTEST, seconds)) if screen_lines else cues


def _has_true_words(segment: Segment) -> bool:
    """Not so if someone has corrected the text or moved the times."""
    rebuilt = segment.words and segment.of_words(segment.words)
    return bool(rebuilt) and rebuilt == segment


def _runs(segments: Iterable[Segment]) -> Iterator[Segment]:
    """Joins segments where the model broke off in mid-sentence."""
    run: Segment | None = None
    for one in segments:
        words = one.words if _has_true_words(one) else None
        if run and run.words and words and _goes_on(run, one):
            first = replace(words[0], text=space_between(run.text, one.text) + words[0].text.lstrip())
            run = run.of_words([*run.words, first, *words[1:]])
        else:
            yield from [run] if run else []
            run = replace(one, words=words)
        if not words or _SENTENCE_END.search(run.text[-20:]):
            yield run
            run = None
    yield from [run] if run else []


def _goes_on(run: Segment, one: Segment) -> bool:
    is_near = 0 <= one.start - run.end < _PAUSE and one.end - run.start < _LONGEST_RUN
    return is_near and (one.speaker, one.language) == (run.speaker, run.language)


def _held(cues: Iterable[Segment], seconds: float) -> Iterator[Segment]:
    """A short cue stays up into the pause after it, so that it can be read."""
    short = None
    for cue in cues:
        if short:
            yield replace(short, end=max(short.end, min(round(short.start + seconds, 3), cue.start)))
        short = cue if cue.end - cue.start < seconds else None
        yield from [] if short else [cue]
    yield from [short] if short else []


def _columns(text: str) -> int:
    """Chinese, Japanese and Korean characters are twice as wide, and accents take no room."""
    if text.isascii():
        return len(text)
    return sum(1 + (unicodedata.east_asian_width(one) in "WF") for one in text if unicodedata.category(one) != "Mn")


def _spread(segment: Segment) -> list[Word]:
    """Where the times of words are unknown, each gets a share by its length."""
    texts = _WORD.findall(" ".join(segment.text.split()))
    ends = [0, *accumulate(map(len, texts))]
    times = [round(segment.start + (segment.end - segment.start) * one / (ends[-1] or 1), 3) for one in ends]
    return [Word(start, end, text, 1) for text, (start, end) in zip(texts, pairwise(times), strict=True)]


def awkwardness(before: Word, after: Word) -> float:
    """Of a cut between two words: 0 after a sentence, and about 1 in the middle of a phrase."""
    if _SENTENCE_END.search(before.text):
        return 0
    if _CLAUSE_END.search(before.text):
        return 0.3
    last, first = before.text.strip(), after.text.strip()
    if not after.text[:1].isspace():
        cost = next((its for pattern, its in _UNSPACED_CUTS if re.fullmatch(pattern, last[-1:] + first[:1])), 1.3)
    elif last.lower() in _LEADING_WORDS or (len(last) <= 3 and last.isascii()) or last.endswith("."):
        cost = 1.5  # in most languages, short words are articles and prepositions
    else:
        cost = 0.7 if first.lower() in _LEADING_WORDS else 1.1
    return cost - 0.6 * min(max(after.start - before.end, 0) / _BREATH, 1)


class _Cutter:
    """Finds the cheapest cuts through a run. Place i is before word i."""

    def __init__(self, run: Segment, width: float, lines: float, seconds: float, is_for_screen: bool) -> None:
        self._label = len(run.label) * is_for_screen
        self._run, self._width, self._lines = run, width, lines
        self._words = words = run.words or _spread(run)
        self._seconds = seconds if run.words else math.inf  # a guessed time is no reason to cut
        self._ends = [0, *accumulate(_columns(one.text) for one in words)]
        self._costs = [0, *(awkwardness(*pair) for pair in pairwise(words)), 0]

    def cues(self) -> list[Segment]:
        words, run = self._words, self._run
        best: list[tuple[float, int, Sequence[int]]] = [(0, 0, ())]  # by a cue's end: the cost, its start, its lines
        for last in range(1, len(words) + 1):
            options, inner = [], 0.0
            for first in range(last - 1, max(last - _MOST_WORDS, 0) - 1, -1):
                cost, borders = self._wrapped(first, last, self._lines)
                if first < last - 1:
                    gap, seconds = words[first + 1].start - words[first].end, words[last - 1].end - words[first].start
                    if cost == math.inf or gap >= _PAUSE or seconds > self._seconds:
                        break
                    inner += 0.7 * (self._costs[first + 1] == 0)  # a sentence is best in a cue of its own
                scrap = max(0, 1 - self._length(first, last) / min(self._width * self._lines / 3, 25))
                options.append((best[first][0] + 0.6 + self._costs[last] + cost + inner + scrap, first, borders))
            best.append(min(options, key=lambda option: option[0]))
        cues, last = [], len(words)
        while last:
            _, first, borders = best[last]
            cue = run.of_words(words[first:last])
            text = "\n".join(run.of_words(words[a:b]).text for a, b in pairwise(borders))
            end = min(cue.end, round(cue.start + self._seconds, 3)) if self._seconds < math.inf else cue.end
            cues.append(replace(cue, end=end, text=text, words=run.words and cue.words))
            last = first
        return cues[::-1]

    def _length(self, first: int, last: int) -> int:
        return self._ends[last] - self._ends[first] - self._words[first].text[:1].isspace()

    def _wrapped(self, first: int, last: int, lines: float, *, is_top: bool = True) -> tuple[float, Sequence[int]]:
        """The cost of the best lines, and their borders. A word that is longer than a line gets one to itself."""
        label = self._label * is_top
        whole = label + self._length(first, last)
        if whole <= self._width or last == first + 1:
            return 0, (first, last)
        places = range(first + 1, last if lines > 1 else 0)
        fitting = [one for one in places if label + self._length(first, one) <= self._width] or places[:1]
        if fitting and self._length(fitting[-1], last) > self._width:  # two lines are too few, so this one is filled
            cost, borders = self._wrapped(fitting[-1], last, lines - 1, is_top=False)
            return cost + 0.5, (first, *borders)
        options = [
            (0.8 * self._costs[one] ** 2 + 1.5 * (1 - 2 * rest / whole) ** 2, (first, one, last))
            for one in fitting
            if (rest := self._length(one, last)) <= self._width
        ]
        return min(options, default=(math.inf, (first, last)))
