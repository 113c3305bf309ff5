"""Finds sentences in text as it arrives. Where the text is cut into pieces makes no difference to them."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

import sentencex

from hearsee.errors import InputError
from hearsee.tts.options import LONGEST_PAUSE
from hearsee.tts.text import german
from hearsee.tts.text.markdown import BLOCK_START, without_markdown

Ending = Literal["none", "sentence", "paragraph", "flush"]

_LONGEST = 2000  # characters without an end, after which text is passed on as it is
_CONTEXT = 40  # characters before a full stop that tell an abbreviation from an end
_CLOSERS = "\"'”’»«“)\\]}*_」』】〉》）"
_OPENERS = "\"'“‘„«»(\\[¿¡*_"
_ENDS = re.compile(
    rf"""(?P<pause><(?:pause|break\s+time=)\s*["']?(?P<length>[0-9]*[.,]?[0-9]+)\s*(?P<unit>m?s)?["']?\s*/?>)
    |(?P<paragraph>\n[^\S\n]*\n|\n(?={BLOCK_START})|\f|\u2029)
    |(?P<doubtful>[.!?…؟।॥;;]+[{_CLOSERS}]*(?=\s{{1,8}}[{_OPENERS}]{{0,4}}[^\s{_OPENERS}]))
    |(?P<sure>[。！？]+[{_CLOSERS}]*(?=[^。！？{_CLOSERS}]))""",
    re.VERBOSE | re.IGNORECASE,
)
_NEXT_WORD = re.compile(rf"\s+[{_OPENERS}]*\S")
_HEADING = re.compile(r"\s*#{1,6} [^\n]*\n")
_TERMINAL_CODE = re.compile(r"\x1b\[[0-9;?]{0,32}[A-Za-z]")  # such as colours
_UNFINISHED = re.compile(r"(?:\r|\x1b(?:\[[0-9;?]{0,32})?)\Z")  # the start of a CRLF or of a terminal's code
_UNSEEN = re.compile("[\u00ad\u200b\u200e\u200f\u2060\ufeff\u202a-\u202e\u2066-\u2069\x00-\x08\x0e-\x1f\x7f]")


@dataclass(frozen=True)
class Sentence:
    text: str  # on one line; empty where only its ending counts
    ending: Ending
    pause: float | None = None  # seconds, if the text asks for one after it


def sentences_in(pieces: Iterable[str], language: str | None) -> Iterator[Sentence]:
    """An empty piece, and the end, flush: whatever has come is then said without waiting for more."""
    rest = held = ""
    for piece in pieces:
        if not isinstance(piece, str):
            raise InputError(f"the text must be a str, or an iterable of them, not {type(piece).__name__}")
        for start in range(0, len(piece), _LONGEST):  # so that a whole book is not copied for each sentence
            part = held + piece[start : start + _LONGEST]
            held = unfinished[0] if (unfinished := _UNFINISHED.search(part)) else ""
            rest += _UNSEEN.sub("", _TERMINAL_CODE.sub("", re.sub("\r\n?", "\n", part.removesuffix(held))))
            while found := _first(rest, language):
                sentence, rest = found
                yield sentence
        if not piece:
            yield _sentence(rest, "flush")
            rest = ""
    yield _sentence(rest, "flush")


def _first(text: str, language: str | None) -> tuple[Sentence, str] | None:
    """The first sentence, if it has surely ended, and the rest."""
    heading = _HEADING.match(text[:_LONGEST])
    for end in _ENDS.finditer(text, 0, heading.end() if heading else _LONGEST):
        before, after = text[: end.start()], text[end.end() :]
        if end["pause"]:
            seconds = float(end["length"].replace(",", ".")) / (1000 if (end["unit"] or "").lower() == "ms" else 1)
            if seconds > LONGEST_PAUSE:
                raise InputError(f"{end[0]}: a pause can be {LONGEST_PAUSE} s at most")
            return _sentence(before, "sentence", seconds), after
        if end["paragraph"]:
            return _sentence(before, "paragraph"), after
        if end["sure"] or _ends_sentence(before, end[0], text[end.end() : _LONGEST], language):
            return _sentence(before + end[0], "sentence"), after
    if heading:
        return _sentence(heading[0], "paragraph"), text[heading.end() :]
    if len(text) < _LONGEST:
        return None
    cut = text.rfind(" ", _LONGEST // 2, _LONGEST - _CONTEXT) + 1 or _LONGEST - _CONTEXT
    return _sentence(text[:cut], "none"), text[cut:]


def _ends_sentence(before: str, mark: str, after: str, language: str | None) -> bool:
    start = _NEXT_WORD.match(after)
    if not start or re.fullmatch(r"\s*[0-9]{1,3}", before):  # the number of an item
        return False
    if language == "de" and mark == "." and (number := re.search(r"(?<![\d.,:])\d{1,3}$", before)):
        is_undecided = re.fullmatch(r"\s+\w+", after)  # until all of the next word has come
        if is_undecided or german.is_ordinal(before[: number.start()], after):
            return False
    near = " ".join(f"{before[-_CONTEXT:]}{mark} {start[0][-1]}".split())
    last = sentencex.segment(language or "en", re.sub(f"[{_CLOSERS}{_OPENERS}]", "", near[:-1]) + near[-1])[-1]
    return bool(last.strip() == near[-1]) and not (near[-1].islower() and mark[-1] != ".")


def _sentence(text: str, ending: Ending, pause: float | None = None) -> Sentence:
    return Sentence(" ".join(without_markdown(text).split()), ending, pause)
