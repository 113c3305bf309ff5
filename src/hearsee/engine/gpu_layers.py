"""Layers for graphs that run on a GPU, where each kernel that is started costs more than a small one's arithmetic."""

from collections.abc import Sequence

import numpy as np

from hearsee.engine.gpu import BUFFER_BYTES
from hearsee.engine.graph import Graph, Operand, Value
from hearsee.engine.linear import Linear, block_linear, float_linear
from hearsee.media.arrays import Floats

_SCORE_BYTES = BUFFER_BYTES // 4  # the runtime keeps scratch buffers of every size that it has needed
_BLOCK = 32  # weights that share a scale


def linear(graph: Graph, x: Value, layer: Linear, *, int8: bool) -> Value:
    """With `int8`, only the weights are quantised. A matrix too large for one buffer is applied in slices."""
    row_bytes = layer.weight.shape[1] * (1 if int8 else np.dtype(graph.floats).itemsize)
    slices = [layer.rows(first, last) for first, last in _runs(len(layer.weight), row_bytes)]
    if int8:
        results = [block_linear(graph, x, one, block=_BLOCK, int8_inputs=False) for one in slices]
    else:
        results = [float_linear(graph, x, one) for one in slices]
    return _joined(graph, results)


def look_up(graph: Graph, table: Floats, indices: Value) -> Value:
    """Rows of a table, which is split along its last axis if it is too large for one buffer."""
    runs = _runs(table.shape[-1], len(table) * np.dtype(graph.floats).itemsize)
    return _joined(graph, [graph.op("Gather", table[..., first:last], indices) for first, last in runs])


def fused_attention(
    graph: Graph, q: Value, k: Value, v: Value, bias: Value, heads: int, past: Sequence[Value] = ()
) -> list[Value]:
    """Unscaled attention of (batch, queries, width) over (batch, keys, width), with `bias` (batch, 1, queries, keys).

    `past` is earlier keys and values, each (batch, heads, keys, head_size). They follow the result, with the new ones.
    """
    operands = q, k, v, None, None, bias, *past
    return graph.multi_op("com.microsoft.MultiHeadAttention", 1 + len(past), *operands, num_heads=heads, scale=1.0)


def plain_attention(graph: Graph, qkv: Value, bias: Value, heads: int, longest: int) -> Value:
    """Unscaled self-attention, from (3 * heads, n, head_size) to (heads, n, head_size), where n <= `longest`.

    It takes a few heads at a time: past the buffer limit, the runtime's kernels are wrong without a word.
    """
    step = max(1, _SCORE_BYTES // (longest**2 * np.dtype(graph.floats).itemsize))
    groups = []
    for first in range(0, heads, step):
        last = min(first + step, heads)
        q, k, v = (graph.op("Slice", qkv, [first + offset], [last + offset]) for offset in (0, heads, 2 * heads))
        scores = graph.op("Add", graph.op("MatMul", q, graph.op("Transpose", k, perm=[0, 2, 1])), bias)
        groups.append(graph.op("MatMul", graph.op("Softmax", scores), v))
    return _joined(graph, groups, axis=0)


def norm_of_sum(graph: Graph, x: Value, gain: Floats, bias: Floats, epsilon: float) -> Value | None:
    """Layer norm in one kernel with the addition of two like tensors that has just given `x`, if one has."""
    if not (terms := graph.retract(x, "Add")):
        return None
    branch, *branch_bias = graph.retract(terms[1], "Add") or [terms[1]]
    operands: list[Operand] = [terms[0], branch, gain, bias, *branch_bias]
    return graph.multi_op("com.microsoft.SkipLayerNormalization", [None, "", "", x], *operands, epsilon=epsilon)[0]


def biased_gelu(graph: Graph, x: Value) -> Value:
    """GELU of a linear layer's result, in one kernel with its bias."""
    terms = graph.retract(x, "Add")
    return graph.op("com.microsoft.BiasGelu", *terms) if terms else graph.op("com.microsoft.Gelu", x)


def _runs(count: int, item_bytes: int) -> list[tuple[int, int]]:
    step = max(4, BUFFER_BYTES // item_bytes // 4 * 4)  # kernels read four at a time
    return [(first, min(first + step, count)) for first in range(0, count, step)]


def _joined(graph: Graph, slices: list[Value], axis: int = -1) -> Value:
    return graph.op("Concat", *slices, axis=axis) if len(slices) > 1 else slices[0]
