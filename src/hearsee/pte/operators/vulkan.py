"""The fused operators of the Vulkan exporter, under `et_vk`."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from hearsee.graphs import layers
from hearsee.graphs import movement as move
from hearsee.graphs import quantisation as q
from hearsee.graphs.demands import fixed
from hearsee.graphs.layers import clip, reduce
from hearsee.graphs.sizes import Dim
from hearsee.graphs.tensor import FLOAT, Tensor, cast, constant, size_in
from hearsee.pte.file import Declared
from hearsee.pte.operators.arithmetic import UNARY, add
from hearsee.pte.operators.networks import Numbers, convolution
from hearsee.pte.operators.quantised import int8_linear, scaled_rows, values_of
from hearsee.pte.operators.shapes import pixel_shuffle, select
from hearsee.pte.operators.table import call, operator


@operator("et_vk::conv_with_clamp")
def _clamped_convolution(out: Declared, *arguments: Any) -> Tensor:
    return clip(convolution(out, *arguments[:9]), *arguments[9:])


def _clamped_binary(name: str, out: Declared, a: Tensor, b: Tensor, low: float | None, high: float | None) -> Tensor:
    return clip(call(name, out, [a, b]), low, high)


def _binary_of_clamped(name: str, out: Declared, a: Tensor, low: float | None, high: float | None, b: Tensor) -> Any:
    return call(name, out, [clip(a, low, high), b])


for _name in ("add", "sub", "mul", "div"):  # of ExecuTorch 1.0
    operator(f"et_vk::binary_{_name}_with_clamp")(partial(_clamped_binary, f"aten::{_name}"))
    operator(f"et_vk::clamp_with_binary_{_name}")(partial(_binary_of_clamped, f"aten::{_name}"))


@operator("et_vk::select_as_symint")
def _select_as_size(out: None, x: Tensor, axis: int, index: int) -> Dim:
    return size_in(select(None, x, axis, index))


@operator("et_vk::grid_priors")
def _grid_priors(out: Declared, x: Tensor, stride: int, offset: float) -> Tensor:
    height, width = x.shape[-2:]
    rows, columns = ((cast(move.arange(0, size), FLOAT) + offset) * stride for size in (height, width))
    planes = [move.expand(one, [height, width]) for one in (columns, move.unsqueeze(rows, 1))]
    return move.concat([move.reshape(one, [-1, 1]) for one in planes], 1)


@operator("et_vk::rms_norm")
def _rms_norm(out: Declared, x: Tensor, weight: Tensor, epsilon: float) -> Tensor:
    return x * UNARY["rsqrt"](reduce("Mean", x * x, [-1], True) + epsilon) * weight


@operator("et_vk::swiglu")
def _swiglu(out: Declared, gate: Tensor, x: Tensor) -> Tensor:
    return UNARY["silu"](gate) * x


@operator("et_vk::sdpa")
def _sdpa(out: Declared, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, scale: float | None) -> Tensor:
    return layers.attention(query, key, value, mask, fixed(query.shape[-1]) ** -0.5 if scale is None else scale)


def _rotated_pairs(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    real, imaginary = move.cut(x, -1, 0, None, 2), move.cut(x, -1, 1, None, 2)
    turned = [real * cos - imaginary * sin, real * sin + imaginary * cos]
    return move.reshape(move.concat([move.unsqueeze(one, -1) for one in turned], -1), x.shape)


@operator("et_vk::apply_rotary_emb")
def _rotary(out: Declared, query: Tensor, key: Tensor, cos: Tensor, sin: Tensor) -> list[Tensor]:
    return [_rotated_pairs(x, move.unsqueeze(cos, -2), move.unsqueeze(sin, -2)) for x in (query, key)]


@operator("et_vk::apply_rotary_emb_interleaved")
def _rotary_interleaved(out: Declared, x: Tensor, turns: Tensor) -> Tensor:
    turns = move.reshape(turns, [x.shape[1], -1, 2])
    return _rotated_pairs(x, select(None, turns, -1, 0), select(None, turns, -1, 1))


@operator("et_vk::apply_rotary_emb_hf")
def _rotary_halves(out: Declared, query: Tensor, key: Tensor, cos: Tensor, sin: Tensor, start: Dim) -> list[Tensor]:
    cos, sin = (move.unsqueeze(move.narrow(one, 0, start, query.shape[1]), 1) for one in (cos, sin))
    width = cos.shape[-1]  # channels past it are not turned

    def rotated(x: Tensor) -> Tensor:
        turned = move.concat([-move.cut(x, -1, width // 2, width), move.cut(x, -1, 0, width // 2)], -1)
        return move.concat([move.cut(x, -1, 0, width) * cos + turned * sin, move.cut(x, -1, width, None)], -1)

    return [rotated(query), rotated(key)]


# Packed weights, scales and biases are padded to multiples of 4 or 8, and cut back here.


def _cropped(x: Tensor | None, count: int) -> Tensor | None:
    return x and move.cut(move.reshape(x, [-1]), 0, 0, count)


@operator("et_vk::linear_qcs4w")
def _channel_int4_linear(out: Declared, x: Tensor, weight: Tensor, scales: Tensor) -> Tensor:
    levels = q.nibbles(values_of(weight), low_first=False)[:, : fixed(x.shape[-1])] - 8
    return int8_linear(out, x, constant(levels), scales)


@operator("et_vk::linear_q4gsw")
def _group_int4_linear(
    out: Declared, x: Tensor, weight: Tensor, scales: Tensor, group: int, bias: Tensor | None
) -> Tensor:
    outputs, inputs = out.shape[-1], fixed(x.shape[-1])
    levels = q.nibbles(values_of(weight))[:outputs, :inputs] - 8
    weights = q.Weights(levels, values_of(scales).T[:outputs, : inputs // group], axis=1)
    return layers.linear(x, weights.tensor(), _cropped(bias, outputs))


@operator("et_vk::linear_dq8ca_q4gsw")
def _dynamic_int4_linear(
    out: Declared,
    x: Tensor,
    scale: Tensor,
    zero: Tensor,
    weight: Tensor,
    sums: Tensor,
    scales: Tensor,
    group: int,
    bias: Tensor | None,
) -> Tensor:
    return _group_int4_linear(out, q.dynamically_rounded(x, [-1]), weight, scales, group, bias)


@operator("et_vk::embedding_q4gsw")
def _int4_embedding(
    out: Declared, table: Tensor, scales: Tensor, group: int, indices: Tensor, is_linear: bool = False
) -> Tensor:
    return scaled_rows(out, constant(q.nibbles(values_of(table), low_first=is_linear) - 8), scales, None, indices)


def _int8_layer(out: Declared, x: Tensor, weight: Tensor, scales: Tensor, bias: Tensor | None) -> Tensor:
    outputs = out.shape[-1]
    weights = q.Weights(values_of(weight)[:outputs, : fixed(x.shape[-1])], values_of(scales)[:outputs])
    return layers.linear(x, weights.tensor(), _cropped(bias, outputs))


def _activated(x: Tensor, activation: str | None, scale: float, zero: int) -> Tensor:
    return q.quantise(x if activation in (None, "none") else UNARY[activation](x), scale, zero, np.int8)


@operator("et_vk::linear_q8ta_q8csw")
def _static_linear(
    out: Declared, x: Tensor, scale: float, zero: int, weight: Tensor, sums: Tensor, scales: Tensor, bias: Tensor | None
) -> Tensor:
    return _int8_layer(out, q.dequantise(q.quantise(x, scale, zero, np.int8), scale, zero), weight, scales, bias)


@operator("et_vk::q8ta_linear", "et_vk::q8ta_linear_gemv")
def _quantised_linear(
    out: Declared, x: Tensor, scale: float, zero: int, weight: Tensor, sums: Tensor, scales: Tensor, *rest: Any
) -> Tensor:
    out_scale, out_zero, bias, *activation = rest
    y = _int8_layer(out, q.dequantise(x, scale, zero), weight, scales, bias)
    return _activated(y, [*activation, None][0], out_scale, out_zero)


def _quantised_convolution(
    is_depthwise: bool,
    out: Declared,
    x: Tensor,
    scale: float,
    zero: int,
    weight: Tensor,
    sums: Tensor,
    scales: Tensor,
    *rest: Any,
) -> Tensor:
    out_scale, out_zero, bias, kernel, strides, padding, dilations, groups, *activation = rest
    outputs, inputs = out.shape[1], fixed(x.shape[1]) // groups
    if is_depthwise:  # (height, width, outputs)
        levels = values_of(weight)[..., :outputs].transpose(2, 0, 1)[:, None]
    else:  # (outputs, height * width * inputs)
        flat = values_of(weight)[:outputs, : kernel[0] * kernel[1] * inputs]
        levels = flat.reshape(outputs, *kernel, inputs).transpose(0, 3, 1, 2)
    weights = q.Weights(levels, values_of(scales)[:outputs]).tensor()
    settings: tuple[Numbers, Numbers, Numbers, bool, Sequence[int], int] = (
        strides,
        padding,
        dilations,
        False,
        [0],
        groups,
    )
    y = convolution(out, q.dequantise(x, scale, zero), weights, _cropped(bias, outputs), *settings)
    return _activated(y, [*activation, None][0], out_scale, out_zero)


operator("et_vk::q8ta_conv2d", "et_vk::q8ta_conv2d_pw")(partial(_quantised_convolution, False))
operator("et_vk::q8ta_conv2d_dw")(partial(_quantised_convolution, True))


@operator("et_vk::q8ta_add")
def _quantised_add(out: Declared, a: Tensor, b: Tensor, *numbers: Any) -> Tensor:
    a_scale, a_zero, b_scale, b_zero, scale, zero, alpha = numbers
    total = add(Declared("float32", ()), q.dequantise(a, a_scale, a_zero), q.dequantise(b, b_scale, b_zero), alpha)
    return q.quantise(total, scale, zero, np.int8)


@operator("et_vk::q8ta_relu")
def _quantised_relu(out: Declared, x: Tensor, scale: float, zero: int, out_scale: float, out_zero: int) -> Tensor:
    return _activated(q.dequantise(x, scale, zero), "relu", out_scale, out_zero)


@operator("et_vk::q8ta_pixel_shuffle")
def _quantised_shuffle(
    out: Declared, x: Tensor, scale: float, zero: int, gain: float, out_zero: int, factor: int
) -> Tensor:
    return q.quantise(pixel_shuffle(out, q.dequantise(x, scale, zero), factor), 1 / gain, out_zero, np.int8)
