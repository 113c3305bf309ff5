"""Turns a first attempt at a window into final segments, and redoes what looks wrong.

The first attempt is greedy, on the short context, in a batch. Then, in this order:
1. A window in two languages is cut, and each side starts again.
2. A window without speech gives nothing.
3. One that loops or is unsure is redone at full context. If it still loops it is cut in two, which also gets a phrase
   right that really was said twenty times. If it is too short to cut, or still unsure, it is sampled.
4. Speech that no cue covers is transcribed by itself.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

from hearsee.stt.cues import Cue, read_cues, snap_to_speech
from hearsee.stt.decoding import Attempt, decode
from hearsee.stt.features import FRAME_RATE
from hearsee.stt.results import Segment
from hearsee.stt.whisper.context import Context
from hearsee.stt.whisper.model import Whisper
from hearsee.stt.windows import Window

_UNSURE = -1.0  # mean log-probability, as in OpenAI's decoder
_CONFIDENT = -0.6  # the same, for text that has other evidence against it
_TEMPERATURES = (0.2, 0.5, 0.8)  # sampled together, in one batch
_SHORTEST_HALF = 100  # frames
_SKIPPED_SPEECH = 120  # frames of uncovered speech that are worth another pass
_MOST_RESCUES = 4  # passes within passes


@dataclass(frozen=True)
class Reviewer:
    model: Whisper
    full_context: bool  # whether first attempts use it

    def prepare(self, window: Window, language: str | None) -> Attempt:
        context = Context.full() if self.full_context else Context.short(len(window))
        return Attempt(window, self.model.encode(window.levelled(), context), language)

    def transcribe(self, window: Window, language: str | None, rescues: int = 0) -> list[Segment]:
        if not window.speech.any():
            return []
        attempt = self.prepare(window, language)
        decode(self.model, [attempt])
        return self.settle(attempt, rescues)

    def settle(self, attempt: Attempt, rescues: int = 0) -> list[Segment]:
        """The segments of a decoded first attempt. `rescues` counts the passes that had skipped this window."""
        window, language = attempt.window, attempt.language
        if attempt.language_cut is not None:
            return self._in_two(window, attempt.language_cut, None, rescues)
        if _is_speechless(attempt):
            return []
        if _looks_wrong(attempt) and not self.full_context:
            again = Attempt(window, self.model.encode(window.levelled(), Context.full()), language)
            decode(self.model, [again])
            attempt = max(again, attempt, key=_merit)
        if attempt.draft.loops and len(window) > 2 * _SHORTEST_HALF:
            margin = max(_SHORTEST_HALF, len(window) // 4)
            return self._in_two(window, window.best_cut(margin, len(window) - margin), language, rescues)
        if _looks_wrong(attempt) and not rescues:
            samples = [Attempt(window, attempt.encoded, language, temperature) for temperature in _TEMPERATURES]
            decode(self.model, samples)
            attempt = max(attempt, *samples, key=_merit)
        if rescues and (attempt.draft.mean_log_prob < _CONFIDENT or attempt.draft.loops):
            return []
        return self._cover(attempt, rescues)

    def _in_two(self, window: Window, cut: int, language: str | None, rescues: int) -> list[Segment]:
        halves = window.part(0, cut), window.part(cut, len(window))
        return [segment for half in halves for segment in self.transcribe(half, language, rescues)]

    def _cover(self, attempt: Attempt, rescues: int) -> list[Segment]:
        window, draft = attempt.window, attempt.draft
        cues = read_cues(self.model, draft.without_loop(), draft.log_probs, len(window))
        if not draft.ended and len(cues) > 1 and not cues[-1].closed:
            cues.pop()  # stopped in mid-sentence, which the pass over the rest will hear whole
        elif not draft.ended and not draft.loops and len(window) > 2 * _SHORTEST_HALF:
            margin = max(_SHORTEST_HALF, len(window) // 4)
            return self._in_two(window, window.best_cut(margin, len(window) - margin), attempt.language, rescues)
        cues = snap_to_speech([cue for cue in cues if not _is_invented(cue, window)], window.speech)

        segments: list[Segment] = []
        for before, after in zip([None, *cues], [*cues, None], strict=True):
            gap = window.part(before.last if before else 0, after.first if after else len(window))
            if cues and gap.speech.sum() >= _SKIPPED_SPEECH and rescues < _MOST_RESCUES:
                neighbours = [cue for cue in (before, after) if cue]
                found = self.transcribe(gap, attempt.language, rescues + 1)
                segments += [segment for segment in found if not _repeats(segment, neighbours)]
            if after:
                start, end = ((window.start + frame) / FRAME_RATE for frame in (after.first, after.last))
                segments.append(Segment(start, end, " ".join(after.text.split()), str(attempt.language)))
        return segments


def _merit(attempt: Attempt) -> tuple[bool, float]:
    return not attempt.draft.loops, attempt.draft.mean_log_prob


def _looks_wrong(attempt: Attempt) -> bool:
    return attempt.draft.loops or attempt.draft.mean_log_prob < _UNSURE


def _is_speechless(attempt: Attempt) -> bool:
    return attempt.no_speech > 0.6 and attempt.draft.mean_log_prob < _UNSURE


def _is_invented(cue: Cue, window: Window) -> bool:
    """Unsure text where nobody speaks, such as in the padding after the window."""
    return cue.mean_log_prob < _CONFIDENT and not window.speech[cue.first : cue.last].any()


def _repeats(segment: Segment, neighbours: Sequence[Cue]) -> bool:
    """Whether a neighbouring cue has these words already, and only its time was too short."""
    new = _letters(segment.text)
    matchers = (SequenceMatcher(None, new, _letters(cue.text), autojunk=False) for cue in neighbours)
    return any(
        sum(block.size for block in matcher.get_matching_blocks() if block.size > 2) >= 0.7 * len(new)
        for matcher in matchers
    )


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold()))
