"""Shapes convolutions for the CPU, whose fast kernels take images with their channels in blocks."""

import itertools
from dataclasses import replace

from hearsee.graphs import layers
from hearsee.graphs import movement as move
from hearsee.graphs.demands import fixed
from hearsee.graphs.layers import Window
from hearsee.graphs.rewrites.layout import slice_limits, with_operands
from hearsee.graphs.rewrites.walk import Outputs, Rule, is_elementwise, users_in
from hearsee.graphs.tensor import FLOAT, Tensor

_BLOCK = 16  # channels, on the widest vectors
_MOST_ADDED = 1.5  # channels that are added to again, for each that joining would copy
_DEEPEST = 8  # operators between a slice and its convolutions


def window_of(x: Tensor) -> Window:
    kernel, strides, pads, dilations = (x.attributes[name] for name in ("kernel_shape", "strides", "pads", "dilations"))
    return Window(kernel, strides, pads[: len(kernel)], pads[len(kernel) :], dilations)


def is_plain_convolution(x: Tensor) -> bool:
    """With constant float weights."""
    return x.kind == "Conv" and x.dtype == FLOAT and all(one and one.data is not None for one in x.inputs[1:])


def bias_of(x: Tensor) -> Tensor | None:
    return x.inputs[2] if x.inputs[2:] else None


def is_pointwise(x: Tensor) -> bool:
    window = window_of(x)
    return {*window.kernel, *window.strides, x.attributes["group"]} == {1} and not any(x.attributes["pads"])


def _along_time(x: Tensor) -> Tensor | None:
    """A sequence gets its channels last, as its normalisations need them, and its taps along an image's width."""
    if not is_plain_convolution(x) or x.rank > 4:
        return None
    window = window_of(x)
    axes = zip(x[0].shape[2:], x.shape[2:], window.kernel, strict=True)
    long = [axis for axis, sizes in enumerate(axes) if sizes != (1, 1, 1)] or [x.rank - 3]
    if long[1:] or (x.rank == 4 and long == [1] and not is_pointwise(x)):
        return None
    (axis,), batch, weight = long, x.shape[0], move.reshape(x[1], [*x[1].shape[:2], 1, -1])
    rows = move.swap(move.reshape(x[0], [batch, x[0].shape[1], -1]))
    if is_pointwise(x):
        result = layers.linear(rows, move.reshape(weight, weight.shape[:2]), bias_of(x))
    else:
        kernel, strides, before, after, dilations = (
            [first, one[axis]] for first, one in zip((1, 1, 0, 0, 1), vars(window).values(), strict=True)
        )
        image = move.transpose(move.unsqueeze(rows, 1), [0, 3, 1, 2])
        image = layers.convolve(
            image, weight, bias_of(x), Window(kernel, strides, before, after, dilations), x.attributes["group"]
        )
        result = move.reshape(move.transpose(image, [0, 2, 3, 1]), [batch, -1, x.shape[1]])
    return move.reshape(move.swap(result), x.shape)


def _part_by_part(x: Tensor) -> Tensor | None:
    """A pointwise convolution of joined images is a sum, which the kernel adds up without the images being copied."""
    if not is_plain_convolution(x) or not is_pointwise(x) or x[0].kind != "Concat" or x[0].attributes["axis"] != 1:
        return None
    parts = [one for one in x[0].inputs if one]
    if any(one.shape[1] % _BLOCK != 0 for one in parts):
        return None
    if (len(parts) - 1) * fixed(x.shape[1]) > _MOST_ADDED * fixed(x[0].shape[1]) and not any(map(is_enlarged, parts)):
        return None
    total: Tensor | None = None
    for part, end in zip(parts, itertools.accumulate(one.shape[1] for one in parts), strict=True):
        weight = move.cut(x[1], 1, end - part.shape[1], end)
        term = layers.convolve(part, weight, None if total else bias_of(x), window_of(x), 1)
        total = term + total if total else term
    return total


def _before_enlarging(x: Tensor) -> Tensor | None:
    """A pointwise convolution of an enlarged image is the enlarged convolution, at a quarter of the work."""
    if not is_plain_convolution(x) or not is_pointwise(x) or not is_enlarged(x[0]):
        return None
    return _enlarged(layers.convolve(x[0][0], x[1], bias_of(x), window_of(x), 1), x)


def is_enlarged(x: Tensor) -> bool:
    return x.kind == "Resize" and x.attributes["mode"] == "nearest"


def _enlarged(x: Tensor, like: Tensor) -> Tensor:
    return layers.resize(x, like.shape[2:], "nearest", "asymmetric")


def split_outputs(outputs: Outputs) -> dict[Tensor, Tensor]:
    """A convolution whose channels are only used in parts becomes several, since slicing would undo the blocks."""
    users = users_in(outputs)

    def channels(x: Tensor, start: int, end: int, depth: int = 0) -> Tensor | None:
        if depth > _DEEPEST or (depth and len(users[x]) > 1):
            return None
        if is_plain_convolution(x) and x.attributes["group"] == 1:
            weights = tuple(move.cut(one, 0, start, end) for one in x.inputs[1:] if one)
            return replace(x, inputs=(x[0], *weights), shape=tuple(move.with_dim(x.shape, 1, end - start)))
        if is_enlarged(x):
            return (small := channels(x[0], start, end, depth + 1)) and _enlarged(small, x)
        if not is_elementwise(x) or any(not one or one.shape != x.shape for one in x.inputs):
            return None
        operands = [channels(one, start, end, depth + 1) for one in x.inputs if one]
        return with_operands(x, operands) if all(operands) else None

    found: dict[Tensor, Tensor] = {}
    for whole, parts in list(users.items()):
        limits = {part: ends[1:] for part in parts if part and (ends := slice_limits(part)) and ends[0] == 1}
        if whole.rank == 4 and len(limits) == len(parts) and sum(b - a for a, b in limits.values()) == whole.shape[1]:
            found |= {part: own for part, ends in limits.items() if (own := channels(whole, *ends))}
    return found


RULES: list[Rule] = [_along_time, _part_by_part, _before_enlarging]
