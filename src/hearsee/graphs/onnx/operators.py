"""The ONNX operators that can be read. Each is a function of a node's operands and attributes."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from hearsee.graphs import layers
from hearsee.graphs import movement as move
from hearsee.graphs.demands import fixed
from hearsee.graphs.faults import UnsupportedError
from hearsee.graphs.onnx.shapes import numbers
from hearsee.graphs.tensor import FLOAT, Tensor, apply, cast, compare, constant, node, where

_ELEMENTWISE = {
    *("Add", "Sub", "Mul", "Div", "Pow", "Min", "Max", "Neg", "Sqrt", "Reciprocal", "Exp", "Log", "Sin", "Cos", "Erf"),
    *("Sigmoid", "Relu", "LeakyRelu", "PRelu", "Tanh", "HardSigmoid", "Softplus", "Not", "And", "Or"),
}
_COMPARISONS = {"Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual"}
_REDUCTIONS = {"ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin"}


def read_node(kind: str, operands: Sequence[Any], settings: Mapping[str, Any], outputs: int) -> list[Tensor]:
    if kind == "Split":
        return _split(outputs, *operands, **settings)
    if outputs > 1:
        raise UnsupportedError(kind)
    if kind in _ELEMENTWISE:
        return [apply(kind, *operands, **settings)]
    if kind in _COMPARISONS:
        return [compare(kind, *operands)]
    if kind in _REDUCTIONS:
        return [_reduced(kind.removeprefix("Reduce"), *operands, **settings)]
    if kind not in _READERS:
        raise UnsupportedError(kind)
    return [_READERS[kind](*operands, **settings)]


def _constant(value: TensorProto | None = None, **others: Any) -> Tensor:
    if value is not None:
        return constant(numpy_helper.to_array(value))
    [(name, given)] = others.items()
    return constant(given, FLOAT if "float" in name else np.int64)


def _filled(shape: Tensor, value: TensorProto | None = None) -> Tensor:
    filler, dims = np.zeros(1, FLOAT) if value is None else numpy_helper.to_array(value), numbers(shape)
    if filler.dtype.kind == "i" and len(dims) == 1 and isinstance(dims[0], int):  # part of a shape
        return constant(np.broadcast_to(filler, dims))
    return move.expand(constant(filler.reshape(())), dims)


def _reduced(kind: str, x: Tensor, axes: Any = None, keepdims: int = 1, noop_with_empty_axes: int = 0) -> Tensor:
    return x if noop_with_empty_axes and not numbers(axes) else layers.reduce(kind, x, numbers(axes), bool(keepdims))


def _window(kernel: list[int], auto_pad: bytes = b"NOTSET", ceil_mode: int = 0, **given: Any) -> layers.Window:
    if auto_pad != b"NOTSET" or ceil_mode:
        raise UnsupportedError("automatic padding")
    ones, pads = [1] * len(kernel), given.get("pads", [0] * 2 * len(kernel))
    return layers.Window(
        kernel, given.get("strides", ones), pads[: len(kernel)], pads[len(kernel) :], given.get("dilations", ones)
    )


def _convolution(x: Tensor, weight: Tensor, bias: Tensor | None = None, group: int = 1, **settings: Any) -> Tensor:
    return layers.convolve(x, weight, bias, _window(list(map(fixed, weight.shape[2:])), **settings), group)


def _deconvolution(x: Tensor, weight: Tensor, bias: Tensor | None = None, group: int = 1, **settings: Any) -> Tensor:
    if "output_shape" in settings:
        raise UnsupportedError("ConvTranspose with output_shape")
    window = _window(list(map(fixed, weight.shape[2:])), **settings)
    return layers.deconvolve(x, weight, bias, window, group, settings.get("output_padding", [0] * (x.rank - 2)))


def _gemm(a: Tensor, b: Tensor, c: Tensor | None = None, alpha: float = 1, beta: float = 1, **turned: int) -> Tensor:
    product = layers.matmul(
        *(move.swap(one) if turned.get(key) else one for one, key in ((a, "transA"), (b, "transB")))
    )
    return product * alpha + (c if beta == 1 else c * beta) if c else product * alpha


def _layer_norm(x: Tensor, *weights: Tensor, axis: int = -1, epsilon: float = 1e-5, **_: Any) -> Tensor:
    return node("LayerNormalization", [x, *weights], x.shape, axis=x.axis(axis), epsilon=epsilon)


def _batch_norm(x: Tensor, *weights: Tensor, epsilon: float = 1e-5, **_: Any) -> Tensor:
    scale, bias, mean, variance = (np.array(numbers(one)) for one in weights)
    factor = scale / np.sqrt(variance + epsilon)
    gain, shift = (layers.per_channel(constant(one, x.dtype), x) for one in (factor, bias - mean * factor))
    return x * gain + shift


def _split(count: int, x: Tensor, split: Tensor | list[int] | None = None, axis: int = 0, **_: Any) -> list[Tensor]:
    lengths = numbers(split) or [-(-x.shape[axis] // count)] * count
    return [move.cut(x, axis, *ends) for ends in itertools.pairwise([0, *itertools.accumulate(lengths)])]


def _slice(x: Tensor, starts: Any, ends: Any, axes: Any = None, steps: Any = None) -> Tensor:
    starts = numbers(starts)
    axes, steps = numbers(axes) or range(len(starts)), numbers(steps) or [1] * len(starts)
    if min(steps) < 1:
        raise UnsupportedError("a slice that runs backwards")
    for limits in zip(axes, starts, numbers(ends), steps, strict=True):
        x = move.cut(x, *limits)
    return x


def _reshape(x: Tensor, shape: Tensor, allowzero: int = 0) -> Tensor:
    return move.reshape(x, [dim if dim or allowzero else x.shape[axis] for axis, dim in enumerate(numbers(shape))])


def _squeeze(x: Tensor, axes: Any = None) -> Tensor:
    dropped = list(map(x.axis, numbers(axes))) or [axis for axis, dim in enumerate(x.shape) if dim == 1]
    return move.reshape(x, [dim for axis, dim in enumerate(x.shape) if axis not in dropped])


def _unsqueeze(x: Tensor, axes: Any) -> Tensor:
    for axis in sorted(one % (x.rank + len(numbers(axes))) for one in numbers(axes)):
        x = move.unsqueeze(x, axis)
    return x


def _pad(x: Tensor, pads: Any, value: Any = None, axes: Any = None, mode: bytes = b"constant") -> Tensor:
    if axes:
        raise UnsupportedError("padding of chosen axes")
    amounts = numbers(pads)
    return move.pad(x, amounts[: x.rank], amounts[x.rank :], mode.decode(), value or 0)


def _resize(x: Tensor, *operands: Tensor | None, mode: bytes = b"nearest", **settings: Any) -> Tensor:
    """Only nearest-neighbour enlarging by whole factors, as PyTorch exports it."""
    given, is_scaled = numbers(operands[-1]), len(operands) < 3
    shape = [dim * scale for dim, scale in zip(map(fixed, x.shape), given, strict=True)] if is_scaled else given
    way = mode, settings.get("coordinate_transformation_mode", b"asymmetric"), settings.get("nearest_mode", b"floor")
    if way != (b"nearest", b"asymmetric", b"floor") or any(a % b for a, b in zip(shape, x.shape, strict=True)):
        raise UnsupportedError("this way of resizing")
    return layers.resize(x, list(map(int, shape[2:])), "nearest", "asymmetric")


_READERS: dict[str, Callable[..., Tensor]] = {
    "BatchNormalization": _batch_norm,
    "Cast": lambda x, to, **_: cast(x, helper.tensor_dtype_to_np_dtype(to)),
    "Clip": lambda x, min=None, max=None: layers.clip(x, min, max),
    "Concat": lambda *parts, axis: move.concat(parts, axis),
    "Constant": _constant,
    "ConstantOfShape": _filled,
    "Conv": _convolution,
    "ConvTranspose": _deconvolution,
    "Expand": lambda x, shape: move.expand(x, numbers(shape)),
    "Gather": lambda x, positions, axis=0: move.take(x, axis, positions),
    "Gelu": lambda x, approximate=b"none": apply("Gelu", x, approximate=approximate.decode()),
    "Gemm": _gemm,
    "HardSwish": lambda x: x * apply("HardSigmoid", x, alpha=1 / 6, beta=0.5),
    "Identity": lambda x: x,
    "LayerNormalization": _layer_norm,
    "MatMul": layers.matmul,
    "MaxPool": lambda x, kernel_shape, **settings: layers.max_pool(x, _window(kernel_shape, **settings)),
    "Pad": _pad,
    "Reshape": _reshape,
    "Resize": _resize,
    "Slice": _slice,
    "Softmax": layers.softmax,
    "Squeeze": _squeeze,
    "Tile": lambda x, times: move.tile(x, numbers(times)),
    "Transpose": lambda x, perm=None: move.transpose(x, perm or range(x.rank)[::-1]),
    "Unsqueeze": _unsqueeze,
    "Upsample": _resize,
    "Where": where,
}
