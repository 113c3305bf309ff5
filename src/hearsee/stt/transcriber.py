"""The public face of speech recognition."""

import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from hearsee.engine.cores import usable_threads
from hearsee.engine.options import EngineOptions
from hearsee.stt.features import FRAME_RATE, mel_power
from hearsee.stt.options import DEFAULT_MODEL, TranscribeOptions, language_code
from hearsee.stt.pipeline import Pipeline
from hearsee.stt.recording import Audio, Recording
from hearsee.stt.results import Segment, Transcript
from hearsee.stt.review import Reviewer
from hearsee.stt.voice import mark_speech
from hearsee.stt.whisper.loading import compiled_model
from hearsee.stt.whisper.model import Whisper
from hearsee.stt.windows import cut_windows

Progress = Callable[[float, float | None], None]  # seconds done, and seconds in all if that is known

# With this much audio for each core, a window on each core beats all cores on one window: nothing waits for
# anything, and reading the audio overlaps the rest. It takes a second copy of the weights.
_SECONDS_FOR_A_CORE = 80


class Transcriber:
    """Speech to text with Whisper. One instance may serve several threads.

    `model` is a size (`tiny`, `base`, `small`, `medium`, `turbo`, `large`), a hub id, or the folder of a Hugging Face
    checkpoint. It is downloaded and compiled on first use; `notify` is told when compiling starts. The other
    options are `device`, `threads` and `precision`.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] = DEFAULT_MODEL,
        *,
        notify: Callable[[str], None] = lambda stage: None,
        **options: Any,
    ) -> None:
        engine = EngineOptions(**options)
        self._threads = usable_threads(engine.threads)
        self._reference = engine.precision == "float32"
        self._folder = compiled_model(model, engine.precision, self._threads, notify)
        self._model = Whisper(self._folder, self._threads)

    @property
    def languages(self) -> list[str]:
        """The codes that `language` accepts."""
        return list(self._model.spec.languages) or ["en"]

    def transcribe(self, audio: Audio, *, progress: Progress | None = None, **options: Any) -> Transcript:
        """Transcribe a path, a binary file object, or mono float samples at 16 kHz.

        The options are `language` and `skip_silence`. `progress` is called with the seconds done and in all.
        """
        settings = self._settings(options)
        with Recording.of(audio) as recording:
            segments = list(self._segments(recording, settings, progress))
        return Transcript.of(segments, recording.seconds_read, settings.language, recording.path)

    def stream(self, audio: Audio, *, progress: Progress | None = None, **options: Any) -> Iterator[Segment]:
        """As `transcribe`, but lazy: segments come in order as they are found, and nothing is read before the first."""
        settings = self._settings(options)
        with Recording.of(audio) as recording:
            yield from self._segments(recording, settings, progress)

    def _settings(self, options: dict[str, Any]) -> TranscribeOptions:
        settings = TranscribeOptions(**options)
        return replace(settings, language=language_code(settings.language, self.languages))

    @cached_property
    def _single_core_model(self) -> Whisper:
        return Whisper(self._folder, 1) if self._threads > 1 else self._model

    def _segments(
        self, recording: Recording, settings: TranscribeOptions, progress: Progress | None
    ) -> Iterator[Segment]:
        is_long = (recording.duration or 0) >= _SECONDS_FOR_A_CORE * self._threads
        model, workers = (self._single_core_model, self._threads) if is_long else (self._model, 1)
        power = mel_power(recording, model.spec.mel_bins)
        marked = mark_speech(power) if settings.skip_silence else ((one, np.ones(one.shape[1], bool)) for one in power)
        language = settings.language if model.spec.languages else "en"
        for frames, segments in Pipeline(
            Reviewer(model, self._reference, settings.skip_silence), workers, language
        ).run(cut_windows(marked)):
            if progress:
                progress(min(frames / FRAME_RATE, recording.seconds_read), recording.duration)
            for segment in segments:  # the last frames reach a little past the audio
                yield replace(segment, end=min(segment.end, recording.seconds_read))
        if progress:
            progress(recording.seconds_read, recording.seconds_read)
