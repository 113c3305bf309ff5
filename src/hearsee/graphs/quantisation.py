"""Quantised tensors, as integers that are turned into floats for each operator. Rewrites find integer kernels."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from hearsee.graphs.demands import same
from hearsee.graphs.layers import clip, reduce
from hearsee.graphs.movement import along
from hearsee.graphs.tensor import FLOAT, Operand, Tensor, apply, cast, compare, constant, node, tensor, where
from hearsee.media.arrays import Array


@dataclass(frozen=True)
class Weights:
    """Constant integers with a scale for all of them, for each index of one axis, or for each block of each row."""

    levels: Array
    scale: Array  # no axes, a vector along `axis`, or (rows, blocks)
    zero: int = 0
    axis: int = 0

    def transposed(self, order: list[int]) -> "Weights":
        scale = self.scale.transpose(order) if self.scale.ndim == 2 else self.scale
        return Weights(self.levels.transpose(order), scale, self.zero, order.index(self.axis))

    def tensor(self) -> Tensor:
        levels, scale = constant(self.levels), constant(self.scale, FLOAT)
        settings = {"axis": self.axis} if scale.rank else {}
        if scale.rank == 1:
            same(scale.shape[0], levels.shape[self.axis])
        if scale.rank == 2:
            settings["block_size"] = self.levels.shape[self.axis] // self.scale.shape[self.axis]
            same(self.scale.size * settings["block_size"], self.levels.size)
        zero = constant(np.full(self.scale.shape, self.zero, self.levels.dtype)) if scale.rank < 2 else None
        return node("DequantizeLinear", [levels, scale, zero], levels.shape, FLOAT, **settings)


def nibbles(packed: Array, *, low_first: bool = True) -> Array:
    """Two values from 0 to 15 in each byte of the last axis, as int8."""
    halves = [packed.view(np.uint8) & 15, packed.view(np.uint8) >> 4]
    return np.stack(halves if low_first else halves[::-1], -1).reshape(*packed.shape[:-1], -1).view(np.int8)


def quantise(
    x: Tensor, scale: Operand, zero: Operand, dtype: DTypeLike, limits: tuple[int, int] | None = None
) -> Tensor:
    """`scale` and `zero` broadcast against `x`."""
    whole = np.iinfo(np.dtype(dtype).name)
    low, high = limits or (whole.min, whole.max)
    if isinstance(scale, float) and isinstance(zero, int) and whole.bits == 8:
        levels = node("QuantizeLinear", [cast(x, FLOAT), constant(scale, FLOAT), constant(zero, dtype)], x.shape, dtype)
        return levels if (low, high) == (whole.min, whole.max) else clip(levels, low, high)
    return cast(clip(apply("Round", cast(x, FLOAT) / scale) + zero, low, high), dtype)


def dequantise(levels: Tensor, scale: Operand, zero: Operand) -> Tensor:
    if isinstance(scale, float) and isinstance(zero, int) and levels.dtype.itemsize == 1:
        operands = [levels, constant(scale, FLOAT), constant(zero, levels.dtype)]
        return node("DequantizeLinear", operands, levels.shape, FLOAT)
    return (cast(levels, FLOAT) - zero) * scale


def dequantise_channels(levels: Tensor, scale: Tensor, zero: Tensor | None, axis: int) -> Tensor:
    axis = levels.axis(axis)
    is_symmetric = zero is None or (zero.data is not None and not zero.data.any())
    if levels.data is not None and scale.data is not None and is_symmetric and levels.dtype in (np.int8, np.int32):
        return Weights(levels.data, scale.data.reshape(-1), 0, axis).tensor()
    return dequantise(levels, along(scale, axis, levels.rank), along(zero, axis, levels.rank) if zero else 0)


def dynamic_range(x: Tensor, axes: list[int], limits: tuple[int, int], smallest: float = 0) -> tuple[Tensor, Tensor]:
    """The scale and zero point that span zero and the values along these axes, which are kept."""
    x, (low, high) = cast(x, FLOAT), limits
    bottom, top = clip(reduce("Min", x, axes, True), None, 0), clip(reduce("Max", x, axes, True), 0, None)
    scale = (top - bottom) / (high - low)
    scale = clip(scale, smallest, None) if smallest else where(compare("Equal", scale, 0), tensor(1, FLOAT), scale)
    return scale, clip(apply("Round", low - bottom / scale), low, high)


def dynamically_rounded(x: Tensor, axes: list[int]) -> Tensor:
    """`x` on a grid of 256 levels, chosen anew for each run of values along these axes."""
    scale, zero = dynamic_range(x, axes, (0, 255))
    rounded = dequantise(quantise(x, scale, zero, np.uint8), scale, zero)
    rounded.attributes["rounds"] = True
    return rounded


def before_rounding(x: Tensor) -> tuple[Tensor, Tensor] | None:
    """The values and their scale, if `x` is as `dynamically_rounded` left it."""
    values = x
    for kind in ("Mul", "Sub", "Cast", "Cast", "Clip", "Add", "Round", "Div"):
        if "rounds" not in x.attributes or values.kind != kind:
            return None
        values = values[0]
    return values, x[1]
