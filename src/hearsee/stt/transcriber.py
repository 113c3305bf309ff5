"""The public face of speech recognition."""

import os
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from hearsee.engine.cores import usable_threads
from hearsee.engine.devices import Device
from hearsee.engine.options import EngineOptions
from hearsee.engine.placement import Place, Placement
from hearsee.engine.profile import stage
from hearsee.engine.trace import Trace
from hearsee.errors import DeviceError, MediaError
from hearsee.stt.features import FRAME_RATE, mel_power
from hearsee.stt.options import DEFAULT_MODEL, TranscribeOptions, language_code
from hearsee.stt.pipeline import Pipeline
from hearsee.stt.recording import Audio, Recording
from hearsee.stt.results import Segment, Transcript
from hearsee.stt.review import Reviewer
from hearsee.stt.voice import mark_speech
from hearsee.stt.whisper.cpu.model import CpuWhisper
from hearsee.stt.whisper.loading import WhisperFamily
from hearsee.stt.whisper.model import Whisper
from hearsee.stt.whisper.trial import traced
from hearsee.stt.windows import Window, cut_windows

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
        self._family = WhisperFamily(model, self._threads, notify)
        self._placement = Placement(self._family, engine)
        self._spec = self._placement.current()[0].spec
        self._single_core_model: Whisper | None = None

    @property
    def device(self) -> Device:
        """Where the model runs now."""
        return self._placement.last.device

    @property
    def build(self) -> str:
        """In what numbers it runs there, in words."""
        return str(self._placement.last.build)

    @property
    def languages(self) -> list[str]:
        """The codes that `language` accepts."""
        return list(self._spec.languages) or ["en"]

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

    def trace(self, audio: Audio, **options: Any) -> Trace:
        """The model's intermediate tensors on the first window with speech. It takes a second copy of the weights."""
        settings = self._settings(options)
        with Recording.of(audio) as recording:
            window = next((one for one in self._windows(recording, settings) if one.speech.any()), None)
        if window is None:
            raise MediaError(f"{recording.path or 'the audio'}: has no speech to trace")
        place = self._placement.current()[1]
        model = self._family.load(place, taps=True)
        return Trace(traced(model, window, settings.language if self._spec.languages else "en"), recording.path)

    def _settings(self, options: dict[str, Any]) -> TranscribeOptions:
        settings = TranscribeOptions(**options)
        return replace(settings, language=language_code(settings.language, self.languages))

    def _windows(self, recording: Recording, settings: TranscribeOptions) -> Iterator[Window]:
        power = mel_power(recording, self._spec.mel_bins)
        marked = mark_speech(power) if settings.skip_silence else ((one, np.ones(one.shape[1], bool)) for one in power)
        return cut_windows(marked)

    def _pipeline(self, recording: Recording, settings: TranscribeOptions) -> tuple[Pipeline, Place]:
        (model, place), workers, cores = self._placement.current(), 1, 1
        if place.device.is_gpu:
            cores = self._threads  # reading goes on while the GPU works
        elif self._threads > 1 and (recording.duration or 0) >= _SECONDS_FOR_A_CORE * self._threads:
            with stage("load", whole=True):
                self._single_core_model = self._single_core_model or CpuWhisper(place.folder, 1)
            model, workers, cores = self._single_core_model, self._threads, self._threads
        reviewer = Reviewer(model, self._reference, settings.skip_silence)
        return Pipeline(reviewer, workers, cores, settings.language if self._spec.languages else "en"), place

    def _results(self, recording: Recording, settings: TranscribeOptions) -> Iterator[tuple[int, list[Segment]]]:
        """As `Pipeline.run`. If a GPU fails, what it had not finished starts again wherever the model then goes."""
        windows, unfinished = self._windows(recording, settings), deque[Window]()

        def remaining() -> Iterator[Window]:
            yield from list(unfinished)
            for window in windows:
                if window.speech.any():  # the others only mark progress
                    unfinished.append(window)
                yield window

        while True:
            pipeline, place = self._pipeline(recording, settings)
            try:
                for frames, segments in pipeline.run(remaining()):
                    while unfinished and unfinished[0].end <= frames:
                        unfinished.popleft()
                    yield frames, segments
                return
            except DeviceError as caught:
                error = caught.detached()
            del pipeline
            self._placement.give_up(place, error)

    def _segments(
        self, recording: Recording, settings: TranscribeOptions, progress: Progress | None
    ) -> Iterator[Segment]:
        for frames, segments in self._results(recording, settings):
            if progress:
                progress(min(frames / FRAME_RATE, recording.seconds_read), recording.duration)
            for segment in segments:  # the last frames reach a little past the audio
                yield replace(segment, end=min(segment.end, recording.seconds_read))
        if progress:
            progress(recording.seconds_read, recording.seconds_read)
