"""Arithmetic on sizes, and other numbers outside tensors. Such a number is a `Dim` if it is whole, else a tensor."""

import operator as python
from collections.abc import Callable
from functools import partial
from typing import Any

from hearsee.graphs.movement import reshape
from hearsee.graphs.sizes import Dim, Size, least, most, product
from hearsee.graphs.tensor import BOOL, DOUBLE, LONG, Operand, Tensor, apply, compare, size_in, tensor, where
from hearsee.pte.operators import arithmetic
from hearsee.pte.operators.table import operator

_PRIM = "executorch_prim::"


def _number(on_sizes: Callable[..., Dim], on_tensors: Callable[..., Tensor], out: None, *operands: Operand) -> Operand:
    if all(isinstance(one, int | Size) for one in operands):
        return on_sizes(*operands)
    return on_tensors(*(tensor(one, DOUBLE) for one in operands))


def _rounded(name: str, out: None, x: Operand) -> Dim:
    return x if isinstance(x, int | Size) else size_in(arithmetic.UNARY[name](tensor(x, DOUBLE)))


_NUMBERS: dict[str, tuple[Callable[..., Any], Callable[..., Tensor]]] = {
    **{name: (getattr(python, name), getattr(python, name)) for name in ("add", "sub", "mul", "neg")},
    "floordiv": (python.floordiv, arithmetic.floor_divide),
    "mod": (python.mod, arithmetic.remainder),
    "sym_max": (most, partial(apply, "Max")),
    "sym_min": (least, partial(apply, "Min")),
}
for _name, _forms in _NUMBERS.items():
    operator(_PRIM + _name)(partial(_number, *_forms))
for _name, _kind in arithmetic.COMPARISONS.items():
    operator(_PRIM + _name)(lambda out, a, b, *, kind=_kind: compare(kind, a, b))
for _name, _way in {"ceil": "ceil", "round": "round", "trunc": "trunc", "sym_int": "trunc"}.items():
    operator(_PRIM + _name)(partial(_rounded, _way))


@operator(_PRIM + "truediv")
def _truediv(out: None, a: Operand, b: Operand) -> Tensor:
    return tensor(a, DOUBLE) / b


@operator(_PRIM + "sym_float")
def _sym_float(out: None, x: Operand) -> Tensor:
    return tensor(x, DOUBLE)


@operator(_PRIM + "sym_not")
def _sym_not(out: None, x: Operand) -> Tensor:
    return apply("Not", tensor(x, BOOL))


@operator(_PRIM + "sym_ite")
def _sym_ite(out: None, condition: Operand, a: Operand, b: Operand) -> Operand:
    is_whole = isinstance(a, int | Size) and isinstance(b, int | Size)
    chosen = where(tensor(condition, BOOL), tensor(a, LONG if is_whole else DOUBLE), b)
    return size_in(chosen) if is_whole else chosen


@operator("sym_size")
def _sym_size(out: None, x: Tensor, axis: int) -> Dim:
    return x.shape[axis]


@operator("sym_numel")
def _sym_numel(out: None, x: Tensor) -> Dim:
    return product(x.shape)


@operator("_local_scalar_dense", "item")
def item(out: None, x: Tensor) -> Operand:
    return size_in(x) if x.dtype.kind in "iu" else reshape(x, [])


@operator("_assert_scalar", "_assert_async", "_assert_tensor_metadata", "sym_constrain_range_for_size")
def _assumption(out: None) -> None:
    """ExecuTorch checks none of these either."""
