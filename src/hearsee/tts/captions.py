"""Captions for speech, in the words as they were written."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from hearsee.errors import MediaError
from hearsee.media.output import atomic_file
from hearsee.stt.formats import FORMATS
from hearsee.stt.segments import Segment
from hearsee.tts.model import EXPRESSION
from hearsee.tts.text.passages import Passage, split_at_sentences

_LONGEST = 84  # as the model counts: two lines of a subtitle
_FORMATS = {FORMATS[name].extension: FORMATS[name] for name in ("srt", "vtt")}


def captions_for(passage: Passage, start: float, end: float, language: str | None) -> list[Segment]:
    """The model does not tell when it says a word, so a passage's time is shared out by the length of its words."""
    parts = split_at_sentences(passage, _LONGEST)
    marks = [0, *itertools.accumulate(sum(word.length for word in one.words) for one in parts)]
    times = [start + (end - start) * mark / marks[-1] for mark in marks]
    captions: list[Segment] = []
    for part, (first, last) in zip(parts, itertools.pairwise(times), strict=True):
        if text := " ".join(EXPRESSION.sub("", part.written).split()):
            captions.append(Segment(first, last, text, language or ""))
    return captions


def is_caption_path(path: Path) -> bool:
    return path.suffix.lower() in _FORMATS


@contextmanager
def caption_file(path: Path) -> Iterator[Callable[[Iterable[Segment]], None]]:
    """A function that adds captions. The file appears when the block ends without an error."""
    if not is_caption_path(path):
        raise MediaError(f"{path}: captions must end in {' or '.join(_FORMATS)}")
    form, numbers = _FORMATS[path.suffix.lower()], itertools.count(1)
    with atomic_file(path) as file:

        def write(captions: Iterable[Segment]) -> None:
            file.write("".join(form.cue(next(numbers), one) for one in captions if form.cue).encode(errors="replace"))

        file.write(form.head.encode())
        yield write
