"""The public face of live captions."""

import os
from collections.abc import Callable
from dataclasses import fields
from itertools import pairwise
from typing import Any

import numpy as np

from hearsee.errors import MediaError, OptionError
from hearsee.live.captions import Caption
from hearsee.live.options import DEFAULT_MODEL, ListenOptions
from hearsee.live.utterances import LONGEST, Utterances
from hearsee.media.arrays import Array
from hearsee.media.effects import Resampler
from hearsee.media.replacements import Replacements
from hearsee.stt.decoding import is_sure
from hearsee.stt.features import FRAME_RATE, SAMPLE_RATE
from hearsee.stt.job import tokens_of
from hearsee.stt.options import RecognitionOptions, WhisperOptions
from hearsee.stt.recording import blocks_of
from hearsee.stt.results import Transcript
from hearsee.stt.review import Reviewer, Said
from hearsee.stt.segments import Segment
from hearsee.stt.subtitles import awkwardness
from hearsee.stt.transcriber import Transcriber
from hearsee.stt.voice import spans
from hearsee.stt.windows import Window

# Lengths are in frames of 10 ms.
_BETWEEN_DRAFTS = 35
_LEAST_SPEECH = 25  # for a first draft
_LIKELY_OVER = 22  # silence after which the final text is prepared, so that it is ready when the wait is over
_SAME_END = 6  # by which detection may revise the end of speech without that text being made again
_EARLIEST_CUT, _LATEST_CUT = 500, LONGEST - 100  # the model is unsure of the last second
_MEMORY = 1000  # silence after which earlier lines are no longer shown to the model
_LEAD = 1500  # of the last lines, which the model hears again before a final one
_MOST_LEAD_TOKENS = 120


class Listener:
    """Turns a stream of sound into captions. It has no threads of its own, and one thread at a time may use it.

    `model` is a `Transcriber`, which several listeners may share, or what that takes, with its options. The others
    are `sample_rate`, `language`, `translate`, `prompt`, `hotwords`, `wait`, `replacements` and `mask`.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | Transcriber = DEFAULT_MODEL,
        *,
        notify: Callable[[str], None] = lambda stage: None,
        **options: Any,
    ) -> None:
        engine = {one.name: options.pop(one.name) for one in fields(WhisperOptions) if one.name in options}
        if engine and isinstance(model, Transcriber):
            raise OptionError(f"{next(iter(engine))} is an option of the Transcriber, which is already made")
        settings = ListenOptions(**options)
        masked = settings.mask.split(",") if isinstance(settings.mask, str) else settings.mask or ()
        stars = {word.lower(): "*" * len(word) for one in masked if (word := one.strip())}
        self._edits = Replacements(settings.replacements), Replacements(stars)
        self._transcriber = model if isinstance(model, Transcriber) else Transcriber(model, notify=notify, **engine)
        self._settings = self._transcriber.settings(
            {one.name: getattr(settings, one.name) for one in fields(RecognitionOptions)}
        )
        whisper = self._transcriber.with_reviewer(self._settings, lambda reviewer, _: reviewer.model)
        self._encode = whisper.vocabulary.encode
        self._utterances = Utterances(whisper.spec.mel_bins, round(settings.wait * FRAME_RATE))
        self._resample = Resampler(settings.sample_rate, SAMPLE_RATE)
        self._prompt = tokens_of(settings.prompt, self._encode)
        self._said: list[Said] = []  # the last lines, all in one language
        self._said_language, self._last_draft = "", 0
        self._can_lead = not whisper.reads_samples
        self._usual_language: str | None = None
        self._prepared: tuple[Window, list[Segment]] | None = None
        self._is_showing = self._is_paused = False
        self.sample_rate = settings.sample_rate

    @property
    def paused(self) -> bool:
        return self._is_paused

    def feed(self, samples: Array, *, drafts: bool = True) -> list[Caption]:
        """Hear the next mono samples, floats or int16. Gives the lines that ended in them, and at most one draft.

        Pass all that has arrived, so that a slow machine skips drafts and not sound. `drafts=False` skips them all.
        """
        if not isinstance(samples, np.ndarray):
            raise MediaError(f"samples must be a NumPy array, not {type(samples).__name__}")
        captions = []
        for block in map(self._resample, blocks_of(samples)):
            for first in range(0, len(block), SAMPLE_RATE):
                self._utterances.add(block[first : first + SAMPLE_RATE] * np.float32(not self._is_paused))
                while window := self._utterances.ended():
                    captions += self._final(*self._cut(window) if len(window) == LONGEST else (window, None))
        return captions + (self._draft() if drafts else [])

    def flush(self) -> list[Caption]:
        """End the line that is open, as at the end of the stream. Feeding may go on."""
        self._utterances.look()
        captions = []
        while found := self._utterances.current():
            captions += self._final(found[0])
        self._utterances.close(self._utterances.now)
        return captions + self._taken_back()

    def pause(self) -> list[Caption]:
        """As `flush`. Until `resume`, samples only move the clock on."""
        self._is_paused = True
        return self.flush()

    def resume(self) -> None:
        self._is_paused = False

    def _cut(self, window: Window) -> tuple[Window, list[Segment] | None]:
        """The first part of speech that goes on, up to a border between words and at best between sentences."""
        segments = self._heard(window, is_over=True)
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

    def _final(self, window: Window, segments: list[Segment] | None = None) -> list[Caption]:
        if segments is None:
            segments = (
                self._prepared[1] if self._prepared and self._is_prepared(window) else self._heard(window, is_over=True)
            )
        self._utterances.close(window.end)
        self._prepared = None
        if segments and self._can_lead:
            tokens = tokens_of(" ".join(one.text for one in segments), self._encode)
            self._said = [*self._said * (segments[0].language == self._said_language), (window, tokens)]
            self._said_language = segments[-1].language
            while (
                sum(len(one) for one, _ in self._said) > _LEAD
                or sum(len(its) for _, its in self._said) > _MOST_LEAD_TOKENS
            ):
                del self._said[0]
        return self._captions(segments, window, final=True)

    def _draft(self) -> list[Caption]:
        if not (found := self._utterances.current()):
            return self._taken_back()
        (window, silence), now = found, self._utterances.now
        if silence >= _LIKELY_OVER and not self._is_prepared(window):
            self._prepared = window, (segments := self._heard(window, is_over=True))
        elif (
            silence < _LIKELY_OVER // 2
            and now - self._last_draft >= _BETWEEN_DRAFTS
            and window.speech.sum() >= _LEAST_SPEECH
        ):
            segments = self._heard(window, is_over=False)
        else:
            return []
        self._last_draft = now
        is_kept = not segments and silence < _LIKELY_OVER  # while speech goes on, the draft before is better than none
        return [] if is_kept else self._captions(segments, window, final=False)

    def _is_prepared(self, window: Window) -> bool:
        """Whether the text that was made ahead covers all its speech, and no more."""
        if not self._prepared:
            return False
        old, (first, last) = self._prepared[0], spans(window.speech)[[0, -1], [0, 1]] + window.start
        return bool(old.start <= first and last + _SAME_END <= old.end <= window.end + _LIKELY_OVER)

    def _heard(self, window: Window, *, is_over: bool) -> list[Segment]:
        is_led = is_over and self._said and window.start - self._said[-1][0].end < _MEMORY

        def recognise(reviewer: Reviewer, language: str | None) -> list[Segment]:
            attempt = reviewer.prepare(window, language, self._prompt, self._said if is_led else ())
            attempt.usual_language, attempt.one_language = self._usual_language, not is_over
            segments = reviewer.finish([attempt])[0] if is_over else reviewer.glance(attempt)
            if is_led and segments and attempt.language != self._said_language:  # the lead has pulled it the wrong way
                segments = reviewer.transcribe(window, attempt.language)
            self._utterances.confirm(attempt.window)
            if is_over and segments and is_sure(attempt.language_odds):
                self._usual_language = segments[-1].language
            return segments

        return self._transcriber.with_reviewer(self._settings, recognise)

    def _captions(self, segments: list[Segment], window: Window, *, final: bool) -> list[Caption]:
        heard = Transcript.of(segments, 0)
        text = heard.text
        for edit in self._edits:
            text = " ".join(edit.applied(text).split())
        if not text:
            return self._taken_back()
        self._is_showing = not final
        start, end = (spans(window.speech)[[0, -1], [0, 1]] + window.start) / FRAME_RATE
        if final:
            start, end = segments[0].start, segments[-1].end
        words = [word for one in segments for word in one.words or ()] if text == heard.text else []
        return [Caption(text, final, float(start), float(end), heard.language, words if final and words else None)]

    def _taken_back(self) -> list[Caption]:
        was_showing, self._is_showing, now = self._is_showing, False, self._utterances.now / FRAME_RATE
        return [Caption("", False, now, now, None)] * was_showing
