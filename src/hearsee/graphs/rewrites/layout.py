"""Moves transposes and reshapes towards the outputs, where they meet their inverses and cancel.

Delegates change the layout at each of their borders, and around each convolution and matrix product.
"""

from collections.abc import Sequence
from dataclasses import replace

from hearsee.graphs import movement as move
from hearsee.graphs.layers import matmul
from hearsee.graphs.rewrites.walk import Rule, is_elementwise, number_in
from hearsee.graphs.sizes import Dim, product
from hearsee.graphs.tensor import Tensor, broadcast, cast, node, sizes

_MOVES = ("Concat", "Slice", "Pad", "Gather", "Expand")


def with_rank(x: Tensor, rank: int) -> Tensor:
    return move.reshape(x, [1] * (rank - x.rank) + list(x.shape))


def with_operands(x: Tensor, operands: Sequence[Tensor | None]) -> Tensor:
    """The same elementwise operator on other tensors."""
    return replace(x, inputs=tuple(operands), shape=broadcast(*(one.shape for one in operands if one)))


def slice_limits(x: Tensor) -> tuple[int, int, int] | None:
    """The axis, start and end of a static slice without a step."""
    if x.kind != "Slice" or any(one is None or one.data is None for one in x.inputs[1:]):
        return None
    start, end, axis, step = (int(one.data.item()) for one in x.inputs[1:] if one and one.data is not None)
    size = x[0].shape[axis]
    return (axis, *slice(start, end).indices(size)[:2]) if step == 1 and isinstance(size, int) else None


def _solid(shape: Sequence[Dim]) -> list[int]:
    """The axes that are not 1."""
    return [axis for axis, dim in enumerate(shape) if dim != 1]


def _only_units_change(x: Tensor) -> bool:
    return [x.shape[axis] for axis in _solid(x.shape)] == [x[0].shape[axis] for axis in _solid(x[0].shape)]


def _merge_moves(x: Tensor) -> Tensor | None:
    if x.kind == "Transpose":
        return move.transpose(x[0], x.attributes["perm"])
    if x.kind == "Reshape" and (x[0].kind in ("Reshape", "Constant") or x[0].shape == x.shape):
        return move.reshape(x[0], x.shape)
    is_exact = x.kind == "Cast" and x[0].kind == "Cast" and x[0].dtype.kind in "if" and x[0][0].dtype.kind == "b"
    return cast(x[0][0], x.dtype) if is_exact and x.dtype.name != "float16" else None


def _drop_neutral(x: Tensor) -> Tensor | None:
    """Adding 0, multiplying by 1, and expanding what would be broadcast."""
    neutral = {"Add": 0, "Sub": 0, "Mul": 1, "Div": 1}.get(x.kind)
    if neutral is not None and number_in(x[1]) == neutral and x[0].shape == x.shape:
        return x[0]
    if is_elementwise(x) and any(one and one.kind == "Expand" for one in x.inputs):
        return move.expand(
            with_operands(x, [one[0] if one and one.kind == "Expand" else one for one in x.inputs]), x.shape
        )
    return None


def _sink_transpose(x: Tensor) -> Tensor | None:
    """The first whole operand decides, so that two layouts cannot push each other back and forth."""
    whole = (one for one in x.inputs if one and one.shape == x.shape and one.data is None)
    moved = next(whole, None) if is_elementwise(x) else x[0] if x.kind in _MOVES else None
    if not moved or moved.kind != "Transpose" or moved.rank != x.rank:
        return None
    order = moved.attributes["perm"]
    inner = _inside(x, order)
    return inner and move.transpose(inner, order)


def _inside(x: Tensor, order: list[int]) -> Tensor | None:
    """The operator of `x`, on its inputs as they are before a transpose."""
    back = move.inverse(order)
    shape = [x.shape[axis] for axis in back]

    def turned(one: Tensor) -> Tensor:
        return move.transpose(with_rank(one, x.rank), back) if one.rank else one

    if is_elementwise(x):
        return with_operands(x, [one and turned(one) for one in x.inputs])
    if x.kind == "Concat":
        return move.concat([turned(one) for one in x.inputs if one], order[x.attributes["axis"]])
    if x.kind == "Expand":
        return move.expand(turned(x[0]), shape)
    if x.kind == "Gather":
        axis = order[x.attributes["axis"]]
        return move.take(turned(x[0]), axis, x[1]) if axis < x.rank - 1 else None  # the last axis is slow to gather
    if x.kind == "Slice":
        axis = order[int(number_in(x[3]) or 0)]
        return node("Slice", [turned(x[0]), x[1], x[2], sizes([axis]), x[4]], shape)
    if x[1].data is None:
        return None
    amounts = x[1].data.reshape(2, -1)[:, back].ravel().tolist()
    return node("Pad", [turned(x[0]), sizes(amounts), *x.inputs[2:]], shape, **x.attributes)


def _transpose_past_units(x: Tensor) -> Tensor | None:
    """Adding or dropping axes of 1 goes before a transpose."""
    if x.kind != "Reshape" or x[0].kind != "Transpose" or not _only_units_change(x):
        return None
    sources = [x[0].attributes["perm"][axis] for axis in _solid(x[0].shape)]
    places, order = _solid(x.shape), list(range(x.rank))
    for place, source in zip(places, sources, strict=True):
        order[place] = places[sorted(sources).index(source)]
    return move.transpose(move.reshape(x[0][0], [x.shape[axis] for axis in move.inverse(order)]), order)


def _sink_reshape(x: Tensor) -> Tensor | None:
    whole = [one for one in x.inputs if one and one.shape == x.shape and one.data is None]
    if (
        not is_elementwise(x)
        or not whole
        or any(one.kind != "Reshape" or one[0].shape != whole[0][0].shape for one in whole)
    ):
        return None
    before = whole[0][0].shape
    operands: list[Tensor | None] = []
    for one in x.inputs:
        padded = (1,) * (x.rank - one.rank) + one.shape if one else ()
        if not one or not one.rank:
            operands.append(one)
        elif one.shape == x.shape or product(one.shape) == 1:
            operands.append(move.reshape(one, before if one.shape == x.shape else []))
        elif product(padded[:-1]) == 1 and before[-1:] == padded[-1:]:  # a bias
            operands.append(move.reshape(one, [-1]))
        elif _only_units_change(whole[0]):
            dims = dict(zip(_solid(before), (padded[axis] for axis in _solid(x.shape)), strict=True))
            operands.append(move.reshape(one, [dims.get(axis, 1) for axis in range(len(before))]))
        else:
            return None
    return move.reshape(with_operands(x, operands), x.shape)


def _batch_products(x: Tensor) -> Tensor | None:
    """PyTorch flattens and expands the operands of a product, which ONNX does not need."""
    if x.kind != "MatMul":
        return None
    a, b = x[0], x[1]
    if (
        b.kind == "Expand"
        and b[0].shape[-2:] == b.shape[-2:]
        and product(b[0].shape[:-2]) == 1
        and a.shape[:-2] == b.shape[:-2]
    ):
        return matmul(a, move.reshape(b[0], b.shape[-2:]))
    if b.rank == 2:
        is_rows = a.kind == "Reshape" and a[0].rank > 1 and a[0].shape[-1] == a.shape[-1]
        return move.reshape(matmul(a[0], b), x.shape) if is_rows else None
    batches = [unflattened(one) for one in (a, b)]
    lead = next((one.shape[:-2] for one, given in zip(batches, (a, b), strict=True) if one.rank > given.rank), None)
    if lead is None or a.shape[:-2] != b.shape[:-2]:
        return None
    a, b = (_batched(one, lead) for one in batches)
    return move.reshape(matmul(a, b), x.shape)


def unflattened(x: Tensor) -> Tensor:
    """Without a reshape of its batch axes."""
    return x[0] if x.kind == "Reshape" and x[0].shape[-2:] == x.shape[-2:] else x


def _batched(x: Tensor, lead: Sequence[Dim]) -> Tensor:
    return move.reshape(x, [*lead, *x.shape[-2:]])


def _slice_of_parts(x: Tensor) -> Tensor | None:
    """A slice needs only the parts of a concatenation that it covers."""
    if not (limits := slice_limits(x)):
        return None
    axis, start, end = limits
    if (inner := slice_limits(x[0])) and inner[0] == axis:
        return move.cut(x[0][0], axis, inner[1] + start, inner[1] + max(end, start))
    if x[0].kind != "Concat" or x[0].attributes["axis"] != axis or end <= start:
        return None
    parts, offset = [], 0
    for part in filter(None, x[0].inputs):
        if not isinstance(size := part.shape[axis], int):
            return None
        if offset < end and start < offset + size:
            parts.append(move.cut(part, axis, max(start - offset, 0), end - offset))
        offset += size
    return move.concat(parts, axis)


def _trivial_transpose(x: Tensor) -> Tensor | None:
    """One that moves only axes of 1 moves no values."""
    sources = [x.attributes["perm"][axis] for axis in _solid(x.shape)] if x.kind == "Transpose" else None
    return move.reshape(x[0], x.shape) if sources is not None and sources == sorted(sources) else None


RULES: list[Rule] = [
    _merge_moves,
    _drop_neutral,
    _sink_transpose,
    _transpose_past_units,
    _sink_reshape,
    _batch_products,
    _slice_of_parts,
]
LAST: list[Rule] = [_merge_moves, _trivial_transpose]
