"""Operators that move values without changing them, with their shapes. Constants move at once, as NumPy views."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import DTypeLike

from hearsee.graphs.demands import at_least, same
from hearsee.graphs.sizes import Dim, Size, bounds, least, most, product
from hearsee.graphs.tensor import (
    LONG,
    MOST_FOLDED,
    Operand,
    Tensor,
    broadcast,
    cast,
    constant,
    node,
    sizes,
    tensor,
    widened,
)

_END = 1 << 62


def with_dim(shape: Sequence[Dim], axis: int, *dims: Dim) -> list[Dim]:
    """The shape with one axis replaced by none, one or several."""
    return [*shape[:axis], *dims, *shape[axis + 1 :]]


def reshape(x: Tensor, shape: Sequence[Dim]) -> Tensor:
    """One size may be -1."""
    given, wanted = list(x.shape), [dim for dim in shape if dim != -1]
    for dim in [dim for dim in wanted if dim != 0]:
        if dim in given:
            given.remove(dim)
            wanted.remove(dim)
    rest = product(given) // product(wanted) if -1 in shape else 1
    same(product(given), product(wanted) * rest)
    shape = [rest if dim == -1 else dim for dim in shape]
    if x.data is not None and (x.data.size <= 1 or all(isinstance(dim, int) for dim in shape)):
        return constant(x.data.reshape(shape))
    if x.kind == "Reshape":
        x = x[0]
    if tuple(shape) == x.shape:
        return x
    if sum(isinstance(dim, Size) for dim in shape) == 1 and 0 not in shape:  # the runtime works that one out
        return node("Reshape", [x, sizes([-1 if isinstance(dim, Size) else dim for dim in shape])], shape)
    return node("Reshape", [x, sizes(shape)], shape, allowzero=int(min(bounds(dim)[0] for dim in [1, *shape]) < 1))


def unsqueeze(x: Tensor, axis: int) -> Tensor:
    axis = range(x.rank + 1)[axis]
    return reshape(x, [*x.shape[:axis], 1, *x.shape[axis:]])


def along(x: Tensor, axis: int, rank: int) -> Tensor:
    """A vector, shaped to broadcast along that axis of a tensor."""
    return reshape(x, with_dim([1] * rank, axis, -1))


def transpose(x: Tensor, order: Sequence[int]) -> Tensor:
    order = [x.axis(axis) for axis in order]
    if sorted(order) != list(range(x.rank)):
        raise ValueError(f"{order} is no order of {x.rank} axes")
    if x.data is not None:
        return constant(x.data.transpose(order))
    if x.kind == "Transpose":
        x, order = x[0], [x.attributes["perm"][axis] for axis in order]
    return x if order == sorted(order) else node("Transpose", [x], [x.shape[axis] for axis in order], perm=order)


def swap(x: Tensor, a: int = -1, b: int = -2) -> Tensor:
    swapped = {x.axis(a): x.axis(b), x.axis(b): x.axis(a)}
    return transpose(x, [swapped.get(axis, axis) for axis in range(x.rank)])


def inverse(order: Sequence[int]) -> list[int]:
    return sorted(range(len(order)), key=order.__getitem__)


def expand(x: Tensor, shape: Sequence[Dim]) -> Tensor:
    result = broadcast(tuple(shape), x.shape)
    if result == x.shape:
        return x
    grown = [1 if dim == old else dim for dim, old in zip(result, (1,) * (len(result) - x.rank) + x.shape, strict=True)]
    return node("Expand", [x, sizes(grown)], result)


def tile(x: Tensor, times: Sequence[Dim]) -> Tensor:
    pairs = list(zip(times, (1,) * (len(times) - x.rank) + x.shape, strict=True))
    if all(1 in pair for pair in pairs):
        return expand(x, times)
    apart = reshape(x, [dim for count, size in pairs for dim in (1, size)[count == 1 :]])
    grown = expand(apart, [dim for count, size in pairs for dim in (count, size)[count == 1 :]])
    return reshape(grown, [count * size for count, size in pairs])


def full(shape: Sequence[Dim], value: Operand, dtype: DTypeLike) -> Tensor:
    return expand(tensor(value, dtype), shape)


def arange(start: Dim, end: Dim, step: int = 1) -> Tensor:
    count = most(-((start - end) // step), 0)
    if isinstance(start, int) and isinstance(end, int) and isinstance(count, int) and count <= MOST_FOLDED:
        return constant(np.arange(start, end, step), LONG)
    return node("Range", [tensor(one, LONG) for one in (start, end, step)], [count], limits=(start, end, step))


def cut(x: Tensor, axis: int, start: Dim | None, end: Dim | None, step: int = 1) -> Tensor:
    """As a Python slice with a positive step."""
    axis, size = x.axis(axis), x.shape[axis]
    start, end = 0 if start is None else start, _END if end is None else end
    first, last = _clamped(start, size), _clamped(end, size)
    if (first, last, step) == (0, size, 1):
        return x
    at_least(step, 1)
    if x.data is not None and isinstance(start, int) and isinstance(end, int):
        return constant(x.data[(slice(None),) * axis + (slice(start, end, step),)])
    operands = [x, sizes([start]), sizes([end]), sizes([axis]), sizes([step])]
    if first is None or last is None:
        return node("Slice", operands, x.shape).measure([axis])
    return node("Slice", operands, with_dim(x.shape, axis, most(-((first - last) // step), 0)))


def narrow(x: Tensor, axis: int, start: Dim, length: Dim) -> Tensor:
    """A part that must lie within the axis."""
    axis = x.axis(axis)
    at_least(x.shape[axis], start + length)
    part = cut(x, axis, start, start + length)
    if part.kind == "Slice" and part is not x:
        part.shape = tuple(with_dim(x.shape, axis, length))
    return part


def flip(x: Tensor, axis: int) -> Tensor:
    return node("Slice", [x, sizes([-1]), sizes([-_END]), sizes([x.axis(axis)]), sizes([-1])], x.shape)


def concat(parts: Sequence[Tensor], axis: int) -> Tensor:
    first, *others = parts
    axis, shape = first.axis(axis), list(first.shape)
    for other in others:
        pairs = enumerate(zip(shape, other.shape, strict=True))
        shape = [a + b if index == axis else same(a, b) for index, (a, b) in pairs]
    return node("Concat", [cast(one, first.dtype) for one in parts], shape, axis=axis) if others else first


def pad(x: Tensor, before: Sequence[Dim], after: Sequence[Dim], mode: str = "constant", value: Operand = 0) -> Tensor:
    """Of the last axes. A negative amount cuts."""
    none: list[Dim] = [0] * (x.rank - len(before))
    before, after = [*none, *before], [*none, *after]
    for axis, (a, b) in enumerate(zip(before, after, strict=True)):
        if mode == "reflect":
            at_least(x.shape[axis], most(a, b) + 1)
    if all(amount == 0 for amount in before + after):
        return x
    shape = [a + dim + b for a, dim, b in zip(before, x.shape, after, strict=True)]
    wide = widened(x.dtype)
    filler = [tensor(value, wide)] if mode == "constant" else []
    return cast(node("Pad", [cast(x, wide), sizes(before + after), *filler], shape, mode=mode), x.dtype)


def take(x: Tensor, axis: int, indices: Tensor) -> Tensor:
    axis = x.axis(axis)
    must_hold(x.shape[axis], indices)
    return node("Gather", [x, as_indices(indices)], with_dim(x.shape, axis, *indices.shape), axis=axis)


def put(x: Tensor, axis: int, positions: Tensor, values: Tensor, how: str = "none") -> Tensor:
    """`x` with its slices at a vector of positions replaced, or added to."""
    axis = x.axis(axis)
    must_hold(x.shape[axis], positions)
    shape = with_dim(x.shape, axis, *positions.shape)
    indices = as_indices(expand(along(positions, axis, x.rank), shape))
    return node(
        "ScatterElements", [x, indices, expand(cast(values, x.dtype), shape)], x.shape, axis=axis, reduction=how
    )


def must_hold(size: Dim, indices: Tensor) -> None:
    if indices.data is not None and indices.data.size:
        at_least(size, max(int(indices.data.max()) + 1, -int(indices.data.min())))


def as_indices(x: Tensor) -> Tensor:
    return x if x.dtype == np.int32 else cast(x, LONG)


def _clamped(position: Dim, size: Dim) -> Dim | None:
    """Counted from the front, or None if its sign is not known."""
    low, high = bounds(position)
    if low >= _END:
        return size
    return least(position, size) if low >= 0 else most(position + size, 0) if high < 0 else None
