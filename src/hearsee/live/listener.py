"""The public face of live captions."""

import os
from collections.abc import Callable
from dataclasses import fields
from typing import Any

import numpy as np

from hearsee.errors import MediaError, OptionError
from hearsee.live.captions import Caption
from hearsee.live.hearing import Hearing
from hearsee.live.options import DEFAULT_MODEL, ListenOptions
from hearsee.live.utterances import LONGEST, Utterances
from hearsee.media.arrays import Array
from hearsee.media.effects import Resampler
from hearsee.media.replacements import Replacements
from hearsee.stt.features import FRAME_RATE, SAMPLE_RATE
from hearsee.stt.options import RecognitionOptions, TranscribeOptions, WhisperOptions
from hearsee.stt.recording import blocks_of
from hearsee.stt.results import Transcript
from hearsee.stt.segments import Segment
from hearsee.stt.transcriber import Transcriber
from hearsee.stt.voice import spans
from hearsee.stt.windows import Window

# Lengths are in frames of 10 ms.
_BETWEEN_DRAFTS = 35
_LEAST_SPEECH = 25  # for a first draft
_LIKELY_OVER = 22  # silence after which the final text is prepared, so that it is ready when the wait is over
_SAME_END = 6  # by which detection may revise the end of speech without that text being made again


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
        placed = (model if isinstance(model, Transcriber) else Transcriber(model, notify=notify, **engine)).placed
        shared = TranscribeOptions(**{one.name: getattr(settings, one.name) for one in fields(RecognitionOptions)})
        self._utterances = Utterances(placed.spec.mel_bins, round(settings.wait * FRAME_RATE))
        self._hearing = Hearing(placed, shared, self._utterances.confirm)
        self._resample, self._last_draft = Resampler(settings.sample_rate, SAMPLE_RATE), 0
        self._prepared: tuple[Window, list[Segment]] | None = None
        self._is_showing = self._is_paused = False
        self.sample_rate = settings.sample_rate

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
                    captions += self._final(
                        *self._hearing.first_part(window) if len(window) == LONGEST else (window, None)
                    )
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

    def _final(self, window: Window, segments: list[Segment] | None = None) -> list[Caption]:
        if segments is None:
            segments = (
                self._prepared[1]
                if self._prepared and self._is_prepared(window)
                else self._hearing.heard(window, is_over=True)
            )
        self._utterances.close(window.end)
        self._prepared = None
        self._hearing.remember(window, segments)
        return self._captions(segments, window, final=True)

    def _draft(self) -> list[Caption]:
        if not (found := self._utterances.current()):
            return self._taken_back()
        (window, silence), now = found, self._utterances.now
        if silence >= _LIKELY_OVER and not self._is_prepared(window):
            self._prepared = window, (segments := self._hearing.heard(window, is_over=True))
        elif (
            silence < _LIKELY_OVER // 2
            and now - self._last_draft >= _BETWEEN_DRAFTS
            and window.speech.sum() >= _LEAST_SPEECH
        ):
            segments = self._hearing.heard(window, is_over=False)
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
