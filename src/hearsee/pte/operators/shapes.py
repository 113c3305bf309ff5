"""Operators that make tensors, or rearrange them by position."""

import itertools
import math
from collections.abc import Sequence

from hearsee.graphs import movement as move
from hearsee.graphs.demands import at_least, fixed, same
from hearsee.graphs.faults import UnsupportedError
from hearsee.graphs.layers import marks_passed
from hearsee.graphs.sizes import Dim, Size, bounds, least, most, product
from hearsee.graphs.tensor import (
    DOUBLE,
    FLOAT,
    LONG,
    Operand,
    Tensor,
    apply,
    cast,
    compare,
    node,
    size_in,
    tensor,
    where,
)
from hearsee.pte.file import Declared
from hearsee.pte.operators.table import operator


@operator("clone", "alias", "detach", "lift_fresh", "contiguous", "dim_order_ops::_clone_dim_order", "et_vk::prepack")
def _identity(out: Declared, x: Tensor) -> Tensor:
    return x


@operator("_to_copy", "dim_order_ops::_to_dim_order_copy")
def _to(out: Declared, x: Tensor) -> Tensor:
    if out.dtype_name in ("float16", "bfloat16"):  # rounding that the model itself asks for
        return node("Cast", [node("Cast", [x], x.shape, out.dtype)], x.shape, FLOAT)
    return cast(x, out.dtype)


@operator("copy")
def _copy(out: Declared, x: Tensor, source: Tensor) -> Tensor:
    return move.expand(cast(source, x.dtype), x.shape)


@operator("native_dropout")
def _dropout(out: Declared, x: Tensor, share: float, training: bool | None) -> list[Tensor]:
    if training is not False and share:
        raise UnsupportedError("random numbers")
    return [x, move.full(x.shape, True, bool)]


@operator("full")
def _full(out: Declared, shape: Sequence[Dim], value: Operand) -> Tensor:
    return move.full(shape, value, out.dtype)


@operator("full_like", "fill")
def _full_like(out: Declared, x: Tensor, value: Operand) -> Tensor:
    return move.full(x.shape, value, out.dtype)


for _names, _value in {("zeros", "empty", "dim_order_ops::_empty_dim_order"): 0, ("ones",): 1}.items():
    operator(*_names)(lambda out, shape, *, value=_value: _full(out, shape, value))
    operator(f"{_names[0]}_like")(lambda out, x, *, value=_value: _full(out, x.shape, value))


@operator("scalar_tensor")
def _scalar_tensor(out: Declared, value: Operand) -> Tensor:
    return tensor(value, out.dtype)


@operator("arange")
def _arange(out: Declared, start: Operand, end: Operand, step: Operand | None = 1) -> Tensor:
    step = 1 if step is None else step
    if isinstance(start, int | Size) and isinstance(end, int | Size) and isinstance(step, int):
        return move.arange(start, end, step)
    if isinstance(start, int | float) and isinstance(end, int | float) and isinstance(step, int | float):
        count: Dim = math.ceil((end - start) / step)
    else:
        count = size_in(apply("Ceil", (tensor(end, DOUBLE) - start) / step), low=0)
    return cast(move.arange(0, count), DOUBLE if out.dtype == DOUBLE else FLOAT) * step + start


@operator("arange.out", "arange.default")
def _arange_to(out: Declared, end: Operand) -> Tensor:
    return _arange(out, 0, end)


@operator("view", "reshape", "_unsafe_view", "executorch_prim::et_view")
def _view(out: Declared, x: Tensor, shape: Sequence[Dim]) -> Tensor:
    return move.reshape(x, shape)


@operator("squeeze")
def _squeeze(out: Declared, x: Tensor, axes: int | Sequence[int] | None = None) -> Tensor:
    listed = range(x.rank) if axes is None else [axes] if isinstance(axes, int) else axes
    chosen = {x.axis(axis) for axis in listed}
    return move.reshape(x, [dim for axis, dim in enumerate(x.shape) if axis not in chosen or dim != 1])


@operator("unsqueeze")
def _unsqueeze(out: Declared, x: Tensor, axis: int) -> Tensor:
    return move.unsqueeze(x, axis)


@operator("permute")
def _permute(out: Declared, x: Tensor, order: Sequence[int]) -> Tensor:
    return move.transpose(x, order)


@operator("transpose", "t")
def _transpose(out: Declared, x: Tensor, a: int = 0, b: int = -1) -> Tensor:
    return move.swap(x, a, b)


@operator("expand")
def _expand(out: Declared, x: Tensor, shape: Sequence[Dim]) -> Tensor:
    return move.expand(x, [1 if dim == -1 else dim for dim in shape])


@operator("repeat")
def _repeat(out: Declared, x: Tensor, times: Sequence[Dim]) -> Tensor:
    return move.tile(x, times)


@operator("slice")
def _slice(out: Declared, x: Tensor, axis: int, start: Dim | None, end: Dim | None, step: int | None = 1) -> Tensor:
    return move.cut(x, axis, start, end, step or 1)


@operator("narrow")
def _narrow(out: Declared, x: Tensor, axis: int, start: Dim, length: Dim) -> Tensor:
    return move.narrow(x, axis, start + x.shape[axis] * (bounds(start)[1] < 0), length)


@operator("select")
def select(out: Declared | None, x: Tensor, axis: int, index: Dim) -> Tensor:
    if isinstance(index, Size):
        return move.take(x, axis, tensor(index, LONG))
    part = move.narrow(x, axis, x.shape[axis] * (index < 0) + index, 1)
    return move.reshape(part, move.with_dim(x.shape, x.axis(axis)))


@operator("unbind")
def _unbind(out: Declared, x: Tensor, axis: int) -> list[Tensor]:
    return [select(out, x, axis, index) for index in range(fixed(x.shape[axis]))]


@operator("split_with_sizes")
def _split_with_sizes(out: Declared, x: Tensor, lengths: Sequence[Dim], axis: int) -> list[Tensor]:
    same(sum(lengths), x.shape[axis])
    starts = itertools.accumulate(lengths, initial=0)
    return [move.narrow(x, axis, start, length) for start, length in zip(starts, lengths, strict=False)]


@operator("split")
def _split(out: Declared, x: Tensor, length: Dim, axis: int) -> list[Tensor]:
    count = fixed(-(-x.shape[axis] // length))
    return [move.cut(x, axis, index * length, (index + 1) * length) for index in range(count)]


@operator("cat")
def _cat(out: Declared, parts: Sequence[Tensor], axis: int) -> Tensor:
    kept = [one for one in parts if one.shape != (0,)] or parts  # an empty vector joins anything
    return move.concat([cast(one, out.dtype) for one in kept], axis)


@operator("stack")
def _stack(out: Declared, parts: Sequence[Tensor], axis: int) -> Tensor:
    return move.concat([move.unsqueeze(cast(one, out.dtype), axis) for one in parts], axis)


@operator("flip")
def _flip(out: Declared, x: Tensor, axes: Sequence[int]) -> Tensor:
    for axis in axes if x.rank else []:
        x = move.flip(x, axis)
    return x


@operator("roll")
def _roll(out: Declared, x: Tensor, shifts: Sequence[Dim], axes: Sequence[int]) -> Tensor:
    if not axes:
        return move.reshape(_roll(out, move.reshape(x, [-1]), shifts, [0]), x.shape)
    for shift, axis in zip(shifts, axes, strict=True):
        moved = shift % x.shape[axis]
        kept = x.shape[axis] - moved
        x = move.concat([move.narrow(x, axis, kept, moved), move.narrow(x, axis, 0, kept)], axis)
    return x


@operator("constant_pad_nd")
def _pad(out: Declared, x: Tensor, amounts: Sequence[Dim], value: Operand = 0, *, mode: str = "constant") -> Tensor:
    return move.pad(x, amounts[-2::-2], amounts[::-2], mode, value)  # they are listed from the last axis


for _name, _mode in {"reflection": "reflect", "replication": "edge"}.items():
    operator(*(f"{_name}_pad{rank}d" for rank in (1, 2, 3)))(
        lambda out, x, amounts, *, mode=_mode: _pad(out, x, amounts, mode=mode)
    )


@operator("pixel_shuffle")
def pixel_shuffle(out: Declared, x: Tensor, factor: int) -> Tensor:
    *lead, channels, height, width = x.shape
    cells = move.reshape(x, [-1, factor, factor, height, width])
    shape = [*lead, channels // factor**2, height * factor, width * factor]
    return move.reshape(move.transpose(cells, [0, 3, 1, 4, 2]), shape)


@operator("pixel_unshuffle")
def _pixel_unshuffle(out: Declared, x: Tensor, factor: int) -> Tensor:
    *lead, channels, height, width = x.shape
    cells = move.reshape(x, [product([*lead, channels]), height // factor, factor, width // factor, factor])
    shape = [*lead, channels * factor**2, height // factor, width // factor]
    return move.reshape(move.transpose(cells, [0, 2, 4, 1, 3]), shape)


def _strided_positions(shape: Sequence[Dim], strides: Sequence[Dim], offset: Dim) -> Tensor:
    positions = tensor(offset, LONG)
    for size, stride in zip(shape, strides, strict=True):
        positions = move.unsqueeze(positions, -1) + move.arange(0, size) * stride
    return positions


@operator("as_strided")
def _as_strided(out: Declared, x: Tensor, shape: Sequence[Dim], strides: Sequence[Dim], offset: Dim | None) -> Tensor:
    return move.take(move.reshape(x, [-1]), 0, _strided_positions(shape, strides, offset or 0))


@operator("unfold")
def _unfold(out: Declared, x: Tensor, axis: int, length: int, step: int) -> Tensor:
    axis = x.axis(axis)
    at_least(x.shape[axis], length)
    windows = move.take(x, axis, _strided_positions([(x.shape[axis] - length) // step + 1, length], [step, 1], 0))
    return move.transpose(windows, [*range(axis + 1), *range(axis + 2, windows.rank), axis + 1])


@operator("diagonal")
def _diagonal(out: Declared, x: Tensor, offset: int, a: int, b: int) -> Tensor:
    pair = [x.axis(a), x.axis(b)]
    x = move.transpose(x, [axis for axis in range(x.rank) if axis not in pair] + pair)
    *lead, rows, columns = x.shape
    length = most(least(rows + min(offset, 0), columns - max(offset, 0)), 0)
    positions = _strided_positions([length], [columns + 1], offset if offset >= 0 else columns * -offset)
    return move.take(move.reshape(x, [*lead, -1]), -1, positions)


def _above_diagonal(x: Tensor) -> Tensor:
    return move.arange(0, x.shape[-1]) - move.unsqueeze(move.arange(0, x.shape[-2]), 1)


@operator("tril")
def _tril(out: Declared, x: Tensor, diagonal: Dim) -> Tensor:
    return where(compare("LessOrEqual", _above_diagonal(x), diagonal), x, 0)


@operator("triu")
def _triu(out: Declared, x: Tensor, diagonal: Dim) -> Tensor:
    return where(compare("GreaterOrEqual", _above_diagonal(x), diagonal), x, 0)


@operator("repeat_interleave.Tensor_out", "repeat_interleave.Tensor")
def _repeat_interleave(out: Declared, counts: Tensor, total: Dim | None = None) -> Tensor:
    ends = node("CumSum", [cast(counts, LONG), tensor(0, LONG)], counts.shape)
    total = size_in(select(out, ends, 0, -1), low=0) if total is None else total
    return marks_passed(ends, total)
