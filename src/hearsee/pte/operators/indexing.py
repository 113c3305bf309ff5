"""Operators that read or write at positions that a tensor gives."""

from collections.abc import Sequence

from hearsee.graphs import movement as move
from hearsee.graphs.demands import at_least
from hearsee.graphs.faults import UnsupportedError
from hearsee.graphs.layers import clip, marks_passed
from hearsee.graphs.sizes import Dim, product
from hearsee.graphs.tensor import BOOL, FLOAT, LONG, Operand, Tensor, broadcast, cast, compare, node, tensor, where
from hearsee.pte.file import Declared
from hearsee.pte.operators.shapes import select
from hearsee.pte.operators.table import operator


@operator("embedding")
def embedding(out: Declared, table: Tensor, indices: Tensor) -> Tensor:
    rows = move.take(table, 0, indices)
    rows.attributes["is_embedding"] = True  # its indices may not be negative, unlike those of ONNX
    return rows


@operator("index_select")
def _index_select(out: Declared, x: Tensor, axis: int, indices: Tensor) -> Tensor:
    return move.take(x, axis, move.reshape(indices, [-1])) if x.rank else x


@operator("gather")
def gather(out: Declared, x: Tensor, axis: int, indices: Tensor) -> Tensor:
    if not x.rank or not indices.rank:
        return move.take(move.reshape(x, [-1]), 0, indices)
    for other in set(range(x.rank)) - {x.axis(axis)}:
        at_least(x.shape[other], indices.shape[other])
    move.must_hold(x.shape[axis], indices)
    return node("GatherElements", [x, move.as_indices(indices)], indices.shape, axis=x.axis(axis))


@operator("scatter")
def scatter(out: Declared | None, x: Tensor, axis: int, indices: Tensor, source: Operand, how: str = "none") -> Tensor:
    move.must_hold(x.shape[axis], indices)
    values = tensor(source, x.dtype)
    for index, dim in enumerate(indices.shape[: values.rank]):
        values = move.narrow(values, index, 0, dim)
    operands = [x, move.as_indices(indices), move.expand(values, indices.shape)]
    return node("ScatterElements", operands, x.shape, axis=x.axis(axis), reduction={"multiply": "mul"}.get(how, how))


@operator("scatter_add")
def _scatter_add(out: Declared, x: Tensor, axis: int, indices: Tensor, source: Tensor) -> Tensor:
    return scatter(out, x, axis, indices, source, "add")


@operator("index_copy")
def _index_copy(out: Declared, x: Tensor, axis: int, positions: Tensor, source: Tensor) -> Tensor:
    return move.put(x, axis, positions, source)


@operator("slice_scatter")
def _slice_scatter(
    out: Declared, x: Tensor, source: Tensor, axis: int, start: Dim | None, end: Dim | None, step: int
) -> Tensor:
    return move.put(x, axis, move.cut(move.arange(0, x.shape[axis]), 0, start, end, step), source)


@operator("select_scatter")
def _select_scatter(out: Declared, x: Tensor, source: Tensor, axis: int, index: Dim) -> Tensor:
    return move.put(x, axis, move.reshape(tensor(index, LONG), [1]), move.unsqueeze(source, axis))


@operator("nonzero")
def _nonzero(out: Declared | None, x: Tensor) -> Tensor:
    if not x.rank:
        raise UnsupportedError("a tensor without axes")
    return move.swap(node("NonZero", [cast(x, BOOL)], [x.rank, 0], LONG).measure([1]))


def _by_axis(indices: Sequence[Tensor | None]) -> dict[int, Tensor]:
    """The integer index of each axis that has one. A mask stands for as many as it has axes."""
    listed: list[Tensor | None] = []
    for one in indices:
        if one and one.dtype.name in ("bool", "uint8"):
            places = _nonzero(None, one)
            listed += [select(None, places, 1, axis) for axis in range(one.rank)]
        else:
            listed.append(one)
    return {axis: one for axis, one in enumerate(listed) if one}


def _picked(x: Tensor, indices: dict[int, Tensor]) -> Tensor:
    """The indices' shape takes the place of their axes if those are neighbours, and otherwise comes first."""
    (first, index), *others = indices.items()
    if not others:
        return move.take(x, first, index)
    for axis, one in indices.items():
        move.must_hold(x.shape[axis], one)
    shape = broadcast(*(one.shape for one in indices.values()))
    places = move.concat([move.unsqueeze(move.expand(cast(one, LONG), shape), -1) for one in indices.values()], -1)
    front = move.transpose(x, [*indices, *(axis for axis in range(x.rank) if axis not in indices)])
    picked = node("GatherND", [front, places], [*shape, *front.shape[len(indices) :]])
    lead = first if max(indices) - first == len(others) else 0
    added = len(shape)
    return move.transpose(picked, [*range(added, added + lead), *range(added), *range(added + lead, picked.rank)])


@operator("index", "_unsafe_index")
def _index(out: Declared, x: Tensor, indices: Sequence[Tensor | None]) -> Tensor:
    return _picked(x, _by_axis(indices))


@operator("index_put")
def _index_put(out: Declared, x: Tensor, indices: Sequence[Tensor | None], values: Tensor, accumulate: bool) -> Tensor:
    by_axis, how = _by_axis(indices), "add" if accumulate else "none"
    (axis, first), *others = by_axis.items()
    if not others and first.rank == 1:  # as when a K/V cache is filled
        shape = move.with_dim(x.shape, axis, *first.shape)
        return move.put(x, axis, first, _fitted(values, shape), how)
    positions = _picked(move.reshape(move.arange(0, product(x.shape)), x.shape), by_axis)
    flat = [move.reshape(one, [-1]) for one in (x, positions, _fitted(values, positions.shape))]
    return move.reshape(move.put(flat[0], 0, flat[1], flat[2], how), x.shape)


def _fitted(values: Tensor, shape: Sequence[Dim]) -> Tensor:
    """Values to assign may have surplus leading axes of one."""
    return move.expand(move.reshape(values, values.shape[max(values.rank - len(shape), 0) :]), shape)


@operator("masked_select")
def _masked_select(out: Declared, x: Tensor, mask: Tensor) -> Tensor:
    values, chosen = (move.reshape(move.expand(one, broadcast(x.shape, mask.shape)), [-1]) for one in (x, mask))
    return _index(out, values, [chosen])


@operator("masked_scatter")
def _masked_scatter(out: Declared, x: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    places = _by_axis([move.reshape(move.expand(mask, x.shape), [-1])])[0]
    values = move.narrow(move.reshape(source, [-1]), 0, 0, places.shape[0])
    return move.reshape(move.put(move.reshape(x, [-1]), 0, places, values), x.shape)


@operator("_embedding_bag", "_embedding_bag_forward_only")
def _embedding_bag(
    out: Declared,
    table: Tensor,
    indices: Tensor,
    offsets: Tensor,
    scale_gradient: bool,
    mode: int,
    sparse: bool,
    weights: Tensor | None,
    has_last_offset: bool,
    padding: int,
) -> list[Tensor]:
    """`mode` is 0 for sums, 1 for means and 2 for maxima. The further results serve only gradients."""
    count = offsets.shape[0] - has_last_offset
    bags = marks_passed(offsets, indices.shape[0]) - 1
    # A spare bag takes padding and whatever follows the last offset. PyTorch's mean still counts the latter.
    bags, counted = (
        where(compare("Equal", indices, padding), count, one) for one in (bags, clip(bags, None, count - 1))
    )
    rows = embedding(out, table, indices)
    rows = rows * move.unsqueeze(weights, 1) if weights else rows
    start = move.full([count + 1, table.shape[1]], float("-inf") if mode == 2 else 0, table.dtype)
    total = move.put(start, 0, bags, rows, "max" if mode == 2 else "add")
    members = move.put(move.full([count + 1, 1], 0, FLOAT), 0, counted, tensor(1, FLOAT), "add")
    total = total / clip(members, 1, None) if mode == 1 else where(compare("Equal", members, 0), 0, total)
    return [move.narrow(total, 0, 0, count)]
