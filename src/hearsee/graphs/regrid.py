"""Rebuilds a convolutional network that was exported for one size of image, so that it takes others."""

import math
from collections.abc import Iterator, Mapping, Sequence

from hearsee.graphs import layers
from hearsee.graphs import movement as move
from hearsee.graphs.demands import fixed, noting
from hearsee.graphs.faults import UnsupportedError
from hearsee.graphs.rewrites.convolutions import bias_of, window_of
from hearsee.graphs.rewrites.layout import slice_limits, with_operands
from hearsee.graphs.rewrites.walk import is_elementwise
from hearsee.graphs.sizes import Dim, product
from hearsee.graphs.tensor import Tensor, ordered


def regridded(outputs: Sequence[Tensor], inputs: Mapping[Tensor, Tensor]) -> list[Tensor]:
    """The outputs of a static graph, computed from tensors of other sizes in the place of `inputs`."""
    new, merges = dict(inputs), _Merges()
    with noting() as demands:
        for x in ordered(outputs, inputs):
            is_constant = all(one is None or new[one] is one for one in x.inputs)
            new[x] = x if is_constant else _rebuilt(x, [new[one] for one in x.inputs if one], merges)
    if any(demand.exact for demand in demands):
        raise UnsupportedError("a way to resize a network whose constants have the size of the image")
    return [new[one] for one in outputs]


def _rebuilt(x: Tensor, operands: list[Tensor], merges: "_Merges") -> Tensor:
    first = operands[0]
    if is_elementwise(x):
        return with_operands(x, operands)
    match x.kind:
        case "Conv":
            return layers.convolve(first, x[1], bias_of(x), window_of(x), x.attributes["group"])
        case "MaxPool":
            return layers.max_pool(first, window_of(x))
        case "Resize":
            lengths = [dim * a // b for dim, a, b in zip(first.shape, x.shape, x[0].shape, strict=True)]
            return layers.resize(
                first, lengths[2:], x.attributes["mode"], x.attributes["coordinate_transformation_mode"]
            )
        case "Concat":
            return move.concat(operands, x.attributes["axis"])
        case "Transpose":
            return move.transpose(first, x.attributes["perm"])
        case "Slice" if (limits := slice_limits(x)) and isinstance(first.shape[limits[0]], int):
            return move.cut(first, *limits)
        case "Reshape":
            return move.reshape(first, merges.reshaped(x, first))
        case "MatMul":
            return layers.matmul(*operands)
        case "Softmax":
            return layers.softmax(first, x.attributes["axis"])
    raise UnsupportedError(f"a way to resize {x.attributes.get('operator', x.kind)}")


class _Merges:
    """Attention flattens an image and later restores it. The sizes alone would not say which is the width."""

    def __init__(self) -> None:
        self._parts: dict[tuple[Dim, tuple[int, ...]], list[Dim]] = {}  # by their new product and their old sizes

    def reshaped(self, x: Tensor, source: Tensor) -> list[Dim]:
        """The shape that the reshape `x` gives `source`."""
        old, shape = list(map(fixed, x[0].shape)), list(x.shape)
        for before, after in _groups(old, list(map(fixed, x.shape))):
            dims = [source.shape[axis] for axis in before]
            if dims == [old[axis] for axis in before]:
                continue
            total = product(dims)
            self._parts[total, tuple(old[axis] for axis in before)] = dims
            parts = self._parts.get((total, tuple(fixed(x.shape[axis]) for axis in after))) if after[1:] else [total]
            if parts is None:
                raise UnsupportedError("a way to resize a network that splits the axes of its image")
            for axis, dim in zip(after, parts, strict=True):
                shape[axis] = dim
        return shape


def _groups(a: list[int], b: list[int]) -> Iterator[tuple[list[int], list[int]]]:
    """The shortest runs of axes that hold the same values in both shapes. Axes of 1 are in none."""
    axes_a, axes_b = ([axis for axis, dim in enumerate(shape) if dim != 1] for shape in (a, b))
    while axes_a:
        run_a, run_b = [axes_a.pop(0)], [axes_b.pop(0)]
        while gap := math.prod(a[axis] for axis in run_a) - math.prod(b[axis] for axis in run_b):
            run, rest = (run_a, axes_a) if gap < 0 else (run_b, axes_b)
            run.append(rest.pop(0))
        yield run_a, run_b
