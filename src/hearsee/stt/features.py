"""Whisper's log-mel spectrogram, computed on a stream.

It has two halves. `mel_power` runs once over the audio, and serves voice detection too. `log_mel` finishes one
window, because its floor depends on the loudest point of that window.
"""

from collections.abc import Iterable, Iterator
from functools import cache
from itertools import chain

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from hearsee.media.arrays import Array, Floats, Ints

SAMPLE_RATE = 16_000
FRAME_RATE = 100  # mel frames a second
HOP = SAMPLE_RATE // FRAME_RATE
_FFT = 400  # 25 ms
_HANN = np.hanning(_FFT + 1)[:-1].astype(np.float32)
_SILENCE = 1e-10  # the power of padding
_RANGE = 8  # log10 units kept below the loudest point: 80 dB
_CHUNK = 256  # frames transformed at once, few enough to stay in the CPU's cache


def mel_edges(bins: int) -> Array:
    """The bins + 2 corners of the triangular filters, in Hz, on Slaney's scale: linear to 1 kHz, then logarithmic."""
    knee, log_step = 15, np.log(6.4) / 27  # 1 kHz is mel 15, and 27 mels above it multiply the frequency by 6.4
    mels = np.linspace(0, knee + np.log(SAMPLE_RATE / 2 / 1000) / log_step, bins + 2)
    hertz: Array = np.where(mels < knee, mels * 1000 / knee, 1000 * np.exp((mels - knee) * log_step))
    return hertz


@cache
def _filters(bins: int) -> tuple[Ints, Floats, Ints]:
    """The filter bank without its zeros: FFT bins, their weights, and where each filter starts among them.

    A dense product would do 40 times the work, in a BLAS whose threads `threads` cannot cap.
    """
    edges, hertz = mel_edges(bins)[:, None], np.fft.rfftfreq(_FFT, 1 / SAMPLE_RATE)
    low, centre, high = edges[:-2], edges[1:-1], edges[2:]
    weights = np.minimum((hertz - low) / (centre - low), (high - hertz) / (high - centre)) * 2 / (high - low)
    filters, taps = np.nonzero(weights > 0)
    return taps, weights[filters, taps].astype(np.float32), np.searchsorted(filters, np.arange(bins))


def _transform(samples: Floats, bins: int) -> Floats:
    taps, weights, starts = _filters(bins)
    frames = sliding_window_view(samples, _FFT)[::HOP]
    power = np.empty((len(frames), bins), np.float32)
    for first in range(0, len(frames), _CHUNK):
        spectrum = np.fft.rfft(frames[first : first + _CHUNK] * _HANN)
        energy = np.square(spectrum.real) + np.square(spectrum.imag)
        np.add.reduceat(energy[:, taps] * weights, starts, axis=1, out=power[first : first + _CHUNK])
    return power.T


class MelStream:
    """Mel power in (bins, frames) blocks. Frame i is centred on sample i * HOP, whatever the sizes of the blocks."""

    def __init__(self, bins: int) -> None:
        self._bins, self._pending, self._has_started = bins, np.zeros(0, np.float32), False

    def add(self, block: Floats) -> Floats:
        pending, half = np.concatenate([self._pending, block]), _FFT // 2
        if not self._has_started and len(pending) > half:
            pending, self._has_started = np.concatenate([pending[half:0:-1], pending]), True
        power = _transform(pending, self._bins) if len(pending) >= _FFT else np.zeros((self._bins, 0), np.float32)
        self._pending = pending[power.shape[1] * HOP :]
        return power

    def finish(self) -> Floats:
        """The last frames reach into the silence after the audio."""
        return self.add(np.zeros((_FFT - 1) * self._has_started, np.float32))


def mel_power(blocks: Iterable[Floats], bins: int) -> Iterator[Floats]:
    stream = MelStream(bins)
    for block in chain(blocks, [None]):
        if (power := stream.finish() if block is None else stream.add(block)).size:
            yield power


def log_mel(power: Floats, frames: int) -> Floats:
    """The encoder's input for one window, padded with silence to (bins, frames)."""
    mel = np.full((len(power), frames), np.log10(_SILENCE), np.float32)
    np.log10(np.maximum(power[:, :frames], _SILENCE), out=mel[:, : power.shape[1]])
    scaled: Floats = (np.maximum(mel, mel.max() - _RANGE) + 4) / 4
    return scaled
