"""Elementwise operators. The file declares each result's dtype, so no rules of promotion are needed."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from hearsee.graphs.layers import clip
from hearsee.graphs.movement import cut
from hearsee.graphs.tensor import BOOL, FLOAT, Operand, Tensor, apply, cast, compare, constant, node, tensor, where
from hearsee.pte.file import Declared
from hearsee.pte.operators.table import operator


def _unary(function: Callable[[Tensor], Tensor], out: Declared, x: Tensor) -> Tensor:
    return function(cast(x, out.dtype))


def _binary(function: Callable[[Tensor, Tensor], Tensor], out: Declared, a: Operand, b: Operand) -> Tensor:
    return function(tensor(a, out.dtype), tensor(b, out.dtype))


def _whole(kind: str, x: Tensor) -> Tensor:
    return apply(kind, x) if x.dtype.kind == "f" else x


def truncate(x: Tensor) -> Tensor:
    return where(compare("Less", x, 0), _whole("Ceil", x), _whole("Floor", x))


def _log1p(x: Tensor) -> Tensor:
    """The quotient undoes the rounding of `1 + x`."""
    near = x + 1
    is_small = compare("Less", apply("Abs", x), 0.5)
    return where(compare("Equal", near, 1), x, apply("Log", near) * where(is_small, x / (near - 1), 1))


def _expm1(x: Tensor) -> Tensor:
    half = apply("Tanh", x / 2)
    return where(compare("Less", apply("Abs", x), 0.5), half * 2 / (1 - half), apply("Exp", x) - 1)


def hard_sigmoid(x: Tensor) -> Tensor:
    return apply("HardSigmoid", x, alpha=1 / 6, beta=0.5)


def _atan2(y: Tensor, x: Tensor) -> Tensor:
    def is_negative(value: Tensor) -> Tensor:  # as -0 is
        return compare("Less", value + apply("Reciprocal", value), 0)

    slope = where(compare("Equal", y, 0), y, y / x)
    angle = apply("Atan", where(node("IsNaN", [slope], slope.shape, BOOL), apply("Sign", y) * apply("Sign", x), slope))
    return where(is_negative(x), angle + where(is_negative(y), tensor(-math.pi, x.dtype), math.pi), angle)


def remainder(a: Tensor, b: Tensor) -> Tensor:
    """With the divisor's sign."""
    rest = apply("Mod", a, b, fmod=1)
    wraps = compare("Less", apply("Sign", rest) * apply("Sign", b), 0)
    return where(wraps, rest + b, rest) if a.dtype.kind == "f" else apply("Mod", a, b)


def floor_divide(a: Tensor, b: Tensor) -> Tensor:
    exact = (a - remainder(a, b)) / b
    if a.dtype.kind != "f":
        return exact
    return where(compare("Equal", b, 0), a / b, apply("Round", exact))  # a / b itself may round up to a whole number


def _bitwise(kind: str, *operands: Tensor) -> Tensor:
    return apply(kind if operands[0].dtype == BOOL else f"Bitwise{kind}", *operands)


def _power_of_two(exponent: Tensor) -> Tensor:
    return cast(apply("Pow", constant(2.0), exponent), np.int64)


_AS_IN_ONNX = ["abs", "exp", "log", "sqrt", "erf", "sigmoid", "sign", "reciprocal", "sin", "cos", "tan"]
_AS_IN_ONNX += ["asin", "acos", "atan", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh"]
UNARY: dict[str, Callable[[Tensor], Tensor]] = {
    **{name: partial(apply, name.capitalize()) for name in _AS_IN_ONNX},
    **{name: partial(_whole, name.capitalize()) for name in ("floor", "ceil", "round")},
    "neg": lambda x: -x,
    "trunc": truncate,
    "rsqrt": lambda x: apply("Reciprocal", apply("Sqrt", x)),
    "log2": lambda x: apply("Log", x) / math.log(2),
    "log10": lambda x: apply("Log", x) / math.log(10),
    "log1p": _log1p,
    "expm1": _expm1,
    "relu": lambda x: clip(x, 0, None),
    "silu": lambda x: x * apply("Sigmoid", x),
    "hardsigmoid": hard_sigmoid,
    "hardswish": lambda x: x * hard_sigmoid(x),
    "logical_not": lambda x: apply("Not", cast(x, BOOL)),
    "bitwise_not": partial(_bitwise, "Not"),
}
BINARY: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "mul": lambda a, b: a * b,
    "maximum": partial(apply, "Max"),
    "minimum": partial(apply, "Min"),
    "atan2": _atan2,
    "fmod": partial(apply, "Mod", fmod=1),
    "remainder": remainder,
    "floor_divide": floor_divide,
    **{f"bitwise_{kind.lower()}": partial(_bitwise, kind) for kind in ("And", "Or", "Xor")},
    **{f"logical_{kind.lower()}": partial(apply, kind) for kind in ("And", "Or", "Xor")},
    **dict.fromkeys(["bitwise_left_shift", "__lshift__"], lambda a, b: a * _power_of_two(b)),
    **dict.fromkeys(
        ["bitwise_right_shift", "__rshift__"], lambda a, b: floor_divide(cast(a, np.int64), _power_of_two(b))
    ),
}
COMPARISONS = {"eq": "Equal", "gt": "Greater", "ge": "GreaterOrEqual", "lt": "Less", "le": "LessOrEqual"}

for _name, _one in UNARY.items():
    operator(_name)(partial(_unary, _one))
for _name, _two in BINARY.items():
    operator(_name)(partial(_binary, _two))
for _name in ("max", "min"):
    operator(f"{_name}.out")(partial(_binary, BINARY[f"{_name}imum"]))
for _name, _kind in COMPARISONS.items():
    operator(_name)(lambda out, a, b, *, kind=_kind: compare(kind, a, b))


@operator("round.decimals", "round.decimals_out")
def _round_to(out: Declared, x: Tensor, decimals: int) -> Tensor:
    unit = 10.0 ** abs(decimals)
    return apply("Round", x * unit) / unit if decimals >= 0 else apply("Round", x / unit) * unit


@operator("ne")
def _ne(out: Declared, a: Tensor, b: Operand) -> Tensor:
    return apply("Not", compare("Equal", a, b))


@operator("isnan")
def _isnan(out: Declared, x: Tensor) -> Tensor:
    return node("IsNaN", [x if x.dtype.kind == "f" else cast(x, FLOAT)], x.shape, BOOL)


@operator("isinf")
def _isinf(out: Declared, x: Tensor) -> Tensor:
    return compare("Equal", apply("Abs", x), math.inf)


def _scaled(out: Declared, x: Operand, alpha: Operand | None) -> Tensor:
    return tensor(x, out.dtype) if alpha in (1, None) else tensor(x, out.dtype) * alpha


@operator("add")
def add(out: Declared, a: Operand, b: Operand, alpha: Operand | None = 1) -> Tensor:
    return tensor(a, out.dtype) + _scaled(out, b, alpha)


@operator("sub")
def sub(out: Declared, a: Operand, b: Operand, alpha: Operand | None = 1) -> Tensor:
    return tensor(a, out.dtype) - _scaled(out, b, alpha)


@operator("rsub")
def _rsub(out: Declared, a: Operand, b: Operand, alpha: Operand = 1) -> Tensor:
    return sub(out, b, a, alpha)


@operator("div")
def _div(out: Declared, a: Operand, b: Operand, rounding: str | None = None) -> Tensor:
    x, y = tensor(a, out.dtype), tensor(b, out.dtype)
    return floor_divide(x, y) if rounding == "floor" else truncate(x / y) if rounding else x / y


@operator("pow")
def _pow(out: Declared, base: Operand, exponent: Operand) -> Tensor:
    x = tensor(base, out.dtype)
    if exponent in (0.5, -0.5):  # Pow differs at -inf, and is far slower
        return UNARY["sqrt" if exponent == 0.5 else "rsqrt"](x)
    return x * x if exponent == 2 else apply("Pow", x, exponent)


@operator("clamp", "hardtanh")
def _clamp(out: Declared, x: Tensor, low: Operand | None = None, high: Operand | None = None) -> Tensor:
    return clip(cast(x, out.dtype), low, high)


@operator("where")
def _where(out: Declared, condition: Tensor, a: Operand, b: Operand) -> Tensor:
    return where(condition, tensor(a, out.dtype), b)


@operator("masked_fill")
def _masked_fill(out: Declared, x: Tensor, mask: Tensor, value: Operand) -> Tensor:
    return where(mask, tensor(value, x.dtype), x)


@operator("logit")
def _logit(out: Declared, x: Tensor, epsilon: float | None = None) -> Tensor:
    x = cast(x, out.dtype) if epsilon is None else clip(cast(x, out.dtype), epsilon, 1 - epsilon)
    return apply("Log", x / (1 - x))


@operator("gelu")
def _gelu(out: Declared, x: Tensor, approximate: str = "none") -> Tensor:
    return apply("Gelu", x, approximate="tanh" if approximate == "tanh" else "none")


@operator("elu")
def _elu(out: Declared, x: Tensor, alpha: float, scale: float, input_scale: float) -> Tensor:
    if (scale, input_scale) == (1, 1):
        return apply("Elu", x, alpha=float(alpha))
    return where(compare("Greater", x, 0), x, _expm1(x * input_scale) * alpha) * scale


@operator("leaky_relu")
def _leaky_relu(out: Declared, x: Tensor, slope: float) -> Tensor:
    return apply("LeakyRelu", x, alpha=float(slope))


@operator("hardshrink")
def _hardshrink(out: Declared, x: Tensor, threshold: float) -> Tensor:
    return where(compare("LessOrEqual", apply("Abs", x), threshold), 0, x)


@operator("glu")
def _glu(out: Declared, x: Tensor, axis: int) -> Tensor:
    half = x.shape[axis] // 2
    return cut(x, axis, 0, half) * apply("Sigmoid", cut(x, axis, half, None))
