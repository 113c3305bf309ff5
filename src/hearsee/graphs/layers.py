"""Reductions, products, convolutions and pooling, with their shapes. Images have their channels first."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hearsee.graphs.demands import at_least, same
from hearsee.graphs.movement import along, full, narrow, pad, put, reshape, swap, unsqueeze
from hearsee.graphs.sizes import Dim, bounds, least, most
from hearsee.graphs.tensor import (
    FLOAT,
    LONG,
    Operand,
    Tensor,
    apply,
    broadcast,
    cast,
    constant,
    folded,
    node,
    sizes,
    tensor,
    widened,
)


@dataclass(frozen=True)
class Window:
    """How a kernel slides: each field has a number for each spatial axis."""

    kernel: Sequence[int]
    strides: Sequence[int]
    before: Sequence[int]
    after: Sequence[Dim]
    dilations: Sequence[int]

    def __post_init__(self) -> None:
        if min(*self.kernel, *self.strides, *self.dilations) < 1 or min(self.before) < 0:
            raise ValueError(f"a window is {self}")

    @property
    def spans(self) -> list[int]:
        return [(size - 1) * gap + 1 for size, gap in zip(self.kernel, self.dilations, strict=True)]

    @property
    def attributes(self) -> dict[str, Any]:
        names = {"kernel_shape": self.kernel, "strides": self.strides, "dilations": self.dilations}
        return {name: list(numbers) for name, numbers in names.items()} | {"pads": [*self.before, *self.after]}

    def positions(self, x: Tensor) -> list[Dim]:
        result: list[Dim] = []
        for size, span, stride, a, b in zip(
            x.shape[2:], self.spans, self.strides, self.before, self.after, strict=True
        ):
            at_least(a + size + b, span)
            result.append((a + size + b - span) // stride + 1)
        return result

    def overhang(self, x: Tensor) -> list[Dim]:
        """The further padding that lets a last, partial window count, as with PyTorch's `ceil_mode`."""
        result = []
        for size, span, stride, a, b in zip(
            x.shape[2:], self.spans, self.strides, self.before, self.after, strict=True
        ):
            last = least(-((span - a - size - b) // stride), (a + size - 1) // stride)  # it starts within the input
            result.append(most(last * stride + span - (a + size + b), 0))
        return result


def reduce(kind: str, x: Tensor, axes: Sequence[int] | None, keep: bool) -> Tensor:
    """`kind` is Sum, Mean, Max, Min or Prod. No axes means all."""
    if not x.rank:
        return x
    chosen = sorted({x.axis(axis) for axis in axes or range(x.rank)})
    shape = [1 if axis in chosen else dim for axis, dim in enumerate(x.shape) if keep or axis not in chosen]
    wide = cast(x, widened(x.dtype))
    return cast(node(f"Reduce{kind}", [wide, sizes(chosen)], shape, keepdims=int(keep)), x.dtype)


def clip(x: Tensor, low: Operand | None, high: Operand | None) -> Tensor:
    low, high = None if low == -math.inf else low, None if high == math.inf else high
    if any(isinstance(limit, Tensor) and limit.rank for limit in (low, high)):
        x = x if low is None else apply("Max", x, low)
        return x if high is None else apply("Min", x, high)
    if high is None and (low is None or (low == 0 and x.dtype.kind == "f")):
        return x if low is None else apply("Relu", x)
    wide = widened(x.dtype)
    # Left out, a limit would be the largest finite number.
    ends = (-math.inf, math.inf) if wide.kind == "f" else (np.iinfo(wide).min, np.iinfo(wide).max)
    limits = [tensor(end if limit is None else limit, wide) for limit, end in zip((low, high), ends, strict=True)]
    return cast(folded(node("Clip", [cast(x, wide), *limits], x.shape)), x.dtype)


def marks_passed(marks: Tensor, length: Dim) -> Tensor:
    """For each position up to `length`, how many of the marks lie at or before it."""
    counts = put(full([length + 1], 0, LONG), 0, clip(cast(marks, LONG), None, length), tensor(1, LONG), "add")
    return narrow(node("CumSum", [counts, tensor(0, LONG)], counts.shape), 0, 0, length)


def softmax(x: Tensor, axis: int = -1, kind: str = "Softmax") -> Tensor:
    vector = x if x.rank else reshape(x, [1])
    return reshape(apply(kind, vector, axis=vector.axis(axis)), x.shape)


def matmul(a: Tensor, b: Tensor) -> Tensor:
    """`b` has at least two axes."""
    same(a.shape[-1], b.shape[-2])
    shape, wide = [*broadcast(a.shape[:-2], b.shape[:-2]), *a.shape[-2:-1], b.shape[-1]], widened(a.dtype)
    return cast(node("MatMul", [cast(a, wide), cast(b, wide)], shape), a.dtype)


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`weight` is (outputs, inputs)."""
    y = matmul(x, swap(weight))
    return y + bias if bias else y


def attention(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, scale: Operand) -> Tensor:
    scores = matmul(query * scale, swap(key))
    return matmul(softmax(scores + mask if mask else scores), value)


def convolve(x: Tensor, weight: Tensor, bias: Tensor | None, window: Window, groups: int) -> Tensor:
    """`weight` is (outputs, inputs / groups, *kernel)."""
    same(x.shape[1], weight.shape[1] * groups)
    same(weight.shape[0] % groups, 0)
    shape = [x.shape[0], weight.shape[0], *window.positions(x)]
    return node("Conv", _layer(x, weight, bias, shape[1]), shape, group=groups, **window.attributes)


def deconvolve(
    x: Tensor, weight: Tensor, bias: Tensor | None, window: Window, groups: int, extra: Sequence[int]
) -> Tensor:
    """`weight` is (inputs, outputs / groups, *kernel). `extra` is added to the end of each axis."""
    same(x.shape[1], weight.shape[0])
    same(weight.shape[0] % groups, 0)
    axes = zip(x.shape[2:], window.strides, window.spans, window.before, window.after, extra, strict=True)
    lengths = [(size - 1) * stride + span - a - b + more for size, stride, span, a, b, more in axes]
    for length in lengths:
        at_least(length, 1)
    shape = [x.shape[0], weight.shape[1] * groups, *lengths]
    operands = _layer(x, weight, bias, shape[1])
    return node("ConvTranspose", operands, shape, group=groups, output_padding=list(extra), **window.attributes)


def max_pool(x: Tensor, window: Window) -> Tensor:
    x, window = padded_for_pooling(x, window, -math.inf)
    return node("MaxPool", [x], [*x.shape[:2], *window.positions(x)], **window.attributes)


def average_pool(x: Tensor, window: Window, *, count_padding: bool) -> Tensor:
    shape = [*x.shape[:2], *window.positions(x)]
    attributes = {name: numbers for name, numbers in window.attributes.items() if name != "dilations"}
    return node("AveragePool", [x], shape, count_include_pad=int(count_padding), **attributes)


def padded_for_pooling(x: Tensor, window: Window, value: float) -> tuple[Tensor, Window]:
    """The runtime's pooling takes only constant padding that is smaller than the kernel."""
    amounts = zip([*window.before, *window.after], [*window.kernel] * 2, strict=True)
    if all(isinstance(amount, int) and amount < size for amount, size in amounts):
        return x, window
    none = [0] * len(window.kernel)
    padded = pad(x, window.before, window.after, value=value)
    return padded, Window(window.kernel, window.strides, none, none, window.dilations)


def resize(x: Tensor, lengths: Sequence[Dim], mode: str, coordinates: str) -> Tensor:
    """Of the spatial axes. `coordinates` is ONNX's name for how the two grids line up."""
    shape = [*x.shape[:2], *lengths]
    settings = {"mode": mode, "coordinate_transformation_mode": coordinates, "nearest_mode": "floor"}
    factors = [after // before for after, before in zip(shape, x.shape, strict=True) if bounds(before)[0] > 0]
    if [a * b for a, b in zip(factors, x.shape, strict=False) if isinstance(a, int)] == shape:
        # The CPU's blocked layout has a kernel only for factors that are known in advance.
        return node("Resize", [x, None, constant(np.array(factors), FLOAT)], shape, **settings)
    return node("Resize", [x, None, None, sizes(shape)], shape, **settings)


def per_channel(values: Tensor, x: Tensor) -> Tensor:
    return along(values, 1, x.rank)


def batched(x: Tensor, spatial_axes: int) -> Tensor:
    return unsqueeze(x, 0) if x.rank == spatial_axes + 1 else x


def _layer(x: Tensor, weight: Tensor, bias: Tensor | None, channels: Dim) -> list[Tensor]:
    return [x, cast(weight, x.dtype), *([reshape(cast(bias, x.dtype), [channels])] if bias else [])]
