"""Exporters compute shapes with the graph's own operators. Here that arithmetic is done at once, on symbolic sizes."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from hearsee.graphs.faults import UnsupportedError
from hearsee.graphs.sizes import Dim, Size, bounds, least, most
from hearsee.graphs.tensor import BOOL, LONG, Tensor, constant, node, sizes
from hearsee.media.arrays import Array

_MOST_VALUES = 32  # twice the axes of a tensor, as padding has
_INTEGERS = (6, 7)  # ONNX's numbers for int32 and int64


def known(x: Tensor | None) -> Array | None:
    """The values of a small tensor of whole numbers or sizes, as Python objects."""
    if x and x.data is not None and x.dtype.kind in "ib" and x.data.size <= _MOST_VALUES:
        return x.data.astype(object)
    inner = x and (x[0] if x.kind == "Reshape" else x)
    if not (x and inner and inner.kind == "Sizes"):
        return None
    return np.array(inner.attributes["dims"], object).reshape(x.shape)  # type: ignore[arg-type]


def numbers(operand: Tensor | list[Any] | None) -> list[Any]:
    """Older operator sets have as attributes what newer ones have as operands."""
    if not isinstance(operand, Tensor):
        return operand or []
    if (values := known(operand) if operand.data is None else operand.data) is None:
        raise UnsupportedError("a size that is computed from values")
    return list(values.ravel().tolist())


def worked_out(kind: str, operands: Sequence[Tensor | None], settings: Mapping[str, Any]) -> Tensor | None:
    """The result of a node that deals only in sizes."""
    if kind == "Shape" and operands[0]:
        return sizes(operands[0].shape[settings.get("start") : settings.get("end")])
    values = [known(one) for one in operands]
    if kind not in _OPERATORS or any(one is None for one in values) or settings.get("to", 7) not in _INTEGERS:
        return None
    result = np.asarray(_OPERATORS[kind](*values, **settings), object)
    dims = result.ravel().tolist()
    if any(isinstance(one, Size) for one in dims):
        vector = sizes(dims)
        return vector if result.ndim == 1 else node("Reshape", [vector, sizes(result.shape)], result.shape)
    is_boolean = kind == "Equal" or (bool(dims) and kind != "Cast" and all(isinstance(one, bool) for one in dims))
    return constant(result.astype(BOOL if is_boolean else LONG))


def _equal(a: Dim, b: Dim) -> bool:
    low, high = bounds(a - b)
    if low <= 0 <= high and low != high:
        raise UnsupportedError("a choice by size")
    return low == 0


def _divided(a: Dim, b: Dim) -> Dim:
    if min(bounds(a)[0], bounds(b)[0]) < 0:  # it rounds towards zero
        raise UnsupportedError("a negative size that is divided")
    return a // b


def _sliced(x: Array, starts: Array, ends: Array, axes: Array | None = None, steps: Array | None = None) -> Array:
    cuts = [slice(None)] * x.ndim
    for index, limits in enumerate(zip(starts, ends, [1] * len(starts) if steps is None else steps, strict=True)):
        cuts[index if axes is None else axes[index]] = slice(*limits)
    return x[tuple(cuts)]


def _each(function: Callable[[Any, Any], Any]) -> Any:
    return np.frompyfunc(function, 2, 1)


_OPERATORS: dict[str, Callable[..., Any]] = {
    **{"Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Neg": np.negative, "Div": _each(_divided)},
    **{"Equal": _each(_equal), "Min": _each(least), "Max": _each(most), "Slice": _sliced},
    "Cast": lambda x, **_: x,
    "Concat": lambda *parts, axis: np.concatenate(parts, axis),
    "Gather": lambda x, positions, axis=0: x.take(positions.astype(int), axis),
    "Reshape": lambda x, shape, **_: x.reshape(shape.tolist()),
    "Squeeze": lambda x, axes=None: x.squeeze(None if axes is None else tuple(axes)),
    "Transpose": lambda x, perm=None: x.transpose(perm),
    "Unsqueeze": lambda x, axes: np.expand_dims(x, tuple(axes)),
    "Where": lambda condition, a, b: np.where(condition.astype(bool), a, b),
}
