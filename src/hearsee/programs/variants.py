"""How far the results of two variants of a model lie apart."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from hearsee.media.arrays import Array

_MOST_MATCHED = 2000  # rows of a top-k; matching takes the square of that


def differences(expected: list[Any], found: list[Any], ranked: Mapping[str, int], tolerance: float) -> Iterator[str]:
    """`ranked` has the k of the outputs that follow a top-k, whose rows may come in another order."""
    if len(found) != len(expected):
        yield f"it has {len(found)} outputs, not {len(expected)}"
        return
    pairs = {
        f"output{index}": (np.asarray(a), np.asarray(b))
        for index, (a, b) in enumerate(zip(expected, found, strict=True))
    }
    for count in {one for one in ranked.values() if 1 < one <= _MOST_MATCHED}:
        alike = {
            name: (a, b)
            for name, (a, b) in pairs.items()
            if ranked.get(name) == count and count in a.shape and a.shape == b.shape
        }
        if any(a.dtype.kind not in "biu" for a, _ in alike.values()):  # with positions alone, the order is the result
            pairs |= _matched(alike, count)
    for name, (a, b) in pairs.items():
        if a.shape != b.shape:
            yield f"{name} has the shape {list(b.shape)}, not {list(a.shape)}"
        elif a.dtype.kind in "biOU" and a.dtype != np.int8:  # classes and positions are equal or not
            if (share := float(np.mean(a != b)) if a.size else 0) > tolerance:
                yield f"{name} differs in {share:.1%} of its values, over {tolerance:.1%}"
        elif (
            not (error := float(np.linalg.norm((a.astype(np.float64) - b.astype(np.float64)).ravel())) / _norm(a))
            <= tolerance
        ):
            yield f"{name} has a relative error of {error:.2g}, over {tolerance:g}"


def _norm(x: Array) -> float:
    return max(float(np.linalg.norm(x.astype(np.float64).ravel())), 1e-30)


def _matched(pairs: dict[str, tuple[Array, Array]], count: int) -> dict[str, tuple[Array, Array]]:
    """With the nearest row of the second variant beside each of the first, judged over all these outputs at once."""
    rows = {
        name: [np.moveaxis(one, one.shape.index(count), 0).reshape(count, -1) for one in pair]
        for name, pair in pairs.items()
    }
    distances = np.zeros((count, count))
    for a, b in rows.values():
        x, y = (one.astype(np.float64) / _norm(a) for one in (a, b))
        distances += np.square(y).sum(axis=1) - 2 * x @ y.T
    nearest = distances.argmin(axis=1)
    return {name: (a, b[nearest]) for name, (a, b) in rows.items()}
