"""Operators that reduce, scan or sort along axes."""

import math
from collections.abc import Sequence
from functools import partial

from hearsee.graphs import movement as move
from hearsee.graphs.demands import at_least
from hearsee.graphs.layers import clip, reduce, softmax
from hearsee.graphs.sizes import Dim, product
from hearsee.graphs.tensor import BOOL, LONG, Tensor, apply, cast, compare, node, sizes, tensor, where, widened
from hearsee.pte.file import Declared
from hearsee.pte.operators.shapes import select
from hearsee.pte.operators.table import operator

Axes = int | Sequence[int] | None


def _listed(axes: Axes) -> Sequence[int] | None:
    return [axes] if isinstance(axes, int) else axes


def _has_nan(x: Tensor, axes: Axes, keep: bool) -> Tensor:
    return reduce("Max", node("IsNaN", [x], x.shape, BOOL), _listed(axes), keep)


def _reduce(kind: str, out: Declared, x: Tensor, axes: Axes = None, keep: bool = False) -> Tensor:
    x = cast(x, out.dtype)
    result = reduce(kind, x, _listed(axes), keep)
    if kind in ("Max", "Min") and x.dtype.kind == "f":  # the runtime's kernels may skip a NaN
        return where(_has_nan(x, axes, keep), math.nan, result)
    return result


for _name, _kind in {"sum": "Sum", "mean": "Mean", "prod": "Prod", "amax": "Max", "amin": "Min"}.items():
    operator(_name)(partial(_reduce, _kind))
operator("any")(partial(_reduce, "Max"))
operator("all")(partial(_reduce, "Min"))
for _name, _kind in {"sum.out": "Sum", "mean.dtype_out": "Mean", "prod.out": "Prod"}.items():  # a dtype comes next
    operator(_name)(lambda out, x, *, kind=_kind: _reduce(kind, out, x))


def _position(kind: str, out: Declared, x: Tensor, axis: int | None = None, keep: bool = False) -> Tensor:
    """Of the first largest or smallest value, or of the first NaN."""
    shape = reduce(kind, x, _listed(axis), keep).shape
    if axis is None or not x.rank:
        x, axis = move.reshape(x, [-1]), 0

    def first(kind: str, values: Tensor) -> Tensor:
        rest = move.with_dim(x.shape, x.axis(axis))
        return node(f"Arg{kind}", [cast(values, widened(values.dtype))], rest, LONG, axis=x.axis(axis), keepdims=0)

    found = first(kind, x)
    if x.dtype.kind == "f":
        found = where(_has_nan(x, axis, False), first("Max", node("IsNaN", [x], x.shape, BOOL)), found)
    return move.reshape(found, shape)


def _extreme(kind: str, out: Declared, x: Tensor, axis: int | None = None, keep: bool = False) -> Tensor | list[Tensor]:
    values = _reduce(kind, out, x, axis, keep)
    return values if axis is None else [values, _position(kind, out, x, axis, keep)]


for _kind in ("Max", "Min"):
    operator(f"arg{_kind.lower()}")(partial(_position, _kind))
    operator(_kind.lower())(partial(_extreme, _kind))


@operator("var_mean")
def variance_and_mean(out: Declared, x: Tensor, axes: Axes, correction: float | None, keep: bool) -> list[Tensor]:
    mean = reduce("Mean", x, _listed(axes), True)
    squares = reduce("Sum", (x - mean) * (x - mean), _listed(axes), keep)
    count = product(dim for dim, left in zip(x.shape, mean.shape, strict=True) if left == 1)
    freedom = clip(tensor(count, x.dtype) - (1 if correction is None else correction), 0, None)
    return [squares / freedom, move.reshape(mean, squares.shape)]


@operator("var")
def _variance(out: Declared, x: Tensor, axes: Axes, correction: float | None, keep: bool) -> Tensor:
    """An overload has `unbiased` in place of `correction`, which means the same."""
    return variance_and_mean(out, x, axes, correction, keep)[0]


@operator("cumsum")
def _cumsum(out: Declared, x: Tensor, axis: int) -> Tensor:
    wide = cast(x, widened(out.dtype))
    return node("CumSum", [wide, tensor(x.axis(axis), LONG)], x.shape) if x.rank else x


@operator("_softmax")
def _softmax(out: Declared, x: Tensor, axis: int) -> Tensor:
    return softmax(x, axis)


@operator("_log_softmax")
def _log_softmax(out: Declared, x: Tensor, axis: int) -> Tensor:
    return softmax(x, axis, "LogSoftmax")


@operator("topk")
def _topk(out: Declared, x: Tensor, count: Dim, axis: int, largest: bool) -> list[Tensor]:
    at_least(x.shape[axis], count)
    shape, wide = move.with_dim(x.shape, x.axis(axis), count), cast(x, widened(x.dtype))
    values = node("TopK", [wide, sizes([count])], shape, axis=x.axis(axis), largest=int(largest), outputs=2)
    return [values, node("Second", [values], shape, LONG)]


@operator("sort.values", "sort.default")
def _sort(out: Declared, x: Tensor, axis: int, descending: bool) -> list[Tensor]:
    return _topk(out, x, x.shape[axis], axis, descending)


@operator("median")
def _median(out: Declared, x: Tensor, axis: int | None = None, keep: bool = False) -> Tensor | list[Tensor]:
    """The lower of two middle values."""
    if axis is None:
        return _median(out, move.reshape(x, [-1]), 0)[0]
    values, positions = (select(out, one, axis, (x.shape[axis] - 1) // 2) for one in _sort(out, x, axis, False))
    if x.dtype.kind == "f":
        has_nan = _has_nan(x, axis, False)
        values, positions = where(has_nan, math.nan, values), where(has_nan, _position("Max", out, x, axis), positions)
    return [move.unsqueeze(one, x.axis(axis)) if keep else one for one in (values, positions)]


@operator("_cdist_forward")
def _cdist(out: Declared, a: Tensor, b: Tensor, order: float) -> Tensor:
    gaps = apply("Abs", move.unsqueeze(a, -2) - move.unsqueeze(b, -3))
    if order in (0, math.inf):
        return (
            reduce("Max", gaps, [-1], False)
            if order
            else reduce("Sum", cast(compare("Greater", gaps, 0), a.dtype), [-1], False)
        )
    return apply("Pow", reduce("Sum", apply("Pow", gaps, order), [-1], False), 1 / order)
