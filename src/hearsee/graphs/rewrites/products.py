"""Rewrites of products with constant weights."""

from dataclasses import replace

import numpy as np

from hearsee.engine.linear import quantised
from hearsee.engine.saturation import signed_peak
from hearsee.graphs import layers
from hearsee.graphs import movement as move
from hearsee.graphs.demands import fixed
from hearsee.graphs.rewrites.convolutions import bias_of, is_plain_convolution, window_of
from hearsee.graphs.rewrites.walk import Rule
from hearsee.graphs.tensor import FLOAT, Tensor, constant, node
from hearsee.media.arrays import Array

_LEAST_INT8_WEIGHTS = 1 << 17  # smaller layers take little time, and those at the two ends are the most delicate


def _vector_in(x: Tensor, length: object) -> Array | None:
    """Of a constant that differs only along the last axis."""
    return (
        x.data.ravel()
        if x.data is not None and x.dtype == FLOAT and x.data.size == length == (x.shape or [0])[-1]
        else None
    )


def _is_layer(x: Tensor) -> bool:
    return x.kind == "MatMul" and x.dtype == FLOAT and x[1].rank == 2 and x[1].data is not None


def _biased_layer(x: Tensor) -> tuple[Tensor, Array] | None:
    for product, bias in (x.inputs, x.inputs[::-1]) if x.kind == "Add" else ():
        if product and bias and _is_layer(product) and product.shape == x.shape:
            return None if (vector := _vector_in(bias, x.shape[-1])) is None else (product, vector)
    return None


def _scale_into_weights(x: Tensor) -> Tensor | None:
    """As ConvNeXt scales each block's result."""
    for value, scale in (x.inputs, x.inputs[::-1]) if x.kind == "Mul" and x.rank else ():
        if value and scale and value.shape == x.shape and (layer := _biased_layer(value)):
            if (factors := _vector_in(scale, x.shape[-1])) is None:
                return None
            return layers.matmul(layer[0][0], constant(layer[0][1].data * factors, FLOAT)) + constant(
                layer[1] * factors, FLOAT
            )
    return None


def _taps_side_by_side(x: Tensor) -> Tensor | None:
    """A full convolution along a sequence is one product, of each position's neighbours."""
    if not is_plain_convolution(x) or x.rank != 3 or x.attributes["group"] > 1 or any(x.attributes["pads"]):
        return None
    window, rows = window_of(x), move.swap(x[0])
    if window.strides != [1] or window.kernel == [1]:
        return None
    taps = [move.narrow(rows, 1, tap * window.dilations[0], x.shape[2]) for tap in range(window.kernel[0])]
    weight = move.reshape(move.swap(x[1]), [x.shape[1], -1])
    return move.swap(layers.linear(move.concat(taps, 2), weight, bias_of(x)))


def in_int8(x: Tensor) -> Tensor | None:
    """This changes the results. The weights get a scale for each output, and the inputs one for each call."""
    if _is_layer(x) and fixed(x[1].shape[0] * x[1].shape[1]) >= _LEAST_INT8_WEIGHTS:
        levels, scales = quantised(np.asarray(x[1].data, FLOAT).T, signed_peak())
        return node(_INT8, [x[0], constant(levels.T), constant(scales)], x.shape)
    for product, bias in (x.inputs, x.inputs[::-1]) if x.kind == "Add" else ():
        if product and bias and (product.kind, len(product.inputs), product.shape) == (_INT8, 3, x.shape):
            vector = _vector_in(bias, x.shape[-1])
            return None if vector is None else replace(product, inputs=(*product.inputs, None, constant(vector, FLOAT)))
    return None


_INT8 = "com.microsoft.DynamicQuantizeMatMul"
RULES: list[Rule] = [_scale_into_weights, _taps_side_by_side]
