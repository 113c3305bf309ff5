"""Finds where someone may be speaking, from mel power alone.

Speech rises and falls several times a second. So in each frequency band, whatever holds its level for 0.4 s (hiss,
hum, a fan, a held chord) is taken as the background, and a frame is speech where some bands stand well above it. The
test uses only ratios, so it works at any volume. It errs toward speech: rhythmic music and clatter pass, and are left
for the encoder to reject (see `confirm`).
"""

from collections.abc import Iterable, Iterator
from functools import cache

import numpy as np

from hearsee.media.arrays import Array, Flags, Floats, Ints
from hearsee.stt.features import mel_edges

# Lengths are in frames of 10 ms, and odd, so that each filter is centred.
_SMOOTHING = 7  # evens out the flutter of noise; longer would blur syllables
_STEADY = 41  # a level held this long is background
_SHORTEST = 11  # a click is shorter, even after smoothing; a word is longer
_CLOSED = 15  # a gap up to this long is a stop consonant and not a pause
_NEARBY = 101  # how far a loud sound hides echoes and breaths
_SYLLABLE = 21
CONTEXT = 120  # frames on each side that can change a frame's result

_BANDS = 16
_LOWEST, _HIGHEST = 80, 5500  # Hz
_SURE, _LIKELY = 4.6, 4.0  # dB above the background; steady noise stays near 3
_HEARD = 0.28  # the listener gives music about 0.1, and speech from 0.4 up
_MASKED = 45  # dB under the loudest band nearby, below which a band is ignored


def mark_speech(blocks: Iterable[Floats]) -> Iterator[tuple[Floats, Flags]]:
    """The same (bins, frames) mel power in other blocks, each with a flag for each frame."""
    held: Floats | None = None
    done = 0  # frames at the start of `held` that were given out, and are kept as context
    for block in blocks:
        held = block if held is None else np.concatenate([held, block], axis=1)
        ready = held.shape[1] - CONTEXT
        if ready - done >= 8 * CONTEXT:  # wait for enough that the overlap costs little
            yield held[:, done:ready], detect(held)[done:ready]
            held, done = held[:, ready - CONTEXT :], CONTEXT
    if held is not None:
        yield held[:, done:], detect(held)[done:]


def detect(power: Floats) -> Flags:
    """Which frames of (bins, frames) mel power may be speech."""
    borders = _band_borders(len(power))
    bands = np.add.reduceat(power[: borders[-1]], borders[:-1], axis=0)
    level = 10 * np.log10(sliding(np.add, bands, _SMOOTHING) + 1e-16)  # (bands, frames) in dB
    level = np.maximum(level, sliding(np.maximum, level.max(axis=0), _NEARBY) - _MASKED)
    background = sliding(np.maximum, sliding(np.minimum, level, _STEADY), _STEADY)
    rise = np.sort(level - background, axis=0)[-3:].mean(axis=0)
    sure = sliding(np.maximum, sliding(np.minimum, rise > _SURE, _SHORTEST), _SHORTEST)
    speech = (rise > _LIKELY) & sliding(np.maximum, sure, _STEADY)
    closed: Flags = sliding(np.minimum, sliding(np.maximum, speech, _CLOSED), _CLOSED)
    return closed


def confirm(speech: Flags, scores: Floats) -> tuple[Flags, float]:
    """Narrow `speech` to where the encoder's listener agrees, and give a typical one of its `scores` there."""
    smooth = sliding(np.add, scores, _SYLLABLE) / _SYLLABLE
    heard = speech & sliding(np.maximum, smooth > _HEARD, _SYLLABLE)
    return heard, float(np.percentile(smooth[heard], 75)) if heard.any() else 0.0


def sliding(combine: np.ufunc, values: Array, length: int) -> Array:
    """`combine` over each centred run of odd `length` along the last axis, in log(length) passes. Edges mirror."""
    half, size = length // 2, values.shape[-1]
    runs = np.pad(values, [(0, 0)] * (values.ndim - 1) + [(half, half)], mode="symmetric")
    result, covered = runs[..., :size], 1
    # `runs` covers 1, 2, 4... values at each place; those that add up to `length` are laid end to end.
    for span in (1 << bit for bit in range(1, length.bit_length())):
        runs = combine(runs[..., : -span // 2], runs[..., span // 2 :])
        if length & span:
            result = combine(result, runs[..., covered : covered + size])
            covered += span
    return result


def spans(flags: Flags) -> Ints:
    """The (start, end) of each run of true values, shaped (runs, 2)."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)


@cache
def _band_borders(bins: int) -> Ints:
    first, last = np.searchsorted(mel_edges(bins)[1:-1], [_LOWEST, _HIGHEST])
    return np.linspace(first, last, _BANDS + 1).round().astype(np.int64)
