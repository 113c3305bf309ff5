"""A model with the options of one call: it runs windows wherever the model is, and goes on if a GPU fails."""

import os
import warnings
from collections import deque
from collections.abc import Callable, Iterator
from typing import TypeVar

from hearsee.engine.cores import usable_threads
from hearsee.engine.placement import Place
from hearsee.engine.profile import stage
from hearsee.errors import DeviceError, HearseeWarning, OptionError
from hearsee.stt.job import Job
from hearsee.stt.options import TranscribeOptions, WhisperOptions, language_codes
from hearsee.stt.pipeline import Piece, Pipeline, Result
from hearsee.stt.prompts import Request, hotword_tokens
from hearsee.stt.recording import Audio
from hearsee.stt.review import Reviewer
from hearsee.stt.whisper.cpu.model import CpuWhisper
from hearsee.stt.whisper.loading import find_model
from hearsee.stt.whisper.model import Whisper

Check = Callable[[], None]
_Found = TypeVar("_Found")

# With this much audio for each core, a window on each core beats all cores on one window: nothing waits for
# anything, and reading the audio overlaps the rest. It takes a second copy of the weights.
_SECONDS_FOR_A_CORE = 80


def go_on() -> None:
    """A check that finds nothing."""


class PlacedModel:
    """What all calls share."""

    def __init__(self, model: str | os.PathLike[str], options: WhisperOptions, notify: Callable[[str], None]) -> None:
        self.threads, self.is_reference = usable_threads(options.threads), options.precision == "float32"
        self.family = find_model(model, options, notify)
        self.placement = self.family.placed()
        whisper = self.placement.current()[0]
        self.spec, self.vocabulary, self.is_bundle = whisper.spec, whisper.vocabulary, whisper.reads_samples
        self.languages = list(self.spec.languages) or ["en"]
        self._single_core: Whisper | None = None

    def for_one_core(self, place: Place) -> Whisper:
        with stage("load", whole=True):
            self._single_core = self._single_core or CpuWhisper(place.folder, 1)
        return self._single_core


class Recogniser:
    """It refuses options that the model cannot keep to."""

    def __init__(self, model: PlacedModel, settings: TranscribeOptions) -> None:
        if model.is_bundle and settings.words:
            raise OptionError("a bundle cannot give word times, because it hides its attention")
        if model.is_bundle and settings.beams > 1:
            raise OptionError("a bundle cannot do beam search, because its cache holds one sequence")
        if settings.translate and model.spec.is_turbo:
            warnings.warn("turbo was not trained to translate, and seldom does; take small or large", HearseeWarning, 3)
        self._model, self._settings, codes = model, settings, language_codes(settings.language, model.languages)
        hotwords = hotword_tokens(settings.hotwords, model.vocabulary.encode)
        self._request = Request(settings.translate, settings.beams, codes, hotwords)
        self.named_language = codes[0] if len(codes) == 1 else None
        self.language = self.named_language if model.spec.languages else "en"  # None is for detection

    def job(self, audio: Audio) -> Job:
        return Job(audio, self._settings, self._model.placement.current()[0])

    def run(self, work: Callable[[Reviewer], _Found]) -> _Found:
        """For callers that cut their own windows."""
        while True:
            model, place = self._model.placement.current()
            try:
                return work(self._reviewer(model, go_on))
            except DeviceError as caught:
                error = caught.detached()
            del model
            self._model.placement.give_up(place, error)

    def results(self, pieces: Iterator[Piece], seconds: float, check: Check) -> Iterator[Result]:
        """As `Pipeline.run`. If a GPU fails, what it had not finished starts again wherever the model then goes."""
        unfinished = deque[Piece]()

        def remaining() -> Iterator[Piece]:
            yield from list(unfinished)
            for piece in pieces:
                if piece[1].speech.any():  # the others only mark progress
                    unfinished.append(piece)
                yield piece

        while True:
            pipeline, place = self._pipeline(seconds, check)
            try:
                for job, frames, segments in pipeline.run(remaining()):
                    while unfinished and unfinished[0][0] is job and unfinished[0][1].end <= frames:
                        unfinished.popleft()
                    yield job, frames, segments
                return
            except DeviceError as caught:
                error = caught.detached()
            del pipeline
            self._model.placement.give_up(place, error)

    def _pipeline(self, seconds: float, check: Check) -> tuple[Pipeline, Place]:
        (model, place), threads, workers, cores = self._model.placement.current(), self._model.threads, 1, 1
        is_long = seconds >= _SECONDS_FOR_A_CORE * threads and not self._settings.max_context
        if place.device.is_gpu:
            cores = threads  # reading goes on while the GPU works
        elif threads > 1 and is_long and not self._model.is_bundle:
            model, workers, cores = self._model.for_one_core(place), threads, threads
        return Pipeline(self._reviewer(model, check), workers, cores, self.language), place

    def _reviewer(self, model: Whisper, check: Check) -> Reviewer:
        words = self._settings.words is not False and not self._model.is_bundle
        return Reviewer(model, self._model.is_reference, self._settings.skip_silence, self._request, words, check)
