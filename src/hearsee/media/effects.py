"""Changes to mono samples, through FFmpeg's filters."""

from fractions import Fraction
from typing import TYPE_CHECKING

import numpy as np

from hearsee.media.arrays import Floats

if TYPE_CHECKING:
    import av

_QUIET = 0.01  # of the loudest 10 ms, below which sound counts as silence


def as_frame(samples: Floats, rate: int, position: int = 0) -> "av.AudioFrame":
    import av  # raw samples need none of FFmpeg

    frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples, np.float32)[None], "flt", "mono")
    frame.sample_rate, frame.time_base, frame.pts = rate, Fraction(1, rate), position
    return frame


def resampled(samples: Floats, rate: int, wanted: int) -> Floats:
    return _filtered(samples, rate, [("aresample", str(wanted))])


class Resampler:
    """For samples that come in blocks."""

    def __init__(self, rate: int, wanted: int) -> None:
        self._rate, self._position, self._filter = rate, 0, None
        if rate != wanted:
            import av

            self._filter = av.AudioResampler("flt", "mono", wanted)

    def __call__(self, samples: Floats) -> Floats:
        if not (self._filter and len(samples)):
            return samples
        frames = self._filter.resample(as_frame(samples, self._rate, self._position))
        self._position += len(samples)
        return np.concatenate([samples[:0], *(one.to_ndarray()[0] for one in frames)])


def stretched(samples: Floats, rate: int, tempo: float) -> Floats:
    """Faster or slower at the same pitch."""
    stages = [tempo] if 0.5 <= tempo <= 2 else [tempo**0.5] * 2  # past those, the filter fails or skips samples
    return samples if tempo == 1 else _filtered(samples, rate, [("atempo", str(one)) for one in stages])


def _filtered(samples: Floats, rate: int, filters: list[tuple[str, str]]) -> Floats:
    from av.filter import Graph

    graph, blocks = Graph(), [samples[:0]]
    source = graph.add_abuffer(format="flt", sample_rate=rate, layout="mono", time_base=Fraction(1, rate))
    graph.link_nodes(source, *(graph.add(*one) for one in filters), graph.add("abuffersink")).configure()
    graph.push(as_frame(samples, rate))
    graph.push(None)
    try:
        while True:
            blocks.append(graph.pull().to_ndarray()[0])
    except EOFError:
        return np.concatenate(blocks)


def sounding(samples: Floats, rate: int) -> tuple[int, int]:
    """Where the sound starts and ends."""
    size = rate // 100
    levels = np.square(np.pad(samples, (0, size - len(samples) % size))).reshape(-1, size).mean(1)
    loud = np.flatnonzero(levels >= _QUIET**2 * levels.max())
    return int(loud[0]) * size, min(int(loud[-1] + 1) * size, len(samples))
