"""Holds the sound that has no final text yet, and finds where its speech starts and ends."""

from dataclasses import replace

import numpy as np

from hearsee.media.arrays import Flags, Floats
from hearsee.stt.features import HOP, SAMPLE_RATE, MelStream
from hearsee.stt.voice import CONTEXT, detect, spans
from hearsee.stt.windows import Window

# Lengths are in frames of 10 ms.
_LEAD_IN, _LEAD_OUT = 50, 20  # around the speech, for soft sounds that detection misses
LONGEST = 1400  # speech without a pause is then cut; longer lines give slower drafts
_LOOK, _IDLE_LOOK = 3, 24  # between looks for speech; each takes about a millisecond
_UNCONFIRMED = 15  # at the end of what the encoder has heard, where a word may be just beginning
_CENTRING = 2 * SAMPLE_RATE  # samples over which a DC offset is followed


class Utterances:
    """`wait` is the silence that ends one."""

    def __init__(self, mel_bins: int, wait: int) -> None:
        self._mel, self._wait = MelStream(mel_bins), wait
        self._centre, self._heard = 0.0, 0
        self._unseen: list[Floats] = []
        self._is_open = False  # whether there was speech at the last look
        self._sound = Window(0, np.zeros((mel_bins, 0), np.float32), np.zeros(0, bool), np.zeros(0, np.float32))
        self._allowed: Flags = np.zeros(0, bool)  # false where the encoder finds no speech, and in what is final
        self._done = self._looked = 0  # frames of the stream: up to which all is final; for which detection has run

    @property
    def now(self) -> int:
        return self._sound.end

    def add(self, samples: Floats) -> None:
        self._unseen.append(samples)
        if sum(map(len, self._unseen)) >= HOP * (_LOOK if self._is_open else _IDLE_LOOK):
            self.look()

    def _take_in(self, samples: Floats) -> None:
        self._heard += len(samples)
        self._centre += (float(samples.mean()) - self._centre) * min(len(samples) / min(self._heard, _CENTRING), 1)
        samples = samples - np.float32(self._centre)
        power, old = self._mel.add(samples), self._sound
        assert old.samples is not None
        joined = np.concatenate([old.power, power], axis=1), np.pad(old.speech, (0, power.shape[1]))
        self._sound = Window(old.start, *joined, np.concatenate([old.samples, samples]))
        self._allowed = np.pad(self._allowed, (0, power.shape[1]), constant_values=True)

    def look(self) -> None:
        """Detect speech again wherever new sound may change the result."""
        if any(map(len, self._unseen)):
            self._take_in(np.concatenate(self._unseen))
        self._unseen = []
        sound = self._sound
        first = max(self._looked - sound.start - CONTEXT // 2, 0)
        if self.now > self._looked:
            sound.speech[first:] = detect(sound.power[:, (edge := max(first - CONTEXT, 0)) :])[first - edge :]
        self._looked = self.now
        self._is_open = bool(self._speech().any())
        if not self._is_open:
            self._forget(self.now - CONTEXT)

    def current(self) -> tuple[Window, int] | None:
        """The first utterance so far, and the frames of silence after it."""
        if not self._is_open:
            return None
        runs, start = spans(self._speech()) + self._sound.start, self._sound.start
        if not len(runs):
            return None
        gaps = np.append(runs[1:, 0], self._looked) - runs[:, 1]
        last = next((index for index, gap in enumerate(gaps) if gap >= self._wait), len(runs) - 1)
        first, end = max(int(runs[0, 0]) - _LEAD_IN, self._done, start), min(int(runs[last, 1]) + _LEAD_OUT, self.now)
        window = replace(self._sound, speech=self._speech()).part(first - start, end - start)
        return window, int(gaps[last])

    def ended(self) -> Window | None:
        """The first utterance if it is over, or its first `LONGEST` frames."""
        if not (found := self.current()):
            return None
        window, silence = found
        return window.part(0, LONGEST) if len(window) >= LONGEST or silence >= self._wait else None

    def confirm(self, heard: Window) -> None:
        """Take the encoder's word for where there is no speech, since music would never end a line."""
        first, count = heard.start - self._sound.start, max(min(len(heard), self.now - _UNCONFIRMED - heard.start), 0)
        self._allowed[first : first + count] &= heard.speech[:count] | ~self._sound.speech[first : first + count]

    def close(self, end: int) -> None:
        """All before this frame is final."""
        self._done = end
        self._allowed[: end - self._sound.start] = False
        self._forget(end)

    def _speech(self) -> Flags:
        return self._sound.speech & self._allowed

    def _forget(self, frame: int) -> None:
        """What lies before this frame is kept only as far as detection needs it."""
        sound = self._sound
        if (count := frame - CONTEXT - sound.start) > 0:
            assert sound.samples is not None
            self._sound = replace(sound.part(count, len(sound)), samples=sound.samples[count * HOP :])
            self._allowed = self._allowed[count:]
