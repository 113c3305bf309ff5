"""The public face of speech recognition."""

import math
import os
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from typing import Any, TypeVar

from hearsee.engine.cores import usable_threads
from hearsee.engine.devices import Device
from hearsee.engine.placement import Place
from hearsee.engine.profile import stage
from hearsee.engine.trace import Trace
from hearsee.errors import DeviceError, HearseeWarning, MediaError, OptionError
from hearsee.stt.decoding import Request
from hearsee.stt.job import Job, hotword_tokens
from hearsee.stt.options import DEFAULT_MODEL, TranscribeOptions, WhisperOptions, language_codes
from hearsee.stt.pipeline import Piece, Pipeline, Result
from hearsee.stt.recording import Audio
from hearsee.stt.results import Transcript
from hearsee.stt.review import Reviewer
from hearsee.stt.segments import Segment
from hearsee.stt.whisper.cpu.model import CpuWhisper
from hearsee.stt.whisper.loading import WhisperFamily, find_model
from hearsee.stt.whisper.model import Whisper
from hearsee.stt.whisper.trial import traced

Progress = Callable[[float, float | None], None]  # seconds done, and seconds in all if that is known
Check = Callable[[], None]
_Found = TypeVar("_Found")

# With this much audio for each core, a window on each core beats all cores on one window: nothing waits for
# anything, and reading the audio overlaps the rest. It takes a second copy of the weights.
_SECONDS_FOR_A_CORE = 80


def _go_on() -> None:
    """A check that finds nothing."""


class Transcriber:
    """Speech to text with Whisper. One instance may serve several threads.

    `model` is a size (`tiny`, `base`, `small`, `medium`, `turbo`, `large`), a hub id, the folder of a Hugging Face
    checkpoint, a GGML `.bin` file or an ExecuTorch bundle. It is downloaded and compiled on first use; `notify` is
    told when compiling starts. The other options are `device`, `threads`, `precision`, `backend` and `revision`.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] = DEFAULT_MODEL,
        *,
        notify: Callable[[str], None] = lambda stage: None,
        **options: Any,
    ) -> None:
        engine = WhisperOptions(**options)
        self._threads = usable_threads(engine.threads)
        self._reference = engine.precision == "float32"
        self._family = find_model(model, engine, notify)
        self._placement = self._family.placed()
        self._spec = self._model.spec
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

    def transcribe(
        self, audio: Audio, *, progress: Progress | None = None, check: Check = _go_on, **options: Any
    ) -> Transcript:
        """Transcribe a path, a binary file object, or mono float samples at 16 kHz.

        The options are `language`, `translate`, `prompt`, `hotwords`, `max_context`, `beams`, `words`, `offset`,
        `duration`, `track`, `diarize` and `skip_silence`. `progress` is called with the seconds done and in all.
        `check` is called many times a second, from any thread, and may wait or raise to end the work.
        """
        settings = self.settings(options)
        with closing(Job(audio, settings, self._model)) as job:
            return job.transcript(list(self._segments(job, settings, progress, check)), self._language(settings))

    def stream(
        self, audio: Audio, *, progress: Progress | None = None, check: Check = _go_on, **options: Any
    ) -> Iterator[Segment]:
        """As `transcribe`, but lazy: segments come in order as they are found, and nothing is read before the first."""
        settings = self.settings(options)
        with closing(Job(audio, settings, self._model)) as job:
            yield from self._segments(job, settings, progress, check)

    def stream_many(
        self, audios: Iterable[Audio], *, progress: Progress | None = None, **options: Any
    ) -> Iterator[Transcript | MediaError]:
        """For each recording, in order and lazily, its transcript or why it cannot be read. Short ones share batches.

        `progress` is about the one whose turn it is.
        """
        settings, jobs = self.settings(options), deque[Job | MediaError]()
        segments: list[Segment] = []  # of the first of those

        def pieces() -> Iterator[Piece]:
            for audio in audios:
                job = None
                try:
                    jobs.append(job := Job(audio, settings, self._model))
                    yield from ((job, window) for window in job.windows())
                except MediaError as error:
                    if job:
                        job.error = error
                    else:
                        jobs.append(error)

        def finished_before(job: Job | None) -> Iterator[Transcript | MediaError]:
            while jobs and jobs[0] is not job:
                one = jobs.popleft()
                yield one.error or one.transcript(segments, self._language(settings)) if isinstance(one, Job) else one
                segments.clear()

        for job, frames, found in self._results(pieces(), settings, math.inf, _go_on):
            yield from finished_before(job)
            segments += found
            if progress:
                progress(job.seconds_before(frames), job.seconds)
        yield from finished_before(None)

    def trace(self, audio: Audio, **options: Any) -> Trace:
        """The model's intermediate tensors on the first window with speech. It takes a second copy of the weights."""
        settings = self.settings(options)
        if not isinstance(self._family, WhisperFamily):
            raise OptionError("a bundle cannot be traced here; `hearsee run --trace` traces its methods")
        with closing(Job(audio, settings, self._model)) as job:
            window = next((one for one in job.windows() if one.speech.any()), None)
        if window is None:
            raise MediaError(f"{job.recording.name}: has no speech to trace")
        model = self._family.load(self._placement.current()[1], taps=True)
        return Trace(traced(model, window, self._given_language(settings)), job.recording.path)

    def with_reviewer(self, settings: TranscribeOptions, work: Callable[[Reviewer, str | None], _Found]) -> _Found:
        """For callers that cut their own windows. `work` also gets the language, and runs again if a GPU fails."""
        while True:
            model, place = self._placement.current()
            try:
                return work(self._reviewer(model, settings), self._given_language(settings))
            except DeviceError as caught:
                error = caught.detached()
            del model
            self._placement.give_up(place, error)

    @property
    def _model(self) -> Whisper:
        return self._placement.current()[0]

    def settings(self, options: dict[str, Any]) -> TranscribeOptions:
        """The options, if this model can keep to them."""
        settings, spec = TranscribeOptions(**options), self._spec
        self._language(settings)
        if self._model.reads_samples and settings.words:
            raise OptionError("a bundle cannot give word times, because it hides its attention")
        if self._model.reads_samples and settings.beams > 1:
            raise OptionError("a bundle cannot do beam search, because its cache holds one sequence")
        if settings.translate and spec.is_turbo:
            warnings.warn("turbo was not trained to translate, and seldom does; take small or large", HearseeWarning, 3)
        return settings

    def _language(self, settings: TranscribeOptions) -> str | None:
        """If only one was named."""
        codes = language_codes(settings.language, self.languages)
        return codes[0] if len(codes) == 1 else None

    def _pipeline(self, settings: TranscribeOptions, seconds: float, check: Check) -> tuple[Pipeline, Place]:
        (model, place), workers, cores = self._placement.current(), 1, 1
        is_long = seconds >= _SECONDS_FOR_A_CORE * self._threads and not settings.max_context
        if place.device.is_gpu:
            cores = self._threads  # reading goes on while the GPU works
        elif self._threads > 1 and is_long and isinstance(model, CpuWhisper):
            with stage("load", whole=True):
                self._single_core_model = self._single_core_model or CpuWhisper(place.folder, 1)
            model, workers, cores = self._single_core_model, self._threads, self._threads
        return Pipeline(self._reviewer(model, settings, check), workers, cores, self._given_language(settings)), place

    def _given_language(self, settings: TranscribeOptions) -> str | None:
        return self._language(settings) if self._spec.languages else "en"

    def _reviewer(self, model: Whisper, settings: TranscribeOptions, check: Check = _go_on) -> Reviewer:
        hotwords = hotword_tokens(settings.hotwords, model.vocabulary.encode)
        languages = language_codes(settings.language, self.languages)
        request = Request(settings.translate, settings.beams, languages, hotwords)
        words = settings.words is not False and not model.reads_samples
        return Reviewer(model, self._reference, settings.skip_silence, request, words, check)

    def _results(
        self, pieces: Iterator[Piece], settings: TranscribeOptions, seconds: float, check: Check
    ) -> Iterator[Result]:
        """As `Pipeline.run`. If a GPU fails, what it had not finished starts again wherever the model then goes."""
        unfinished = deque[Piece]()

        def remaining() -> Iterator[Piece]:
            yield from list(unfinished)
            for piece in pieces:
                if piece[1].speech.any():  # the others only mark progress
                    unfinished.append(piece)
                yield piece

        while True:
            pipeline, place = self._pipeline(settings, seconds, check)
            try:
                for job, frames, segments in pipeline.run(remaining()):
                    while unfinished and unfinished[0][0] is job and unfinished[0][1].end <= frames:
                        unfinished.popleft()
                    yield job, frames, segments
                return
            except DeviceError as caught:
                error = caught.detached()
            del pipeline
            self._placement.give_up(place, error)

    def _segments(
        self, job: Job, settings: TranscribeOptions, progress: Progress | None, check: Check
    ) -> Iterator[Segment]:
        for _, frames, segments in self._results(
            ((job, one) for one in job.windows()), settings, job.seconds or 0, check
        ):
            if progress:
                progress(job.seconds_before(frames), job.seconds)
            yield from segments
        if progress:
            progress(done := job.seconds_before(math.inf), done)
