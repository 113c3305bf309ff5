"""Matrix products, convolutions, normalisation and pooling."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from hearsee.graphs import layers
from hearsee.graphs import movement as move
from hearsee.graphs.demands import fixed, same
from hearsee.graphs.layers import Window, per_channel, reduce
from hearsee.graphs.sizes import Dim, product
from hearsee.graphs.tensor import LONG, Tensor, apply, cast, node, sizes
from hearsee.pte.file import Declared
from hearsee.pte.operators.arithmetic import UNARY
from hearsee.pte.operators.reductions import variance_and_mean
from hearsee.pte.operators.table import operator

Numbers = Sequence[int]


@operator("mm", "bmm")
def _product(out: Declared, a: Tensor, b: Tensor) -> Tensor:
    return layers.matmul(a, b)


@operator("addmm")
def _addmm(out: Declared, bias: Tensor, a: Tensor, b: Tensor, beta: float = 1, alpha: float = 1) -> Tensor:
    y = layers.matmul(a, b) if alpha == 1 else layers.matmul(a, b) * alpha
    return y + (bias if beta == 1 else bias * beta) if beta else y


@operator("linear")
def _linear(out: Declared, x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return layers.linear(x, weight, bias)


def _each(numbers: Numbers, rank: int) -> list[int]:
    """One number may stand for all axes."""
    return list(numbers) * rank if len(numbers) == 1 else list(numbers)


@operator("convolution")
def convolution(
    out: Declared,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    strides: Numbers,
    padding: Numbers,
    dilations: Numbers,
    transposed: bool,
    extra: Numbers,
    groups: int,
) -> Tensor:
    strides, padding, dilations, extra = (_each(one, weight.rank - 2) for one in (strides, padding, dilations, extra))
    window = Window([fixed(dim) for dim in weight.shape[2:]], strides, padding, padding, dilations)
    if transposed:
        return layers.deconvolve(x, weight, bias, window, groups, extra)
    return layers.convolve(x, weight, bias, window, groups)


def _affine(x: Tensor, weight: Tensor | None, bias: Tensor | None) -> Tensor:
    x = x * per_channel(weight, x) if weight else x
    return x + per_channel(bias, x) if bias else x


def _statistics(out: Declared, x: Tensor, axes: Numbers, epsilon: float) -> list[Tensor]:
    """The mean and the reciprocal of the deviation."""
    variance, mean = variance_and_mean(out, x, axes, 0, True)
    return [mean, UNARY["rsqrt"](variance + epsilon)]


@operator("native_layer_norm")
def layer_norm(
    out: Declared, x: Tensor, shape: Sequence[Dim], weight: Tensor | None, bias: Tensor | None, epsilon: float
) -> list[Tensor]:
    first = x.rank - len(shape)
    shape = [same(a, b) for a, b in zip(shape, x.shape[first:], strict=True)]
    weight, bias = (move.expand(cast(one, x.dtype), shape) if one else None for one in (weight, bias))
    operands = [x, weight or move.full(shape, 1, x.dtype), bias]
    normalised = node("LayerNormalization", operands, x.shape, axis=first, epsilon=float(epsilon))
    return [normalised, *_statistics(out, x, range(first, x.rank), epsilon)]


@operator("native_group_norm")
def _group_norm(
    out: Declared,
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    count: Dim,
    channels: Dim,
    area: Dim,
    groups: int,
    epsilon: float,
) -> list[Tensor]:
    grouped = move.reshape(x, [count, groups, -1])
    mean, gain = _statistics(out, grouped, [2], epsilon)
    y = _affine(move.reshape((grouped - mean) * gain, x.shape), weight, bias)
    return [y, move.reshape(mean, [count, groups]), move.reshape(gain, [count, groups])]


@operator("_native_batch_norm_legit_no_training")
def _batch_norm(
    out: Declared,
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    mean: Tensor,
    variance: Tensor,
    momentum: float,
    epsilon: float,
) -> list[Tensor]:
    gain = UNARY["rsqrt"](variance + epsilon) * (weight or 1)
    return [_affine(x, gain, (bias or 0) - mean * gain)]


@operator("_native_batch_norm_legit.no_stats_out", "_native_batch_norm_legit.no_stats")
def _instance_norm(
    out: Declared,
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    training: bool,
    momentum: float,
    epsilon: float,
) -> list[Tensor]:
    mean, gain = _statistics(out, x, [0, *range(2, x.rank)], epsilon)
    return [_affine((x - mean) * gain, weight, bias), move.reshape(mean, [-1]), move.reshape(gain, [-1])]


def _pooling_window(rank: int, kernel: Numbers, strides: Numbers, padding: Numbers, dilations: Numbers) -> Window:
    sides = _each(padding or [0], rank)
    return Window(_each(kernel, rank), _each(strides or kernel, rank), sides, sides, _each(dilations or [1], rank))


def _like(x: Tensor, pooled: Tensor) -> Tensor:
    """Without the batch axis, if the input had none."""
    return move.reshape(pooled, pooled.shape[pooled.rank - x.rank :])


def _max_pool(
    rank: int,
    out: Declared,
    x: Tensor,
    kernel: Numbers,
    strides: Numbers,
    padding: Numbers,
    dilations: Numbers,
    ceil: bool,
) -> list[Tensor]:
    images, window = layers.batched(x, rank), _pooling_window(rank, kernel, strides, padding, dilations)
    if ceil:
        window = replace(window, after=[a + b for a, b in zip(window.after, window.overhang(images), strict=True)])
    values = layers.max_pool(images, window)
    # ONNX counts positions over the whole padded tensor, and PyTorch within each plane of the input.
    plane = move.reshape(move.arange(0, product(images.shape[2:])), [1, 1, *images.shape[2:]])
    grid = move.reshape(layers.padded_for_pooling(plane, window, 0)[0], [-1])
    places = node("Second", [replace(values, attributes=values.attributes | {"outputs": 2})], values.shape, LONG)
    return [_like(x, values), _like(x, move.take(grid, 0, apply("Mod", places, grid.shape[0])))]


def _average_pool(
    rank: int,
    out: Declared,
    x: Tensor,
    kernel: Numbers,
    strides: Numbers,
    padding: Numbers,
    ceil: bool,
    count_padding: bool,
    divisor: int | None,
) -> Tensor:
    images, window = layers.batched(x, rank), _pooling_window(rank, kernel, strides, padding, [1])
    overhang = window.overhang(images) if ceil else [0] * rank
    if not divisor and all(amount == 0 for amount in overhang):
        return _like(x, layers.average_pool(images, window, count_padding=count_padding))

    def means(values: Tensor, filler: float) -> Tensor:
        padded = move.pad(move.pad(values, window.before, window.after, value=filler), [0] * rank, overhang)
        return layers.average_pool(padded, replace(window, before=[0] * rank, after=[0] * rank), count_padding=True)

    if divisor:
        return _like(x, means(images, 0) * (math.prod(window.kernel) / divisor))
    return _like(x, means(images, 0) / means(move.full([1, 1, *images.shape[2:]], 1, x.dtype), int(count_padding)))


def _bins(size: int, count: int) -> list[tuple[int, int]]:
    return [(index * size // count, -(-(index + 1) * size // count)) for index in range(count)]


@operator("_adaptive_avg_pool2d", "_adaptive_avg_pool3d")
def _adaptive_average(out: Declared, x: Tensor, counts: Numbers) -> Tensor:
    for axis, count in enumerate(counts, x.rank - len(counts)):
        if count == 1 or x.shape[axis] % count == 0:
            x = reduce("Mean", move.reshape(x, move.with_dim(x.shape, axis, count, -1)), [axis + 1], False)
        else:
            parts = [move.cut(x, axis, *ends) for ends in _bins(fixed(x.shape[axis]), count)]
            x = move.concat([reduce("Mean", part, [axis], True) for part in parts], axis)
    return x


@operator("adaptive_max_pool2d", "adaptive_max_pool3d")
def _adaptive_max(out: Declared, x: Tensor, counts: Numbers) -> list[Tensor]:
    """Each bin is filled up to the widest by repeating its end, so that they pool alike."""
    rank, widths = len(counts), []
    plane = move.reshape(move.arange(0, product(x.shape[-rank:])), x.shape[-rank:])
    for axis, count in enumerate(counts, -rank):
        bins = _bins(fixed(x.shape[axis]), count)
        widths.append(width := max(end - start for start, end in bins))
        members = sizes([min(start + step, end - 1) for start, end in bins for step in range(width)])
        x, plane = move.take(x, axis, members), move.take(plane, axis, members)
    values, places = _max_pool(rank, out, x, widths, widths, [0], [1], False)
    return [values, move.take(move.reshape(plane, [-1]), 0, places)]


for _rank in (2, 3):
    operator(f"max_pool{_rank}d", f"max_pool{_rank}d_with_indices")(partial(_max_pool, _rank))
    operator(f"avg_pool{_rank}d")(partial(_average_pool, _rank))
