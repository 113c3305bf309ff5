"""The public face of speech recognition."""

import math
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from typing import Any

from hearsee.engine.devices import Device
from hearsee.engine.trace import Trace
from hearsee.errors import MediaError, OptionError
from hearsee.stt.job import Job
from hearsee.stt.options import DEFAULT_MODEL, TranscribeOptions, WhisperOptions
from hearsee.stt.pipeline import Piece
from hearsee.stt.recogniser import Check, PlacedModel, Recogniser, go_on
from hearsee.stt.recording import Audio
from hearsee.stt.results import Transcript
from hearsee.stt.segments import Segment
from hearsee.stt.whisper.loading import WhisperFamily
from hearsee.stt.whisper.trial import traced

Progress = Callable[[float, float | None], None]  # seconds done, and seconds in all if that is known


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
        self.placed = PlacedModel(model, WhisperOptions(**options), notify)  # for live captions too; not public

    @property
    def device(self) -> Device:
        """Where the model runs now."""
        return self.placed.placement.last.device

    @property
    def build(self) -> str:
        """In what numbers it runs there, in words."""
        return str(self.placed.placement.last.build)

    @property
    def languages(self) -> list[str]:
        """The codes that `language` accepts."""
        return list(self.placed.languages)

    def transcribe(
        self, audio: Audio, *, progress: Progress | None = None, check: Check = go_on, **options: Any
    ) -> Transcript:
        """Transcribe a path, a binary file object, or mono float samples at 16 kHz.

        The options are `language`, `translate`, `prompt`, `hotwords`, `max_context`, `beams`, `words`, `offset`,
        `duration`, `track`, `diarize` and `skip_silence`. `progress` is called with the seconds done and in all.
        `check` is called many times a second, from any thread, and may wait or raise to end the work.
        """
        recogniser = Recogniser(self.placed, TranscribeOptions(**options))
        with closing(recogniser.job(audio)) as job:
            return job.transcript(list(_segments(recogniser, job, progress, check)), recogniser.named_language)

    def stream(
        self, audio: Audio, *, progress: Progress | None = None, check: Check = go_on, **options: Any
    ) -> Iterator[Segment]:
        """As `transcribe`, but lazy: segments come in order as they are found, and nothing is read before the first."""
        recogniser = Recogniser(self.placed, TranscribeOptions(**options))
        with closing(recogniser.job(audio)) as job:
            yield from _segments(recogniser, job, progress, check)

    def stream_many(
        self, audios: Iterable[Audio], *, progress: Progress | None = None, **options: Any
    ) -> Iterator[Transcript | MediaError]:
        """For each recording, in order and lazily, its transcript or why it cannot be read. Short ones share batches.

        `progress` is about the one whose turn it is.
        """
        if isinstance(audios, str | os.PathLike):
            raise OptionError("stream_many takes a list of recordings; for one, call transcribe")
        recogniser, jobs = Recogniser(self.placed, TranscribeOptions(**options)), deque[Job | MediaError]()
        segments: list[Segment] = []  # of the first of those

        def pieces() -> Iterator[Piece]:
            for audio in audios:
                job = None
                try:
                    jobs.append(job := recogniser.job(audio))
                    yield from ((job, window) for window in job.windows())
                except MediaError as error:
                    if job:
                        job.error = error
                    else:
                        jobs.append(error)

        def finished_before(job: Job | None) -> Iterator[Transcript | MediaError]:
            while jobs and jobs[0] is not job:
                one = jobs.popleft()
                yield one.error or one.transcript(segments, recogniser.named_language) if isinstance(one, Job) else one
                segments.clear()

        for job, frames, found in recogniser.results(pieces(), math.inf, go_on):
            yield from finished_before(job)
            segments += found
            if progress:
                progress(job.seconds_before(frames), job.seconds)
        yield from finished_before(None)

    def trace(self, audio: Audio, **options: Any) -> Trace:
        """The model's intermediate tensors on the first window with speech. It takes a second copy of the weights."""
        recogniser = Recogniser(self.placed, TranscribeOptions(**options))
        if not isinstance(self.placed.family, WhisperFamily):
            raise OptionError("a bundle cannot be traced here; `hearsee run --trace` traces its methods")
        with closing(recogniser.job(audio)) as job:
            window = next((one for one in job.windows() if one.speech.any()), None)
        if window is None:
            raise MediaError(f"{job.recording.name}: has no speech to trace")
        model = self.placed.family.load(self.placed.placement.current()[1], taps=True)
        return Trace(traced(model, window, recogniser.language), job.recording.path)


def _segments(recogniser: Recogniser, job: Job, progress: Progress | None, check: Check) -> Iterator[Segment]:
    for _, frames, segments in recogniser.results(((job, one) for one in job.windows()), job.seconds or 0, check):
        if progress:
            progress(job.seconds_before(frames), job.seconds)
        yield from segments
    if progress:
        progress(done := job.seconds_before(math.inf), done)
