"""One recording on its way through the model: its windows going in, and its segments coming out."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from hearsee.errors import MediaError
from hearsee.media.arrays import Floats
from hearsee.stt.features import FRAME_RATE, HOP, mel_power
from hearsee.stt.options import TranscribeOptions
from hearsee.stt.prompts import tokens_of
from hearsee.stt.recording import Audio, Recording
from hearsee.stt.results import Transcript
from hearsee.stt.segments import Segment
from hearsee.stt.speakers import Speakers
from hearsee.stt.voice import mark_speech
from hearsee.stt.whisper.model import Whisper
from hearsee.stt.windows import Window, cut_windows


class Job:
    """It opens the audio. Reading all the windows, or `close`, closes it."""

    def __init__(self, audio: Audio, settings: TranscribeOptions, model: Whisper) -> None:
        self.recording = recording = Recording.of(audio, settings.track)
        if settings.diarize and recording.channels < 2:
            self.close()
            raise MediaError(f"{recording.name}: has one channel, and speakers are told apart by their channels")
        self._speakers = Speakers(recording.channels) if settings.diarize else None
        self._skip_silence, self._mel_bins = settings.skip_silence, model.spec.mel_bins
        self._unused_samples: list[Floats] | None = [] if model.reads_samples else None
        self._first = round(settings.offset * FRAME_RATE)
        self._start, self._end = self._first / FRAME_RATE, self._first / FRAME_RATE + (settings.duration or math.inf)
        self._encode = model.vocabulary.encode
        self._context = model.spec.max_tokens if settings.max_context < 0 else settings.max_context
        self.earlier = tokens_of(settings.prompt, self._encode)  # for the next window
        self.usual_language: str | None = None
        self.error: MediaError | None = None

    @property
    def is_chained(self) -> bool:
        """Whether a window must wait for the text of the one before it."""
        return bool(self._context or self.earlier)

    @property
    def seconds(self) -> float | None:
        """That are to be transcribed, as far as that is known before reading."""
        end = min(self.recording.duration or math.inf, self._end)
        return max(end - self._start, 0) if end < math.inf else None

    def seconds_before(self, frame: float) -> float:
        return max(min(frame / FRAME_RATE, self.recording.seconds_read) - self._start, 0)

    def windows(self) -> Iterator[Window]:
        with self.recording:
            power = mel_power(self._blocks(), self._mel_bins)
            unmarked = ((one, np.ones(one.shape[1], bool)) for one in power)
            for window in cut_windows(mark_speech(power) if self._skip_silence else unmarked):
                samples = None
                if self._unused_samples is not None:
                    samples, rest = np.split(np.concatenate(self._unused_samples), [len(window) * HOP])
                    self._unused_samples = [rest]
                yield replace(window, start=self._first + window.start, samples=samples)

    def finished(self, segments: Sequence[Segment]) -> list[Segment]:
        """The segments of the next window, as the user gets them."""
        if segments:
            said = tokens_of(" ".join(one.text for one in segments), self._encode) if self._context else ()
            self.earlier = (self.earlier + said)[-self._context :] if said else ()
        ended = [_ending_by(self.recording.seconds_read, one) for one in segments]
        return [turn for one in ended for turn in self._speakers.turns(one)] if self._speakers else ended

    def transcript(self, segments: Sequence[Segment], language: str | None) -> Transcript:
        return Transcript.of(segments, self.recording.seconds_read, language, self.recording.path)

    def close(self) -> None:
        self.recording.__exit__()

    def _blocks(self) -> Iterator[Floats]:
        tap = self._speakers.hear if self._speakers else lambda channels: None
        for block in self.recording.blocks(self._start, self._end, tap):
            if self._unused_samples is not None:
                self._unused_samples.append(block)
            yield block


def _ending_by(end: float, segment: Segment) -> Segment:
    """The last frames reach a little past the audio."""
    if segment.end <= end:
        return segment
    words = segment.words and [replace(one, start=min(one.start, end), end=min(one.end, end)) for one in segment.words]
    return replace(segment, end=end, words=words)
