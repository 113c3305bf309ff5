"""Linear layers in a graph, in float32 and in three int8 forms."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from hearsee.engine.graph import Graph, Value
from hearsee.engine.saturation import signed_peak
from hearsee.media.arrays import Array, Floats

TINY = np.float32(1e-12)  # stands in for the scale of all-zero data


@dataclass(frozen=True)
class Linear:
    """`x @ weight.T + bias`."""

    weight: Floats  # (outputs, inputs)
    bias: Floats  # (outputs,)

    @staticmethod
    def joined(*layers: "Linear") -> "Linear":
        """One layer that gives the outputs of several, side by side."""
        return Linear(np.concatenate([one.weight for one in layers]), np.concatenate([one.bias for one in layers]))

    def for_inputs(self, shift: Floats, scale: Floats) -> "Linear":
        """The layer that gives the same outputs from `(x - shift) / scale`."""
        return Linear(self.weight * scale, self.bias + np.einsum("oi,i->o", self.weight, shift))

    def with_outputs(self, shift: Floats, scale: Floats) -> "Linear":
        """The layer that gives `(y - shift) / scale`."""
        return Linear(self.weight / scale[:, None], (self.bias - shift) / scale)

    def rows(self, first: int | None, last: int | None) -> "Linear":
        """The layer that gives only these outputs."""
        return Linear(self.weight[first:last], self.bias[first:last])

    def without_bias(self) -> "Linear":
        return Linear(self.weight, np.zeros_like(self.bias))

    def smoothing(self, inputs: Floats) -> tuple[Floats, Floats]:
        """A shift and scale for each input channel that share its range evenly between activations and weights.

        A few channels of a transformer are tens of times larger than the rest, and would take all of one int8
        scale. `inputs` is a (rows, inputs) sample. The method is SmoothQuant (Xiao et al., 2022), with centring.
        """
        shift = inputs.mean(axis=0)
        reach = np.abs(inputs - shift).max(axis=0)
        strength = np.sqrt(np.square(self.weight).mean(axis=0))
        # The floors keep a channel that happens to be idle in the sample from being blown up.
        reach, strength = (np.maximum(each, np.median(each) / 2 + TINY) for each in (reach, strength))
        scale = np.sqrt(reach / strength)
        return shift, scale / np.median(scale)


def float_linear(graph: Graph, x: Value, layer: Linear) -> Value:
    return _biased(graph, graph.op("MatMul", x, layer.weight.T), layer)


def tensor_linear(graph: Graph, x: Value, layer: Linear) -> Value:
    """int8 with one activation scale for the whole tensor: the fastest form, for rows of similar size."""
    weight, scale = quantised(layer.weight, signed_peak())
    return graph.op("com.microsoft.DynamicQuantizeMatMul", x, weight.T, scale, None, layer.bias)


def row_linear(graph: Graph, x: Value, layer: Linear, *, lowest: float) -> Value:
    """int8 with an activation scale for each row, for (rows, inputs) values that never fall below `lowest` < 0."""
    zero = 24  # levels below zero: more of them resolve quiet rows better, and take range from loud ones
    weight, scale = quantised(layer.weight, signed_peak())
    peak = graph.op("ReduceMax", x, [1], keepdims=0)
    step = graph.op("Max", graph.op("Mul", peak, np.float32(1 / (255 - zero))), np.float32(-lowest / zero))
    zeros = graph.op("Expand", np.uint8(zero), graph.op("Shape", step))
    levels = graph.op("QuantizeLinear", x, step, zeros, axis=0)
    product = graph.op("com.microsoft.MatMulIntegerToFloat", levels, weight.T, np.float32(1), scale, np.uint8(zero))
    return _biased(graph, graph.op("Mul", product, graph.op("Unsqueeze", step, [1])), layer)


def block_linear(
    graph: Graph, x: Value, layer: Linear, *, bits: Literal[4, 8] = 8, block: int = 128, int8_inputs: bool = True
) -> Value:
    """int8 with scales for each block of each row: the most exact form, and as fast as any on a few rows.

    4-bit weights halve the bytes to read, at 16 times the error. A smaller `block` is more exact and slower.
    """
    outputs, inputs = layer.weight.shape
    blocks = np.pad(layer.weight, ((0, 0), (0, -inputs % block))).reshape(outputs, -1, block)
    middle = 1 << (bits - 1)
    weight, scale = quantised(blocks, middle - 1)
    offset_binary: Array = weight.view(np.uint8) + np.uint8(middle)
    if bits == 4:
        offset_binary = offset_binary[..., ::2] | offset_binary[..., 1::2] << 4
    bias = layer.bias if layer.bias.any() else None
    settings = {"K": inputs, "N": outputs, "bits": bits, "block_size": block, "accuracy_level": 4 if int8_inputs else 0}
    return graph.op("com.microsoft.MatMulNBits", x, offset_binary, scale, None, None, bias, **settings)


def _biased(graph: Graph, product: Value, layer: Linear) -> Value:
    return graph.op("Add", product, layer.bias) if layer.bias.any() else product


def quantised(weight: Floats, peak: int) -> tuple[Array, Floats]:
    """Symmetric int8 levels, and one scale for each run along the last axis."""
    scale = np.maximum(np.abs(weight).max(axis=-1) / np.float32(peak), TINY)
    return np.rint(weight / scale[..., None]).astype(np.int8), scale
