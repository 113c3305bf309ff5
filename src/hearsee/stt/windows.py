"""Cuts a stream of audio into the windows that Whisper reads: at most 30 s, cut at pauses, without long silences."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from hearsee.media.arrays import Flags, Floats
from hearsee.stt.features import HOP
from hearsee.stt.voice import sliding, spans

# Lengths are in frames of 10 ms.
LONGEST = 3000
_EARLIEST_CUT = 1800  # a cut this early wastes context, but may find a real pause
_LONG_PAUSE = 200  # ends a window and is left out. Shorter ones stay: they cost little, and may be soft speech
_MARGIN = 50  # of a long pause, kept on each side
_PHRASE = 91  # longer than a breath
_FAINT, _RAISED = 10**-2.1, 10**-1.0  # talk 21 dB under the loudest frame is brought up to 10 dB under it
_PEAK_RANGE = (10**-1.5, 10**3)  # the loudest mel power of ordinary recordings lies in here


@dataclass(frozen=True)
class Window:
    start: int  # the frame of the recording at which it begins
    power: Floats  # (mel_bins, frames)
    speech: Flags  # (frames,)
    samples: Floats | None = None  # kept only for a model that reads them

    def __len__(self) -> int:
        return len(self.speech)

    @property
    def end(self) -> int:
        return self.start + len(self)

    def part(self, first: int, last: int) -> "Window":
        samples = None if self.samples is None else self.samples[first * HOP : last * HOP]
        return Window(self.start + first, self.power[:, first:last], self.speech[first:last], samples)

    def unmarked(self) -> "Window":
        return replace(self, speech=np.zeros_like(self.speech))

    def levelled(self) -> Floats:
        """The power at a volume that Whisper knows, with faint talk raised. Ordinary recordings are unchanged."""
        peak = max(float(self.power.max()), 1e-20)
        gain = np.full(len(self), np.clip(peak, *_PEAK_RANGE) / peak, np.float32)
        # Whisper skips a voice that is much quieter than another in its window, such as the far end of a call.
        loudness = self.power.sum(axis=0) + np.float32(1e-20)
        envelope = sliding(np.minimum, sliding(np.maximum, loudness, _PHRASE), _PHRASE)
        for first, last in spans(envelope < loudness.max() * _FAINT).tolist():
            stretch, spoken = loudness[first:last], self.speech[first:last]
            if spoken.sum() >= _PHRASE:
                level = np.percentile(stretch[spoken], 90)
                gain[first:last] *= loudness.max() * _RAISED / np.maximum(level, stretch)
        return self.power * gain

    def best_cut(self, first: int, last: int) -> int:
        """The frame from `first` to `last` that is most surely between words, and at best between sentences."""
        loudness = np.log10(self.power.sum(axis=0) + 1e-16)
        loudness = np.maximum(loudness, loudness.max() - 6) + self.speech  # in bels; speech counts as 10 dB more
        # The short mean finds a gap, and the long one prefers a wide gap. Among equals, the later is better.
        cost = sliding(np.add, loudness, 11) / 11 + sliding(np.add, loudness, 61) / 61 - np.arange(len(self)) / LONGEST
        return first + int(cost[first:last].argmin())

    def pieces(self, longest: int, shortest: int) -> list[tuple[int, int]]:
        """Frame ranges that cover the window, cut at its best pauses until none is over `longest` >= 2 * `shortest`."""
        if len(self) <= longest:
            return [(0, len(self))]
        cut = self.best_cut(shortest, len(self) - shortest + 1)
        later = self.part(cut, len(self)).pieces(longest, shortest)
        return self.part(0, cut).pieces(longest, shortest) + [(cut + first, cut + last) for first, last in later]


def cut_windows(blocks: Iterable[tuple[Floats, Flags]]) -> Iterator[Window]:
    """Windows in order, from blocks of mel power and speech flags. Those that hold no speech only mark progress."""
    pending = None
    for power, speech in blocks:
        if pending is not None:
            power, speech = np.concatenate([pending.power, power], axis=1), np.concatenate([pending.speech, speech])
        pending = Window(pending.start if pending is not None else 0, power, speech)
        while len(pending) > LONGEST + _LONG_PAUSE:  # the extra shows whether a pause at 30 s is a long one
            window, pending = _take(pending)
            yield window
    while pending is not None and len(pending):
        window, pending = _take(pending)
        yield window


def _take(pending: Window) -> tuple[Window, Window]:
    """Split off the first window, or the silence before it."""
    cut = _first_cut(pending)
    return pending.part(0, cut), pending.part(cut, len(pending))


def _first_cut(pending: Window) -> int:
    size = len(pending)
    if not pending.speech.any():  # the silence may go on, so enough is kept to find it long again
        return size - _LONG_PAUSE if size > _LONG_PAUSE else size
    for first, last in spans(~pending.speech).tolist():
        gone = _MARGIN if first == 0 and pending.start else 0  # went to the window before
        if gone + last - first >= _LONG_PAUSE and first < LONGEST:
            return min(first + _MARGIN, LONGEST) if first else last - _MARGIN
    return size if size <= LONGEST else pending.part(0, LONGEST + _MARGIN).best_cut(_EARLIEST_CUT, LONGEST)
