"""Gives a float convolutional network the CPU's integer kernels, on ranges that were measured on real inputs.

Unlike the other rewrites, this changes the results. Only convolutions round, and not the last ones. Activations and
shortcuts stay in float, where they are as quick as the runtime's table look-ups, and exact.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from hearsee.engine.saturation import signed_peak
from hearsee.graphs import layers
from hearsee.graphs import movement as move
from hearsee.graphs.demands import fixed
from hearsee.graphs.rewrites import convolutions, fusions, layout
from hearsee.graphs.rewrites.convolutions import bias_of, is_enlarged, is_plain_convolution, window_of
from hearsee.graphs.rewrites.walk import Outputs, rewrite, users_in
from hearsee.graphs.tensor import FLOAT, Tensor, constant, node, ordered
from hearsee.media.arrays import Array

_SILU = "com.microsoft.QuickGelu"
_SILU_FLOOR = -7  # below it SiLU is 0 to within 0.007, so levels there would be wasted
_UNCLIPPED = 0.75  # of the inputs; making room for the rest's few extremes would cost all others precision
_LAST, _FIRST = [0, 2, 3, 1], [0, 3, 1, 2]  # where the channels go
_INPUTS, _OUTPUTS = 4, 16  # channels; the fast kernel takes only multiples of these, and the other is 3 times slower


@dataclass(frozen=True)
class _Grid:
    step: float
    zero: int

    @classmethod
    def spanning(cls, low: float, high: float) -> "_Grid":
        step = max(max(high, 0) - min(low, 0), 1e-6) / 255
        return cls(step, round(-min(low, 0) / step))

    @property
    def operands(self) -> list[Tensor]:
        return [constant(self.step, FLOAT), constant(self.zero, np.uint8)]


_BYTES = _Grid(1, 0)


class Quantiser:
    """Run the graph of `probes` on some inputs, and hand its results to `quantised`."""

    def __init__(self, outputs: Outputs) -> None:
        outputs = rewrite(outputs, [*layout.RULES, *fusions.CONTRIBUTED])
        self._outputs = rewrite(outputs, layout.RULES, convolutions.split_outputs(outputs))
        self._users, tensors = users_in(self._outputs), ordered(self._outputs.values())
        floats = (one for one in tensors if one.dtype == FLOAT and one.data is None)
        self._images = [one for one in floats if one.rank == 4 and isinstance(one.shape[1], int)]
        inner = set(ordered(one[0] for one in self._images if one.kind == "Conv"))
        self._layers = {one for one in self._images if is_plain_convolution(one) and one in inner}
        self._seen: dict[Tensor, Array] = {}  # (least, mean and greatest; runs; channels)
        self._levels, self._convolved = cache(self._levels_on), cache(self._convolution)

    @property
    def probes(self) -> Outputs:
        def summary(x: Tensor) -> Tensor:
            return move.concat([layers.reduce(kind, x, [2, 3], False) for kind in ("Min", "Mean", "Max")], 0)

        return {str(index): summary(one) for index, one in enumerate(self._images)}

    def quantised(self, runs: Sequence[Mapping[str, Array]]) -> Outputs:
        for index, one in enumerate(self._images):
            self._seen[one] = np.stack([run[str(index)] for run in runs], 1)
        floats = {one: _as_floats(self._convolved(one), self._grid(one)) for one in self._images if one in self._layers}
        return rewrite(rewrite(self._outputs, layout.RULES, floats), layout.LAST)

    def _grid(self, x: Tensor) -> _Grid:
        if x.kind == "Cast" and x[0].dtype == np.uint8:
            return _BYTES
        least, _, greatest = self._seen[x]
        low, high = float(np.quantile(least.min(1), 1 - _UNCLIPPED)), float(np.quantile(greatest.max(1), _UNCLIPPED))
        is_gated = all(one and one.kind == _SILU for one in self._users[x])
        return _Grid.spanning(max(low, _SILU_FLOOR) if is_gated else low, high)

    def _levels_on(self, x: Tensor, grid: _Grid) -> Tensor:
        """`x` as bytes, with its channels last. Bytes are quicker to join and to enlarge than floats."""
        shape = [x.shape[axis] for axis in _LAST]
        if x.kind == "Concat" and x.attributes["axis"] == 1:
            return move.concat([self._levels(one, grid) for one in x.inputs if one], 3)
        if is_enlarged(x):
            image = self._levels(x[0], grid)
            for axis in (2, 1):
                image = move.take(image, axis, move.arange(0, shape[axis]) / (shape[axis] // image.shape[axis]))
            return image
        if x.kind == "Cast" and grid == _BYTES:
            return move.transpose(x[0], _LAST)
        return node("QuantizeLinear", [move.transpose(x, _LAST), *grid.operands], shape, np.uint8)

    def _convolution(self, x: Tensor) -> Tensor:
        into, window, groups = self._grid(x[0]), window_of(x), x.attributes["group"]
        weights, bias = np.asarray(x[1].data, FLOAT), own.data if (own := bias_of(x)) else 0
        scales = np.maximum(np.abs(weights).max((1, 2, 3)), 1e-12) / signed_peak()
        levels = np.rint(weights / scales[:, None, None, None])
        # On average, rounding the weights adds this much to each output.
        errors = (levels * scales[:, None, None, None] - weights).sum((2, 3)).reshape(groups, -1, weights.shape[1])
        drift = (errors * self._seen[x[0]][1].mean(0).reshape(groups, 1, -1)).sum(2).ravel()
        sums = np.rint((bias - drift) / (scales * into.step)).clip(-(1 << 30), 1 << 30)
        image, count = self._levels(x[0], into), _pixels_at_once(x)
        if count > 1:
            image, levels, window = _side_by_side(image, levels, window, count)
        kernel = [constant(levels, np.int8), constant(np.tile(scales, count), FLOAT), constant(0, np.int8)]
        operands = [image, *into.operands, *kernel, *self._grid(x).operands, constant(np.tile(sums, count), np.int32)]
        shape = [x.shape[0], x.shape[2], x.shape[3] // count, len(levels)]
        result = node("com.microsoft.QLinearConv", operands, shape, channels_last=1, group=groups, **window.attributes)
        return move.reshape(result, [x.shape[axis] for axis in _LAST])


def _as_floats(levels: Tensor, grid: _Grid) -> Tensor:
    return move.transpose(node("DequantizeLinear", [levels, *grid.operands], levels.shape, FLOAT), _FIRST)


def _pixels_at_once(x: Tensor) -> int:
    """How many neighbouring outputs of a narrow convolution must count as one, to suit the fast kernel."""
    window, (outputs, inputs) = window_of(x), map(fixed, x[1].shape[:2])
    stride, width = window.strides[1], x.shape[3]
    if x.attributes["group"] > 1 or window.dilations[1] > 1 or x[0].shape[3] != stride * width:
        return 1
    fitting = (count for count in (1, 2, 4) if not (count * stride * inputs % _INPUTS or count * outputs % _OUTPUTS))
    return 1 if not (inputs % _INPUTS or outputs % _OUTPUTS) else next((n for n in fitting if width % n == 0), 1)


def _side_by_side(
    image: Tensor, weights: Array, window: layers.Window, count: int
) -> tuple[Tensor, Array, layers.Window]:
    """The same convolution, on an image whose pixels each hold those that `count` outputs start from."""
    (outputs, inputs, rows, columns), stride = weights.shape, window.strides[1]
    group = count * stride
    before, start = -(-window.before[1] // group), -window.before[1] % group
    length = -(-(start + (count - 1) * stride + columns) // group)
    wide = np.zeros((count, outputs, inputs, rows, length * group), weights.dtype)
    for number in range(count):
        wide[number, ..., start + number * stride :][..., :columns] = weights
    wide = wide.reshape(count * outputs, inputs, rows, length, group)
    batch, height, width, _ = image.shape
    if image.kind == "Transpose":  # of planes, whose pixels are quicker to move in groups
        image, order = move.transpose(move.reshape(image[0], [batch, inputs, -1, group]), [0, 2, 1, 3]), (0, 1, 4, 2, 3)
    else:
        order = (0, 4, 1, 2, 3)
    window = replace(
        window,
        kernel=[rows, length],
        strides=[window.strides[0], 1],
        before=[window.before[0], before],
        after=[window.after[0], length - 1 - before],
    )
    weights = wide.transpose(order).reshape(count * outputs, group * inputs, rows, length)
    return move.reshape(image, [batch, height, width // group, group * inputs]), weights, window
