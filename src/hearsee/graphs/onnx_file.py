"""Reads the layers of an ONNX file as tensors, so that the rewrites serve it as they serve a `.pte` file.

The graph must have static shapes and folded constants, as the runtime's optimiser leaves it.
"""

import itertools
from collections.abc import Callable
from typing import Any

import onnx
from onnx import helper, numpy_helper

from hearsee.graphs import layers
from hearsee.graphs import movement as move
from hearsee.graphs.demands import fixed, noting
from hearsee.graphs.faults import UnsupportedError
from hearsee.graphs.tensor import FLOAT, Tensor, apply, cast, constant, working

UNREAD = "Unread"  # the kind of a tensor whose operator is not in the table, and of all that follows from one

_ELEMENTWISE = ("Add", "Sub", "Mul", "Div", "Sigmoid", "Relu", "LeakyRelu", "Tanh", "HardSigmoid", "Erf")


@noting()
def read_tensors(model: onnx.ModelProto) -> dict[str, Tensor]:
    """Every tensor by its name, each after its inputs. Half precision becomes float32."""
    graph = model.graph
    tensors = {one.name: constant(numpy_helper.to_array(one)) for one in graph.initializer}
    for one in (one for one in graph.input if one.name not in tensors):
        dtype, dims = helper.tensor_dtype_to_np_dtype(one.type.tensor_type.elem_type), one.type.tensor_type.shape.dim
        tensors[one.name] = Tensor(
            "Input", (), working(dtype), tuple(dim.dim_value for dim in dims), {"name": one.name}
        )
    for proto in graph.node:
        operands = [tensors[name] if name else None for name in proto.input]
        try:
            results = _read(proto, operands)
        except UnsupportedError:
            results = [Tensor(UNREAD, tuple(operands), FLOAT, (), {"operator": proto.op_type})] * len(proto.output)
        tensors |= zip(proto.output, results, strict=True)
    return tensors


def _read(proto: onnx.NodeProto, operands: list[Tensor | None]) -> list[Tensor]:
    kind, settings = proto.op_type, {one.name: helper.get_attribute_value(one) for one in proto.attribute}
    if proto.domain or any(one and one.kind == UNREAD for one in operands):
        raise UnsupportedError(kind)
    if kind in _ELEMENTWISE:
        return [apply(kind, *filter(None, operands), **settings)]
    if kind == "Split":
        return _split(len(proto.output), *operands, **settings)  # type: ignore[arg-type]
    if kind not in _READERS or proto.output[1:]:
        raise UnsupportedError(kind)
    return [_READERS[kind](*operands, **settings)]


def _numbers(operand: Tensor | list[Any] | None) -> list[Any]:
    """Older operator sets have as attributes what newer ones have as operands."""
    if not isinstance(operand, Tensor):
        return operand or []
    if operand.data is None:
        raise UnsupportedError("a size that is computed")
    return list(operand.data.ravel().tolist())


def _window(kernel: list[int], auto_pad: bytes = b"NOTSET", ceil_mode: int = 0, **given: Any) -> layers.Window:
    if auto_pad != b"NOTSET" or ceil_mode:
        raise UnsupportedError("automatic padding")
    ones, pads = [1] * len(kernel), given.get("pads", [0] * 2 * len(kernel))
    return layers.Window(
        kernel, given.get("strides", ones), pads[: len(kernel)], pads[len(kernel) :], given.get("dilations", ones)
    )


def _convolution(x: Tensor, weight: Tensor, bias: Tensor | None = None, group: int = 1, **settings: Any) -> Tensor:
    return layers.convolve(x, weight, bias, _window(list(map(fixed, weight.shape[2:])), **settings), group)


def _split(count: int, x: Tensor, split: Tensor | list[int] | None = None, axis: int = 0, **_: Any) -> list[Tensor]:
    lengths = _numbers(split) or [-(-fixed(x.shape[axis]) // count)] * count
    return [move.cut(x, axis, *ends) for ends in itertools.pairwise([0, *itertools.accumulate(lengths)])]


def _slice(x: Tensor, starts: Any, ends: Any, axes: Any = None, steps: Any = None) -> Tensor:
    starts = _numbers(starts)
    axes, steps = _numbers(axes) or range(len(starts)), _numbers(steps) or [1] * len(starts)
    if min(steps) < 1:
        raise UnsupportedError("a slice that runs backwards")
    for limits in zip(axes, starts, _numbers(ends), steps, strict=True):
        x = move.cut(x, *limits)
    return x


def _reshape(x: Tensor, shape: Tensor, allowzero: int = 0) -> Tensor:
    return move.reshape(x, [dim if dim or allowzero else x.shape[axis] for axis, dim in enumerate(_numbers(shape))])


def _resize(x: Tensor, *operands: Tensor | None, mode: bytes = b"nearest", **settings: Any) -> Tensor:
    """Only nearest-neighbour enlarging by whole factors, as PyTorch exports it."""
    given = _numbers(operands[-1])
    is_scaled = len(operands) < 3
    shape = [dim * scale for dim, scale in zip(map(fixed, x.shape), given, strict=True)] if is_scaled else given
    way = settings.get("coordinate_transformation_mode", b"asymmetric"), settings.get("nearest_mode", b"floor")
    if (
        mode != b"nearest"
        or way != (b"asymmetric", b"floor")
        or any(a % b for a, b in zip(shape, x.shape, strict=True))
    ):
        raise UnsupportedError("this way of resizing")
    return layers.resize(x, list(map(int, shape[2:])), "nearest", "asymmetric")


_READERS: dict[str, Callable[..., Tensor]] = {
    "Cast": lambda x, to, **_: cast(x, helper.tensor_dtype_to_np_dtype(to)),
    "Concat": lambda *parts, axis: move.concat(parts, axis),
    "Conv": _convolution,
    "HardSwish": lambda x: x * apply("HardSigmoid", x, alpha=1 / 6, beta=0.5),
    "Identity": lambda x: x,
    "MatMul": layers.matmul,
    "MaxPool": lambda x, kernel_shape, **settings: layers.max_pool(x, _window(kernel_shape, **settings)),
    "Reshape": _reshape,
    "Resize": _resize,
    "Slice": _slice,
    "Softmax": layers.softmax,
    "Transpose": lambda x, perm=None: move.transpose(x, perm or range(x.rank)[::-1]),
    "Upsample": _resize,
}
