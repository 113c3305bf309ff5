"""Finds the CPU's integer kernels for quantised layers. They keep the scales of the file."""

from dataclasses import replace

import numpy as np

from hearsee.engine.saturation import signed_peak
from hearsee.graphs import movement as move
from hearsee.graphs.layers import reduce
from hearsee.graphs.quantisation import Weights, before_rounding
from hearsee.graphs.rewrites.layout import with_operands
from hearsee.graphs.rewrites.walk import Rule, number_in
from hearsee.graphs.sizes import product
from hearsee.graphs.tensor import FLOAT, Tensor, apply, constant, node
from hearsee.media.arrays import Array

_TINY = 1e-30  # keeps the step of a row of zeros above zero


def _rounded_again(x: Tensor) -> Tensor | None:
    """Rounding to the grid that the values already lie on, as at a delegate's border."""
    if (
        x.kind != "QuantizeLinear"
        or x.attributes
        or x[0].kind != "DequantizeLinear"
        or x[0][0].kind != "QuantizeLinear"
    ):
        return None
    grids = {
        (number_in(one[1]), (number_in(one[2]) or 0) + 128 * (one[2].dtype == np.int8)) for one in (x, x[0], x[0][0])
    }
    return with_operands(x, [x[0][0][0], *x.inputs[1:]]) if len(grids) == 1 else None


def _unsigned(x: Tensor) -> Tensor | None:
    """The runtime's fast kernels take activations as uint8."""
    if x.kind != "DequantizeLinear" or x[0].kind != "QuantizeLinear" or x[0].dtype != np.int8:
        return None
    into, back = (constant((number_in(one[2]) or 0) + 128, np.uint8) for one in (x[0], x))
    return replace(x, inputs=(replace(x[0], inputs=(x[0][0], x[0][1], into), dtype=into.dtype), x[1], back))


def _whole_words(x: Tensor) -> Tensor | None:
    """The fast integer convolution takes channels in fours, so an RGB image gets a fourth that counts for nothing."""
    if x.kind != "Conv" or x.attributes["group"] != 1 or {x[0].kind, x[1].kind} != {"DequantizeLinear"}:
        return None
    image, weights, levels = x[0], x[1], x[1][0].data
    if (
        levels is None
        or not (spare := -levels.shape[1] % 4)
        or image[0].kind != "QuantizeLinear"
        or number_in(weights[2]) not in (0, None)
    ):
        return None
    more = move.with_dim([0] * x.rank, 1, spare)
    rounded = with_operands(image[0], [move.pad(image[0][0], [0] * x.rank, more), *image[0].inputs[1:]])
    wider = constant(np.pad(levels, [(0, spare * (axis == 1)) for axis in range(x.rank)]))
    operands = (
        with_operands(image, [rounded, *image.inputs[1:]]),
        replace(weights, inputs=(wider, *weights.inputs[1:]), shape=wider.shape),
    )
    return replace(x, inputs=(*operands, *x.inputs[2:]))


def _whole_bias(x: Tensor) -> Tensor | None:
    """An integer convolution adds its bias to its sums, on their grid, which is far finer than that of its output."""
    if x.kind != "Conv" or len(x.inputs) < 3 or {x[0].kind, x[1].kind} != {"DequantizeLinear"}:
        return None
    step, scales, bias = number_in(x[0][1]), x[1][1].data, x[2].data
    if not step or scales is None or bias is None or scales.ndim > 1 or not scales.all():
        return None
    grid = np.asarray(np.float32(step) * scales)
    levels = np.rint(bias / grid.astype(np.float64))
    fits = np.abs(levels).max() < 1 << 30
    return replace(x, inputs=(x[0], x[1], Weights(levels.astype(np.int32), grid).tensor())) if fits else None


def unsigned_weights(x: Tensor) -> Tensor | None:
    """For whichever weights are left to the runtime's optimiser, which may give any of them an integer kernel."""
    if x.kind != "DequantizeLinear" or x[0].data is None or not all(x.inputs):
        return None
    levels, zero = x[0].data, x[2].data
    if zero is None or levels.dtype != np.int8 or not _would_overflow(levels):
        return None
    return replace(x, inputs=(_shifted(levels), x[1], _shifted(zero)))


def _would_overflow(levels: Array) -> bool:
    """In the sums of a CPU without VNNI. Its kernel for unsigned weights is slower, and exact."""
    return bool(signed_peak() < 127 and np.abs(levels.astype(np.int16)).max(initial=0) > signed_peak())


def _shifted(levels: Array) -> Tensor:
    return constant(levels.astype(np.int16) + 128, np.uint8)


def _weights(x: Tensor) -> tuple[Array, Array] | None:
    """The int8 levels of a symmetric (inputs, outputs) matrix, and its scales as (blocks, outputs)."""
    is_turned = x.kind == "Transpose"
    x = x[0] if is_turned else x
    if x.kind != "DequantizeLinear" or x.rank != 2:
        return None
    levels, scale, zero = (one.data if one else None for one in x.inputs)
    if levels is None or scale is None or levels.dtype != np.int8 or (zero is not None and zero.any()):
        return None
    if scale.ndim and x.attributes["axis"] != (is_turned == (scale.ndim == 2)):
        return None
    levels, scale = (one.T if is_turned else one for one in (levels, scale))
    return levels, np.broadcast_to(scale, (len(scale) if scale.ndim == 2 else 1, levels.shape[1])).astype(np.float32)


def _rounded_rows(x: Tensor) -> Tensor | None:
    """A product of int8 weights and activations with a scale and zero point for each row."""
    if x.kind != "MatMul" or not (parts := before_rounding(x[0])) or not (weights := _weights(x[1])):
        return None
    (levels, scales), (values, step) = weights, parts
    if len(scales) > 1 or step.shape != (*values.shape[:-1], 1):
        return None
    offset = 128 * _would_overflow(levels)
    stored = _shifted(levels) if offset else constant(levels)
    scale, middle = constant(scales[0]), constant(offset, stored.dtype)
    if product(step.shape) == 1:
        return node("com.microsoft.DynamicQuantizeMatMul", [values, stored, scale, middle], x.shape)
    rows, steps, offsets = _quantised_rows(move.reshape(values, [-1, len(levels)]))
    shape, none = [rows.shape[0], levels.shape[1]], constant(0, np.uint8)
    raw = node("com.microsoft.MatMulIntegerToFloat", [rows, stored, steps, scale, none, middle], shape, FLOAT)
    sums = constant(-levels.sum(axis=0, dtype=np.int32) * scales, FLOAT)  # what one level of the zero point adds
    return move.reshape(node("Gemm", [offsets, sums, raw], shape), x.shape)


def _quantised_rows(x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The levels, and columns of the steps and of the zero points in steps.

    It is the rounding of `dynamically_rounded` in half the operators, which on a few rows cost more than the product.
    """
    below = apply("Relu", -reduce("Min", x, [1], False))
    steps = (apply("Max", reduce("Max", x, [1], False), _TINY) + below) / 255
    zeros = node("QuantizeLinear", [below, steps], below.shape, np.uint8, axis=0)
    offsets = node("DequantizeLinear", [zeros, steps], below.shape, FLOAT, axis=0)
    levels = node("QuantizeLinear", [x, steps, zeros], x.shape, np.uint8, axis=0)
    return levels, move.unsqueeze(steps, 1), move.unsqueeze(offsets, 1)


def _rounded_weights(x: Tensor) -> Tensor | None:
    """Weights in 4-bit blocks stay packed. Others, beside float activations, become floats once and for all."""
    if x.kind not in ("MatMul", "Conv", "ConvTranspose") or x[0].kind == "DequantizeLinear":
        return None
    if x.kind == "MatMul" and (weights := _weights(x[1])):
        (levels, scales), (inputs, outputs) = weights, weights[0].shape
        block = inputs // len(scales)
        if block in (16, 32, 64, 128, 256) and len(scales) > 1 and -8 <= levels.min() <= levels.max() <= 7:
            nibbles = (levels.T + 8).astype(np.uint8).reshape(outputs, -1, block)
            operands = [x[0], constant(nibbles[..., ::2] | nibbles[..., 1::2] << 4), constant(scales.T)]
            return node("com.microsoft.MatMulNBits", operands, x.shape, K=inputs, N=outputs, bits=4, block_size=block)
    return replace(x, inputs=(x[0], *(one and _as_floats(one) for one in x.inputs[1:])))


def _as_floats(x: Tensor) -> Tensor:
    if x.kind == "Transpose" and x[0].kind == "DequantizeLinear" and x[0][0].data is not None:
        return move.transpose(_as_floats(x[0]), x.attributes["perm"])
    if x.kind != "DequantizeLinear" or x[0].data is None or x[1].data is None:
        return x
    axis, scale, zero = x.attributes.get("axis", 0), x[1].data, x.inputs[2]
    if scale.ndim == 2:
        return constant(x[0].data * np.repeat(scale, x.attributes["block_size"], axis), FLOAT)
    shape = [-1 if one == axis else 1 for one in range(x.rank)]
    middle = zero.data.reshape(shape) if zero and zero.data is not None else 0
    return constant((x[0].data.astype(np.float32) - middle) * scale.reshape(shape), FLOAT)


RULES: list[Rule] = [_rounded_again, _unsigned, _whole_words, _whole_bias, _rounded_rows, _rounded_weights]
