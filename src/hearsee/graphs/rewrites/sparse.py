"""Computes a detector's branches only at the cells that it goes on to pick.

YOLO26 finds boxes and keypoints for 8,400 cells, a third of all its work, and then keeps the 300 with the best scores.
So the picking is moved up through the graph, as far as the layers that the scores need anyway. The head is found by
this structure alone.
"""

from functools import cache
from typing import Any

from hearsee.graphs import layers
from hearsee.graphs import movement as move
from hearsee.graphs.rewrites.convolutions import bias_of, is_plain_convolution, is_pointwise, window_of
from hearsee.graphs.rewrites.layout import slice_limits, with_operands, with_rank
from hearsee.graphs.rewrites.walk import Outputs, is_elementwise
from hearsee.graphs.sizes import Dim, product
from hearsee.graphs.tensor import LONG, Tensor, apply, cast, compare, node, ordered, sizes, tensor

_LARGEST_SHARE = 0.15  # of the cells; past it their neighbours are most of the image, and gathering costs more


def only_picked_cells(outputs: Outputs) -> dict[Tensor, Tensor]:
    flat = cache(_flat)
    picks = {one: (found[0], flat(found[1])) for one in ordered(outputs.values()) if (found := _pick_of(one))}
    dense = set(ordered([*outputs.values(), *(cells for _, cells in picks.values())], picks))
    picker = Picker(dense)
    return {
        pick: picker.picked(pick[0], axis, cells)
        for pick, (axis, cells) in picks.items()
        if any(map(is_plain_convolution, ordered([pick[0]], dense)))
    }


def _pick_of(x: Tensor) -> tuple[int, Tensor] | None:
    """The axis and positions, if `x` takes a few whole slices of a static tensor at positions that were ranked."""
    if x.kind not in ("Gather", "GatherElements") or not all(isinstance(dim, int) for dim in (*x.shape, *x[0].shape)):
        return None
    axis, indices = x.attributes["axis"], x[1][0] if x[1].kind == "Expand" else x[1]
    count, size = x.shape[axis] if x.rank > axis else 0, x[0].shape[axis]
    is_whole = list(x.shape) == move.with_dim(x[0].shape, axis, count) and product(indices.shape) == count
    is_along = x.kind == "Gather" or with_rank(indices, x.rank).shape[axis] == count
    if not (
        is_whole
        and is_along
        and isinstance(count, int)
        and isinstance(size, int)
        and 0 < count <= _LARGEST_SHARE * size
    ):
        return None
    return (axis, indices) if _is_ranked(indices) else None


def _flat(indices: Tensor) -> Tensor:
    return cast(move.reshape(indices, [-1]), LONG)


def _is_ranked(indices: Tensor) -> bool:
    """Then they lie within their axis, and are not negative."""
    while indices.kind in ("Reshape", "Transpose", "Cast", "Gather", "GatherElements"):
        indices = indices[0]
    return indices.kind == "Second" and indices[0].kind == "TopK"


class Picker:
    """`dense` are the tensors that are computed whole in any case."""

    def __init__(self, dense: set[Tensor]) -> None:
        self._dense = dense
        # Branches share their cells, and so the work of finding neighbours.
        self.picked, self.rows, self._levels = cache(self._picked), cache(self._rows_at), cache(_by_level)
        self._patches = cache(self._patches_at)
        self._neighbours, self._distinct = cache(_neighbours), cache(_distinct)

    def _picked(self, x: Tensor, axis: int, cells: Tensor) -> Tensor:
        """What `take(x, axis, cells)` gives."""
        shape = move.with_dim(x.shape, axis, *cells.shape)
        if x in self._dense:
            return move.take(x, axis, cells)
        if is_elementwise(x):
            wide = [one and one.rank and with_rank(one, x.rank) for one in x.inputs]
            pairs = zip(x.inputs, wide, strict=True)
            return with_operands(
                x, [self.picked(full, axis, cells) if full and full.shape[axis] != 1 else one for one, full in pairs]
            )
        if x.kind == "Transpose":
            order = x.attributes["perm"]
            return move.transpose(self.picked(x[0], order[axis], cells), order)
        if (limits := slice_limits(x)) and limits[0] != axis:
            return move.cut(self.picked(x[0], axis, cells), *limits)
        if x.kind == "Concat":
            return self._joined([one for one in x.inputs if one], x.attributes["axis"], axis, cells)
        if x.kind == "Reshape" and axis == x.rank - 1:
            if x[0].shape[-1:] == x.shape[-1:]:
                return move.reshape(self.picked(x[0], x[0].rank - 1, cells), shape)
            if x[0].rank == 4 and x[0].shape[0] == 1 and product(x[0].shape[2:]) == x.shape[-1]:
                return move.reshape(move.swap(self.rows(x[0], cells)), shape)
        return move.take(x, axis, cells)

    def _joined(self, parts: list[Tensor], along: int, axis: int, cells: Tensor) -> Tensor:
        if along != axis:
            return move.concat([self.picked(one, axis, cells) for one in parts], along)
        own, order = self._levels(cells, tuple(one.shape[axis] for one in parts))
        found = move.concat([self.picked(part, axis, its) for part, its in zip(parts, own, strict=True)], axis)
        return move.take(found, axis, order)

    def _rows_at(self, image: Tensor, cells: Tensor) -> Tensor:
        """(cells, channels) of a (1, channels, height, width) image."""
        if image not in self._dense:
            if is_elementwise(image) and all(
                one and (one.shape == image.shape or not one.rank) for one in image.inputs
            ):
                return with_operands(
                    image, [self.rows(one, cells) if one and one.rank else one for one in image.inputs]
                )
            if is_plain_convolution(image) and image.attributes["group"] == 1:
                if is_pointwise(image):
                    patches = self.rows(image[0], cells)
                else:
                    patches = self._patches(image[0], self._neighbours(_grid(image), cells))
                weight = move.reshape(move.transpose(image[1], [0, 2, 3, 1]), [image.shape[1], -1])
                return layers.linear(patches, weight, bias_of(image))
        return move.take(all_rows(image), 0, cells)

    def _patches_at(self, image: Tensor, neighbours: Tensor) -> Tensor:
        """(cells, taps * channels). A neighbour past the last cell stands for the padding."""
        area, (count, taps) = product(image.shape[2:]), neighbours.shape
        if image in self._dense:
            rows = all_rows(image)
        else:
            needed, neighbours = self._distinct(neighbours, area)
            rows = self.rows(image, needed)
        padded = move.concat([rows, move.full([1, image.shape[1]], 0, rows.dtype)], 0)
        return move.reshape(move.take(padded, 0, neighbours), [count, taps * image.shape[1]])


def all_rows(image: Tensor) -> Tensor:
    return move.reshape(move.transpose(image, [0, 2, 3, 1]), [-1, image.shape[1]])


def _grid(layer: Tensor) -> tuple[tuple[Any, ...], ...]:
    return (layer[0].shape[2:], layer.shape[2:], *map(tuple, vars(window_of(layer)).values()))


def _neighbours(grid: tuple[tuple[Any, ...], ...], cells: Tensor) -> Tensor:
    """(cells, taps): the cells of the input that each cell of a convolution's output reads."""
    (height, width), (_, columns), kernel, strides, before, after, dilations = grid
    numbers = move.pad(
        move.reshape(move.arange(0, height * width), [height, width]), before, after, value=height * width
    )
    pitch = numbers.shape[1]
    taps = [
        row * dilations[0] * pitch + column * dilations[1] for row in range(kernel[0]) for column in range(kernel[1])
    ]
    corners = cells / columns * (strides[0] * pitch - strides[1] * columns) + cells * strides[1]
    return move.take(move.reshape(numbers, [-1]), 0, move.unsqueeze(corners, 1) + sizes(taps))


def _distinct(neighbours: Tensor, area: Dim) -> tuple[Tensor, Tensor]:
    """Each cell once, however many patches it is in; and the neighbours as positions among those."""
    is_needed = move.put(move.full([area + 1], 0, LONG), 0, _flat(neighbours), tensor(1, LONG))
    ranks = node("CumSum", [is_needed, tensor(0, LONG)], [area + 1], exclusive=1)
    return _positions(move.cut(is_needed, 0, 0, area)), move.take(ranks, 0, neighbours)


def _positions(flags: Tensor) -> Tensor:
    found = node("NonZero", [flags], [1, 0], LONG).measure([1])
    return move.reshape(found, found.shape[1:])


def _by_level(cells: Tensor, lengths: tuple[int, ...]) -> tuple[list[Tensor], Tensor]:
    """The cells in each of several joined parts, and the order that puts their results back as `cells` has them."""
    own, places, start = [], [], 0
    for length in lengths:
        is_inside = apply("And", compare("GreaterOrEqual", cells, start), compare("Less", cells, start + length))
        places.append(_positions(is_inside))
        own.append(move.take(cells, 0, places[-1]) - start)
        start += length
    serial = move.arange(0, cells.shape[0])
    return own, move.put(serial, 0, move.reshape(move.concat(places, 0), cells.shape), serial)
