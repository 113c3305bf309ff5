"""Turns a first attempt at a window into final segments, and redoes what looks wrong.

The first attempt is on the short context, in a batch. Then, in this order:
1. A window in two languages is cut, and each side starts again.
2. A window without speech gives nothing.
3. One that loops or is unsure is redone at full context. If it still loops it is cut up, which also gets a phrase
   right that really was said twenty times. If it is too short to cut, or still unsure, it is sampled.
4. One whose prompt has made it skip its opening is redone without that.
5. Speech that no cue covers, and a cue with too few words for its speech, are transcribed by themselves.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher

from hearsee.stt.alignment import with_words
from hearsee.stt.cues import Cue, read_cues, snap_to_speech
from hearsee.stt.decoding import Attempt, decode
from hearsee.stt.features import FRAME_RATE
from hearsee.stt.openings import with_its_opening
from hearsee.stt.prompts import Request, Said, with_lead
from hearsee.stt.segments import Decoding, Segment, letters_of
from hearsee.stt.voice import confirm, spans
from hearsee.stt.whisper.context import Context
from hearsee.stt.whisper.model import Whisper, speech_scores
from hearsee.stt.windows import Window

# Mean log-probabilities of tokens.
_UNSURE = -1.0  # as in OpenAI's decoder
_WRONG = -1.2  # worth sampling; above it the audio is merely hard, and samples are no better
_CONFIDENT = -0.6  # for text that has other evidence against it

_SURE = -0.9  # of one token at the end of a draft

_CLEARLY_SPEECH = 0.55  # a score of the listener that music and clatter seldom reach
_TEMPERATURES = (0.2, 0.5, 0.8)  # sampled together, in one batch if the model has room
_MOST_RESCUES = 3  # passes within passes

# Frames.
_SHORTEST_HALF = 100
_LOOP_PIECE = 450  # in a longer one, Whisper miscounts a phrase that really is repeated
_SKIPPED_SPEECH = 80  # uncovered speech that is worth another pass
_LONG_GAP = 300  # a cue must not stay up through this much without speech
_SPARSE = 42  # speech for each token; ordinary talk has 15 to 35
_SHORTEST_SPARSE = 300


@dataclass(frozen=True)
class Reviewer:
    model: Whisper
    reference: bool  # plain greedy search at full context, as other implementations do
    skip_silence: bool
    request: Request = field(default_factory=Request)
    words: bool = False
    check: Callable[[], None] = lambda: None  # called before each step; it may wait, or raise to abandon the work

    def prepare(
        self, window: Window, language: str | None, earlier: Sequence[int] = (), said: Sequence[Said] = ()
    ) -> Attempt:
        """Encode a window after what was just `said`. The attempt marks only speech that the encoder confirms."""
        self.check()
        whole, lead = with_lead(window, said, self.model.spec.first_timestamp)
        context = Context.full() if self.reference else self.model.short_context(len(whole))
        encoded = self.model.encode_window(whole, context)
        encoded["cross_positions"] = encoded["cross_positions"] - lead.positions
        request = replace(self.request, earlier=tuple(earlier))
        attempt = Attempt(window, encoded, language, look_ahead=not self.reference, request=request, lead=lead)
        if self.skip_silence:
            speech, score = confirm(window.speech, speech_scores(encoded, len(window)))
            attempt.window, attempt.faint = replace(window, speech=speech), score < _CLEARLY_SPEECH
        return attempt

    def transcribe(self, window: Window, language: str | None, rescues: int = 0) -> list[Segment]:
        if not window.speech.any():
            return []
        return self.finish([self.prepare(window, language)], rescues)[0]

    def finish(self, attempts: Sequence[Attempt], rescues: int = 0) -> list[list[Segment]]:
        """Decode prepared windows together, and give the segments of each. `rescues` counts passes that missed them."""
        if spoken := [attempt for attempt in attempts if attempt.window.speech.any()]:
            decode(self.model, spoken, self.check)
        return [self._settle(attempt, rescues) if attempt.window.speech.any() else [] for attempt in attempts]

    def glance(self, attempt: Attempt) -> list[Segment]:
        """As `finish`, for speech that goes on: nothing is redone, and guesses at its broken last word go."""
        if not attempt.window.speech.any():
            return []
        decode(self.model, [attempt], self.check)
        draft, vocabulary = attempt.draft, self.model.vocabulary
        tokens = list(draft.without_loop())
        while tokens and (draft.log_probs[len(tokens) - 1] < _SURE or not _is_wordy(vocabulary.utf8(tokens[-1:]))):
            tokens.pop()
        if _is_speechless(attempt):
            return []
        cues = read_cues(self.model, tokens, draft.log_probs, len(attempt.window))
        return [_segment(cue, attempt) for cue in cues if not _is_invented(cue, attempt.window)]

    def _settle(self, attempt: Attempt, rescues: int) -> list[Segment]:
        window, language = attempt.window, attempt.language
        if attempt.language_cut is not None:
            return self._in_two(window, None, rescues, attempt.language_cut)
        if _is_speechless(attempt) or (rescues and attempt.draft.mean_log_prob < _UNSURE):
            return []
        # Earlier text can set a loop going or make a window seem done, so every retry goes without it.
        if _looks_wrong(attempt, _UNSURE) and (
            attempt.request.earlier or not (self.reference or self.model.reads_samples)
        ):
            again = Attempt(
                window,
                self.model.encode_window(window, Context.full()),
                language,
                look_ahead=True,
                request=self.request,
            )
            decode(self.model, [again], self.check)
            attempt = max(again, attempt, key=_merit)
        if attempt.request.earlier or attempt.request.hotwords:
            attempt = with_its_opening(self.model, attempt, self.check)
        if attempt.draft.loops and _can_halve(window):
            pieces = window.pieces(min(_LOOP_PIECE, len(window) - 1), _SHORTEST_HALF)
            return self._in_pieces(window, pieces, language, rescues)
        if _looks_wrong(attempt, _WRONG):
            samples = [
                Attempt(window, attempt.encoded, language, temperature, request=self.request, lead=attempt.lead)
                for temperature in _TEMPERATURES
            ]
            for first in range(0, len(samples), self.model.batch_rows):
                decode(self.model, samples[first : first + self.model.batch_rows], self.check)
            attempt = max(attempt, *samples, key=_merit)

        draft = attempt.draft
        cues = read_cues(self.model, draft.without_loop(), draft.log_probs, len(window), draft.origin)
        cues = [cue for cue in cues if not _is_invented(cue, window)]
        if not draft.ended and _can_halve(window):
            cues = [cue for cue in cues if cue.closed]
        if not cues:
            return self._in_two(window, language, rescues) if _can_halve(window) and not attempt.faint else []
        cues = snap_to_speech(cues, window.speech)
        cues = with_words(self.model, attempt.encoded, draft, window, cues) if self.words else cues
        # If the tokens ran out, the sentence that was left open starts a new window.
        done = len(window) if draft.ended or draft.loops else cues[-1].last
        rest = self.transcribe(window.part(done, len(window)), language, rescues)
        return self._cover(window.part(0, done), attempt, cues, rescues) + rest

    def _in_two(self, window: Window, language: str | None, rescues: int, cut: int | None = None) -> list[Segment]:
        if cut is None:
            margin = max(_SHORTEST_HALF, len(window) // 4)
            cut = window.best_cut(margin, len(window) - margin)
        return self._in_pieces(window, [(0, cut), (cut, len(window))], language, rescues)

    def _in_pieces(
        self, window: Window, pieces: Iterable[tuple[int, int]], language: str | None, rescues: int
    ) -> list[Segment]:
        return [segment for piece in pieces for segment in self.transcribe(window.part(*piece), language, rescues)]

    def _cover(self, window: Window, attempt: Attempt, cues: Sequence[Cue], rescues: int) -> list[Segment]:
        """The cues as segments, with whatever a second pass finds between and under them."""
        may_rescue, language = rescues < _MOST_RESCUES, str(attempt.language)
        segments: list[Segment] = []
        for before, cue in zip([None, *cues], [*cues, None], strict=True):
            gap = window.part(before.last if before else 0, cue.first if cue else len(window))
            if may_rescue and gap.speech.sum() >= _SKIPPED_SPEECH:
                found = self.transcribe(gap, language, rescues + 1)
                segments += [segment for segment in found if not _repeats(segment, filter(None, [before, cue]))]
            if cue:
                span = window.part(cue.first, cue.last)
                segment = _segment(cue, attempt)
                segments += (may_rescue and self._unstretch(span, cue, language, rescues + 1)) or [segment]
        return segments

    def _unstretch(self, span: Window, cue: Cue, language: str, rescues: int) -> list[Segment]:
        """Better segments for a cue that bridges music or has skipped a sentence, or else none."""
        pause = max(spans(~span.speech).tolist(), key=lambda pause: pause[1] - pause[0], default=(0, 0))
        if pause[1] - pause[0] >= _LONG_GAP:
            found, enough = self._in_two(span, language, rescues, sum(pause) // 2), 0.8
        elif span.speech.sum() >= max(_SHORTEST_SPARSE, _SPARSE * cue.tokens):
            pieces = span.pieces(max(len(span) // 3, _SHORTEST_SPARSE - 1), _SHORTEST_HALF)
            found, enough = self._in_pieces(span, pieces, language, rescues), 1.25
        else:
            return []
        return found if sum(len(letters_of(one.text)) for one in found) >= enough * len(letters_of(cue.text)) else []


def _segment(cue: Cue, attempt: Attempt) -> Segment:
    start, end = ((attempt.window.start + min(one, len(attempt.window))) / FRAME_RATE for one in (cue.first, cue.last))
    tokens = [attempt.draft.tokens[place] for place, _ in cue.parts]
    decoding = Decoding(
        attempt.window.start, cue.marks, tokens, cue.mean_log_prob, attempt.no_speech, attempt.temperature
    )
    segment = Segment(start, end, " ".join(cue.text.split()), str(attempt.language), decoding=decoding)
    return segment.of_words(cue.words) if cue.words else segment


def _is_wordy(content: bytes) -> bool:
    """Not a timestamp or punctuation."""
    return not content.isascii() or any(map(str.isalnum, content.decode()))


def _can_halve(window: Window) -> bool:
    return len(window) > 2 * _SHORTEST_HALF


def _merit(attempt: Attempt) -> tuple[bool, float]:
    return not attempt.draft.loops, attempt.draft.mean_log_prob


def _looks_wrong(attempt: Attempt, least: float) -> bool:
    return attempt.draft.loops or attempt.draft.mean_log_prob < least


def _is_speechless(attempt: Attempt) -> bool:
    """It takes two signs, since each alone also shows on real speech. A repeated phrase shows both of the decoder's."""
    if attempt.faint:
        return attempt.no_speech > 0.6 or attempt.wordless > 0.6 or _looks_wrong(attempt, _UNSURE)
    return attempt.no_speech > 0.8 and attempt.draft.mean_log_prob < _UNSURE


def _is_invented(cue: Cue, window: Window) -> bool:
    """Unsure text where nobody speaks, such as in the padding after the window."""
    return cue.mean_log_prob < _CONFIDENT and not window.speech[cue.first : cue.last].any()


def _repeats(segment: Segment, neighbours: Iterable[Cue]) -> bool:
    """Whether this is part of a neighbouring cue whose time was too short. All of that cue again is a real repeat."""
    new = letters_of(segment.text)
    longer = (old for cue in neighbours if len(new) < 0.9 * len(old := letters_of(cue.text)))
    matchers = (SequenceMatcher(None, new, old, autojunk=False) for old in longer)
    return any(
        sum(block.size for block in matcher.get_matching_blocks() if block.size > 2) >= 0.7 * len(new)
        for matcher in matchers
    )
