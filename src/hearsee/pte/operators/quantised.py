"""PyTorch's and torchao's operators for quantised tensors."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from hearsee.graphs import movement as move
from hearsee.graphs import quantisation as q
from hearsee.graphs.demands import fixed
from hearsee.graphs.faults import UnsupportedError
from hearsee.graphs.layers import clip, linear, matmul, reduce
from hearsee.graphs.sizes import Dim
from hearsee.graphs.tensor import FLOAT, Operand, Tensor, apply, cast, constant
from hearsee.media.arrays import Array
from hearsee.pte.file import Declared
from hearsee.pte.operators.indexing import embedding
from hearsee.pte.operators.table import operator

_SPACE = "quantized_decomposed::"
_EPSILON = float(np.finfo(np.float32).eps)


def _one(number: Operand) -> Operand:
    return move.reshape(number, []) if isinstance(number, Tensor) else number


@operator(_SPACE + "quantize_per_tensor")
def _quantise(out: Declared, x: Tensor, scale: Operand, zero: Operand, low: int, high: int) -> Tensor:
    return q.quantise(x, _one(scale), _one(zero), out.dtype, (low, high))


@operator(_SPACE + "dequantize_per_tensor")
def _dequantise(out: Declared, x: Tensor, scale: Operand, zero: Operand) -> Tensor:
    return q.dequantise(x, _one(scale), _one(zero))


@operator(_SPACE + "quantize_per_channel")
def _quantise_channels(out: Declared, x: Tensor, scale: Tensor, zero: Tensor, axis: int, low: int, high: int) -> Tensor:
    scale, zero = (move.along(one, x.axis(axis), x.rank) for one in (scale, zero))
    return q.quantise(x, scale, zero, out.dtype, (low, high))


@operator(_SPACE + "dequantize_per_channel")
def _dequantise_channels(out: Declared, x: Tensor, scale: Tensor, zero: Tensor | None, axis: int) -> Tensor:
    return q.dequantise_channels(x, scale, zero, axis)


def _per_token(x: Tensor, *numbers: Tensor) -> list[Tensor]:
    return [move.reshape(one, [*x.shape[:-1], 1]) for one in numbers]


@operator(_SPACE + "quantize_per_token")
def _quantise_tokens(out: Declared, x: Tensor, scale: Tensor, zero: Tensor, low: int, high: int) -> Tensor:
    scale, zero = _per_token(x, scale, zero)
    return q.quantise(x, scale, zero, out.dtype, (low, high))


@operator(_SPACE + "dequantize_per_token")
def _dequantise_tokens(out: Declared, x: Tensor, scale: Tensor, zero: Tensor) -> Tensor:
    return q.dequantise(x, *_per_token(x, scale, zero))


@operator(_SPACE + "choose_qparams")
def _choose(out: Declared, x: Tensor, low: int, high: int, smallest: float) -> list[Tensor]:
    return [move.reshape(one, out.shape) for one in q.dynamic_range(x, list(range(x.rank)), (low, high), smallest)]


@operator(_SPACE + "choose_qparams_per_token_asymmetric")
def _choose_for_tokens(out: Declared, x: Tensor) -> Sequence[Tensor]:
    return q.dynamic_range(x, [-1], (-128, 127), _EPSILON)


def _in_blocks(x: Tensor, block: Sequence[Dim]) -> tuple[Tensor, list[Dim]]:
    """With each axis split into blocks and their members; and the shape of one number for each block."""
    counts = [size // length for size, length in zip(x.shape, block, strict=True)]
    split = move.reshape(x, [dim for pair in zip(counts, block, strict=True) for dim in pair])
    return split, [dim for count in counts for dim in (count, 1)]


def _limits(out: Declared, low: int | None, high: int | None) -> tuple[int, int]:
    whole = np.iinfo(out.dtype)
    return whole.min if low is None else low, whole.max if high is None else high


@operator("torchao::quantize_affine")
def _quantise_blocks(
    out: Declared,
    x: Tensor,
    block: Sequence[Dim],
    scale: Tensor,
    zero: Tensor | None,
    dtype: object,
    low: int | None,
    high: int | None,
) -> Tensor:
    split, shape = _in_blocks(x, block)
    offset = move.reshape(zero, shape) if zero else 0
    return move.reshape(
        q.quantise(split, move.reshape(scale, shape), offset, out.dtype, _limits(out, low, high)), x.shape
    )


@operator("torchao::dequantize_affine")
def _dequantise_blocks(out: Declared, x: Tensor, block: Sequence[Dim], scale: Tensor, zero: Tensor | None) -> Tensor:
    split, shape = _in_blocks(x, block)
    return move.reshape(
        q.dequantise(split, move.reshape(scale, shape), move.reshape(zero, shape) if zero else 0), x.shape
    )


@operator("torchao::choose_qparams_affine")
def _choose_for_blocks(
    out: Declared,
    x: Tensor,
    mapping: str,
    block: Sequence[Dim],
    dtype: object,
    low: int | None,
    high: int | None,
    smallest: float | None,
) -> list[Tensor]:
    if low is None or high is None or mapping not in ("ASYMMETRIC", "SYMMETRIC"):
        raise UnsupportedError(f"the mapping {mapping} from {low} to {high}")
    split, shape = _in_blocks(x, block)
    axes = list(range(1, split.rank, 2))
    if mapping == "ASYMMETRIC":
        scale, zero = q.dynamic_range(split, axes, (low, high), smallest or _EPSILON)
    else:
        scale = clip(reduce("Max", apply("Abs", split), axes, True) / ((high - low) / 2), smallest or _EPSILON, None)
        zero = move.full(scale.shape, (high + low + 1) // 2, FLOAT)
    counts = shape[::2]
    kept = (
        counts
        if len(out.shape) == x.rank
        else [count for count, length in zip(counts, block, strict=True) if length == 1 or count != 1]
    )
    return [move.reshape(one, kept) for one in (scale, zero)]


@operator(_SPACE + "add")
def _add(out: Declared, a: Tensor, *rest: Any) -> Tensor:
    a_scale, a_zero, _, _, b, b_scale, b_zero, _, _, scale, zero, low, high = rest
    total = q.dequantise(a, a_scale, a_zero) + q.dequantise(b, b_scale, b_zero)
    return q.quantise(total, scale, zero, out.dtype, (low, high))


def scaled_rows(out: Declared, levels: Tensor, scales: Tensor, zeros: Tensor | None, indices: Tensor) -> Tensor:
    """Rows of a table with a scale for each row, or for each group within it. Only these rows become floats."""
    rows = embedding(out, levels, indices)
    groups = scales.shape[1] if scales.rank == 2 else 1
    scale, zero = (embedding(out, move.reshape(one, [-1, groups, 1]), indices) if one else 0 for one in (scales, zeros))
    return move.reshape(q.dequantise(move.reshape(rows, [*indices.shape, groups, -1]), scale, zero), rows.shape)


def values_of(x: Tensor) -> Array:
    if x.data is None:
        raise UnsupportedError("packed weights that are not constant")
    return x.data


def _packed_embedding(
    bits: int, out: Declared, table: Tensor, scales: Tensor, zeros: Tensor | None, low: int, high: int, indices: Tensor
) -> Tensor:
    if bits == 4:
        table = constant(q.nibbles(values_of(table), low_first=False) - 8)
    if bits == 2:
        quarters = np.stack([values_of(table).view(np.uint8) >> shift & 3 for shift in (0, 2, 4, 6)], -1)
        table = constant(quarters.reshape(fixed(table.shape[0]), -1).view(np.int8) - 2)
    return scaled_rows(out, table, scales, zeros, indices)


for _name, _bits in {"byte": 8, "4bit": 4, "2bit": 2}.items():
    operator(f"{_SPACE}embedding_{_name}")(partial(_packed_embedding, _bits))


@operator("_weight_int8pack_mm", _SPACE + "mixed_linear", "et_vk::linear_qcs8w")
def int8_linear(out: Declared, x: Tensor, weight: Tensor, scales: Tensor, zeros: Tensor | None = None) -> Tensor:
    if scales.rank == 2:
        return linear(x, _dequantise_blocks(out, weight, [1, weight.shape[1] // scales.shape[1]], scales, zeros))
    return linear(x, q.dequantise_channels(weight, scales, zeros, 0))


@operator(_SPACE + "mixed_mm")
def _mixed_mm(out: Declared, x: Tensor, weight: Tensor, scales: Tensor, zeros: Tensor | None) -> Tensor:
    return matmul(cast(x, FLOAT), q.dequantise_channels(weight, scales, zeros, 0))
