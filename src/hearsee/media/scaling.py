"""Bilinear scaling as OpenCV's `resize` does it, to within one level. Detectors are trained on its results.

Each value comes from its four neighbours alone, however far the picture shrinks. Pillow smooths instead, in five times
the time, and ONNX Runtime's kernel takes three times as long.
"""

from collections.abc import Iterator

import numpy as np

from hearsee.media.arrays import Array, Pixels

_BITS = 7  # of a weight, so that a difference of bytes times it fits 16 bits
_BAND = 1 << 16  # values that are blended at a time, so that they stay in the core's cache


def scale_bilinear(pixels: Pixels, planes: Pixels) -> None:
    """From (height, width, 3) into (3, rows, columns)."""
    (height, width, _), (_, rows, columns) = pixels.shape, planes.shape
    factor = height // rows
    if (height, width) != (factor * rows, factor * columns):
        _scale_freely(pixels, planes)
    elif factor % 2:  # each new centre is an old one
        planes[:] = pixels[factor // 2 :: factor, factor // 2 :: factor].transpose(2, 0, 1)
    else:
        _average_middles(pixels, planes, factor)


def _bands(rows: int, width: int) -> Iterator[slice]:
    step = max(_BAND // (3 * width), 1)
    return (slice(start, start + step) for start in range(0, rows, step))


def _average_middles(pixels: Pixels, planes: Pixels, factor: int) -> None:
    """Each new centre lies between four old ones, as for 720p and 4K video."""
    first, width = factor // 2 - 1, pixels.shape[1]
    for band in _bands(planes.shape[1], width):
        pairs = np.add(pixels[first::factor][band], pixels[first + 1 :: factor][band], dtype=np.uint16).ravel()
        sums = pairs + 2
        sums[:-3] += pairs[3:]  # also where it is not needed, since whole rows go through vector units
        sums >>= 2
        planes[:, band] = sums.reshape(-1, width, 3)[:, first::factor].transpose(2, 0, 1)


def _scale_freely(pixels: Pixels, planes: Pixels) -> None:
    (height, width, _), (_, rows, columns) = pixels.shape, planes.shape
    (above, below, down), (left, right, across) = _neighbours(height, rows), _neighbours(width, columns)
    left, right = ((3 * one + np.arange(3)[:, None]).ravel() for one in (left, right))
    across = np.tile(across, 3)
    for band in _bands(rows, max(width, columns)):
        upper, lower = (pixels[one[band]].astype(np.int16).reshape(-1, 3 * width) for one in (above, below))
        lines = _blend(upper, lower, down[band, None])
        values = _blend(lines.take(left, 1), lines.take(right, 1), across)
        planes[:, band] = values.reshape(-1, 3, columns).swapaxes(0, 1)


def _neighbours(length: int, count: int) -> tuple[Array, Array, Array]:
    """The two positions around each new centre, and the weight of the second."""
    centres = np.clip((np.arange(count) + 0.5) * (length / count) - 0.5, 0, length - 1)
    first = centres.astype(np.intp)
    return first, np.minimum(first + 1, length - 1), np.rint((centres - first) * (1 << _BITS)).astype(np.int16)


def _blend(a: Array, b: Array, weights: Array) -> Array:
    """It overwrites `b`."""
    b -= a
    b *= weights
    b += 1 << _BITS - 1
    b >>= _BITS
    b += a
    return b
