"""Recognises one utterance after another, each in the light of those before it."""

from collections.abc import Callable
from itertools import pairwise

from hearsee.live.utterances import LONGEST
from hearsee.stt.features import FRAME_RATE
from hearsee.stt.languages import is_sure
from hearsee.stt.options import TranscribeOptions
from hearsee.stt.prompts import Said, tokens_of
from hearsee.stt.recogniser import PlacedModel, Recogniser
from hearsee.stt.review import Reviewer
from hearsee.stt.segments import Segment, letters_of
from hearsee.stt.subtitles import awkwardness
from hearsee.stt.windows import Window

# Lengths are in frames of 10 ms.
_EARLIEST_CUT, _LATEST_CUT = 500, LONGEST - 100  # the model is unsure of the last second
_MEMORY = 1000  # silence after which earlier lines are no longer shown to the model
_LEAD = 1500  # of the last lines, which the model hears again before a final one
_MOST_LEAD_TOKENS = 120
_SLIVER, _LETTER = 50, 5  # speech that may be only a part of a word; the least that a letter takes, past three


class Hearing:
    """`confirm` is given each window with only the speech that the encoder finds in it."""

    def __init__(self, model: PlacedModel, settings: TranscribeOptions, confirm: Callable[[Window], None]) -> None:
        self._model, self._recogniser, self._confirm = model, Recogniser(model, settings), confirm
        self._prompt = tokens_of(settings.prompt, model.vocabulary.encode)
        self._said: list[Said] = []  # the last lines, all in one language
        self._said_language = ""
        self._usual_language: str | None = None

    def heard(self, window: Window, *, is_over: bool) -> list[Segment]:
        is_led = is_over and self._said and window.start - self._said[-1][0].end < _MEMORY

        def recognise(reviewer: Reviewer) -> list[Segment]:
            attempt = reviewer.prepare(window, self._recogniser.language, self._prompt, self._said if is_led else ())
            attempt.usual_language, attempt.one_language = self._usual_language, not is_over
            segments = reviewer.finish([attempt])[0] if is_over else reviewer.glance(attempt)
            # The lead may pull it into the wrong language, or be said again.
            if is_led and segments and (attempt.language != self._said_language or _is_invented(segments, window)):
                segments = reviewer.transcribe(window, attempt.language)
            segments = [] if _is_invented(segments, window) else segments
            self._confirm(attempt.window)
            if is_over and segments and is_sure(attempt.language_odds):
                self._usual_language = segments[-1].language
            return segments

        return self._recogniser.run(recognise)

    def first_part(self, window: Window) -> tuple[Window, list[Segment] | None]:
        """The first part of speech that goes on, up to a border between words and at best between sentences."""
        segments = self.heard(window, is_over=True)
        words = [word for one in segments for word in one.words or ()]
        frames = [round((a.end + b.start) / 2 * FRAME_RATE) - window.start for a, b in pairwise(words)]
        costs = {
            index: awkwardness(*words[index : index + 2]) - one / LONGEST / 2
            for index, one in enumerate(frames)
            if _EARLIEST_CUT <= one <= _LATEST_CUT
        }
        if not costs:
            return window.part(0, window.best_cut(_EARLIEST_CUT, _LATEST_CUT)), None
        last = min(costs, key=costs.__getitem__)
        parts = [(one, [word for word in one.words or () if word in words[: last + 1]]) for one in segments]
        return window.part(0, frames[last]), [one.of_words(its) for one, its in parts if its]

    def remember(self, window: Window, segments: list[Segment]) -> None:
        """A final line."""
        if not segments or self._model.is_bundle:
            return
        tokens = tokens_of(" ".join(one.text for one in segments), self._model.vocabulary.encode)
        said = [*self._said * (segments[0].language == self._said_language), (window, tokens)]
        while sum(len(one) for one, _ in said) > _LEAD or sum(len(its) for _, its in said) > _MOST_LEAD_TOKENS:
            del said[0]
        self._said, self._said_language = said, segments[-1].language


def _is_invented(segments: list[Segment], window: Window) -> bool:
    """More than can be said in so short a sound. Whisper hears "Thank you." in a clipped syllable."""
    frames = window.speech.nonzero()[0]
    length = int(frames[-1] - frames[0]) if len(frames) else 0
    return length < _SLIVER and sum(len(letters_of(one.text)) for one in segments) > 3 + length / _LETTER
