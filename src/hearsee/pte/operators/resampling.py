"""Operators that sample images at new positions."""

import math
from collections.abc import Sequence
from fractions import Fraction
from functools import partial

from hearsee.graphs import movement as move
from hearsee.graphs.demands import fixed, same
from hearsee.graphs.faults import UnsupportedError
from hearsee.graphs.layers import clip, resize
from hearsee.graphs.sizes import Dim
from hearsee.graphs.tensor import FLOAT, LONG, Tensor, apply, cast, node, tensor
from hearsee.pte.file import Declared
from hearsee.pte.operators.table import operator


def _lengths(x: Tensor, lengths: Sequence[Dim] | None, factors: Sequence[float] | None) -> list[Dim]:
    def scaled(size: Dim, factor: float) -> Dim:
        top, bottom = Fraction(factor).limit_denominator(1 << 16).as_integer_ratio()
        return math.floor(size * factor) if isinstance(size, int) else size * top // bottom

    return list(lengths) if lengths else [scaled(*pair) for pair in zip(x.shape[2:], factors or [], strict=True)]


def _step(size: Dim, length: Dim, factor: float) -> Tensor:
    """Of the output's grid, in the input's pixels, rounded as in PyTorch, since that decides ties."""
    return tensor(1 / factor, FLOAT) if factor else tensor(size, FLOAT) / length


@operator("upsample_nearest2d.vec_out", "upsample_nearest2d.vec", "upsample_nearest1d.vec", "upsample_nearest3d.vec")
def _nearest(out: Declared, x: Tensor, lengths: Sequence[Dim] | None, factors: Sequence[float] | None) -> Tensor:
    lengths = _lengths(x, lengths, factors)
    axes = list(enumerate(zip(x.shape[2:], lengths, factors or [0] * len(lengths), strict=True), 2))
    # At other ratios the runtime rounds some positions differently.
    is_doubled = [
        any(length == size * 2**n for n in range(6)) and factor % 1 == 0 for _, (size, length, factor) in axes
    ]
    if x.dtype == FLOAT and all(is_doubled):
        return resize(x, lengths, "nearest", "asymmetric")
    for axis, (size, length, factor) in axes:
        sources = cast(cast(move.arange(0, length), FLOAT) * _step(size, length, factor), LONG)
        x = move.take(x, axis, clip(sources, None, size - 1))
    return x


@operator("upsample_bilinear2d.vec_out", "upsample_bilinear2d.vec")
def _bilinear(
    out: Declared, x: Tensor, lengths: Sequence[Dim] | None, corners: bool, factors: Sequence[float] | None
) -> Tensor:
    lengths = _lengths(x, lengths, factors)
    if corners or not factors or all(factor % 1 == 0 for factor in factors):
        return resize(x, lengths, "linear", "align_corners" if corners else "half_pixel")
    for axis, (size, length, factor) in enumerate(zip(x.shape[2:], lengths, factors, strict=True), 2):
        centres = (cast(move.arange(0, length), FLOAT) + 0.5) * _step(size, length, factor) - 0.5
        centres = clip(centres, 0, size - 1)
        left = cast(centres, LONG)
        low, high = move.take(x, axis, left), move.take(x, axis, clip(left + 1, None, size - 1))
        x = low + (high - low) * move.along(centres - apply("Floor", centres), axis, x.rank)
    return x


def _smoothed(
    mode: str, out: Declared, x: Tensor, lengths: Sequence[Dim], corners: bool, *factors: float | None
) -> Tensor:
    if corners or any(
        factor and length != fixed(size) * factor
        for size, length, factor in zip(x.shape[2:], lengths, factors, strict=True)
    ):
        raise UnsupportedError("aligned corners or an uneven scale factor")
    resized = resize(x, lengths, mode, "half_pixel")
    resized.attributes |= {"antialias": 1, "exclude_outside": 1, "cubic_coeff_a": -0.5}
    return resized


for _mode in ("linear", "cubic"):
    operator(f"_upsample_bi{_mode}2d_aa")(partial(_smoothed, _mode))


@operator("grid_sampler_2d")
def _grid_sample(out: Declared, x: Tensor, grid: Tensor, mode: int, padding: int, corners: bool) -> Tensor:
    same(grid.shape[3], 2)
    shape = [same(x.shape[0], grid.shape[0]), x.shape[1], *grid.shape[1:3]]
    modes = {"mode": ["linear", "nearest", "cubic"][mode], "padding_mode": ["zeros", "border", "reflection"][padding]}
    return node("GridSample", [x, cast(grid, x.dtype)], shape, align_corners=int(corners), **modes)
