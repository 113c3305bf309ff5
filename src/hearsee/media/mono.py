"""Decoded audio frames of any format to mono float32 blocks at one rate."""

from collections.abc import Callable, Iterator

import av
import numpy as np

from hearsee.media.arrays import Array, Floats

_BLOCK_SECONDS = 5  # long enough that Python's cost per call vanishes
_CHANNEL_WEIGHTS = {"FC": 2.0, "LFE": 0.25}  # films keep their dialogue in the centre
_OPPOSED = -0.5  # the correlation under which a channel counts as wired the wrong way round


class MonoConverter:
    def __init__(self, sample_rate: int, tap: Callable[[Floats], None]) -> None:
        """`tap` sees each block as (channels, samples), before it is mixed."""
        self._sample_rate, self._tap = sample_rate, tap
        self._setup: tuple[str, str, int] | None = None
        self._fifo = av.AudioFifo()
        self._resampler = av.AudioResampler()
        self._weights = np.ones(1)

    def add(self, frame: av.AudioFrame) -> Iterator[Floats]:
        setup = (frame.format.name, frame.layout.name, frame.sample_rate)
        if setup != self._setup:  # broadcasts and joined files change these mid-stream
            yield from self.flush()
            self._setup = setup
            self._resampler = av.AudioResampler("flt", rate=self._sample_rate)
            self._weights = np.array([_CHANNEL_WEIGHTS.get(channel.name, 1.0) for channel in frame.layout.channels])
        frame.pts = None  # the reader keeps the clock
        self._fifo.write(frame)
        if self._fifo.samples >= _BLOCK_SECONDS * frame.sample_rate:
            yield from self._convert(self._fifo.read())

    def flush(self) -> Iterator[Floats]:
        if self._setup is not None:
            if self._fifo.samples:
                yield from self._convert(self._fifo.read())
            yield from self._convert(None)
            self._setup, self._fifo = None, av.AudioFifo()

    def _convert(self, frame: av.AudioFrame | None) -> Iterator[Floats]:
        for resampled in self._resampler.resample(frame):
            channels = np.ascontiguousarray(resampled.to_ndarray().reshape(resampled.samples, -1).T, np.float32)
            if not np.isfinite(channels).all():  # float files can hold anything
                channels = np.nan_to_num(channels, posinf=0, neginf=0)
            self._tap(channels)
            yield channels[0] if len(channels) == 1 else mix(channels, self._weights)


def mix(channels: Floats, weights: Array) -> Floats:
    """Mix (channels, samples) to mono. Channels in opposite phase do not cancel, and silent ones do not dilute."""
    centred = channels - channels.mean(axis=1, keepdims=True)
    levels = np.sqrt(np.einsum("cs,cs->c", centred, centred).astype(np.float64)) + 1e-12
    loudest = levels.argmax()
    correlation = np.einsum("cs,s->c", centred, centred[loudest]) / (levels * levels[loudest])
    gains = np.where(correlation < _OPPOSED, -weights, weights) * levels[loudest] / (weights * levels).sum()
    if gains[0] < 0:  # two equally loud channels must not swap the sign of the mix from block to block
        gains = -gains
    mono: Floats = np.einsum("c,cs->s", gains.astype(np.float32), channels)
    return mono
