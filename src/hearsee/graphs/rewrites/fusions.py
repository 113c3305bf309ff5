"""Puts together again what the exporters take apart: padding, activations and attention."""

import itertools
import math

import numpy as np

from hearsee.graphs import movement as move
from hearsee.graphs.rewrites.attention import fused_attention, guarded_softmax
from hearsee.graphs.rewrites.walk import Rule, number_in
from hearsee.graphs.sizes import Dim
from hearsee.graphs.tensor import FLOAT, Tensor, apply, node


def _size_in(x: Tensor) -> Dim | None:
    while x.kind in ("Reshape", "Cast"):
        x = x[0]
    if x.kind == "Sizes":
        return x.attributes["dims"][0]  # type: ignore[no-any-return]
    return None if (number := number_in(x)) is None or not number.is_integer() else int(number)


def _edge_padded(x: Tensor, axis: int, before: Dim, after: Dim) -> Tensor:
    none = [0] * x.rank
    return move.pad(x, move.with_dim(none, axis, before), move.with_dim(none, axis, after), "edge")


def _clamped_positions(x: Tensor) -> Tensor | None:
    """`x[clamp(arange(-before, n + after), 0, n - 1)]`."""
    if x.kind != "Gather" or x[1].rank != 1:
        return None
    axis, positions, low, high = x.attributes["axis"], x[1], [], []
    if positions.data is not None and isinstance(size := x[0].shape[axis], int) and size > 1:
        first, last = (int((positions.data == end).sum()) - 1 for end in (0, size - 1))
        padded = np.arange(-first, size + last).clip(0, size - 1)
        return (
            _edge_padded(x[0], axis, first, last)
            if min(first, last) >= 0 and np.array_equal(positions.data, padded)
            else None
        )
    while positions.kind in ("Cast", "Clip"):
        if positions.kind == "Clip":
            low.append(_size_in(positions[1]))
            high.append(_size_in(positions[2]))
        positions = positions[0]
    if positions.kind != "Range" or len(low) != 1 or (low[0], high[0]) != (0, x[0].shape[axis] - 1):
        return None
    start, end, step = positions.attributes["limits"]
    before, after = -start, end - x[0].shape[axis]
    is_padding = step == 1 and isinstance(before, int) and isinstance(after, int) and min(before, after) >= 0
    return _edge_padded(x[0], axis, before, after) if is_padding else None


def _repeated_ends(x: Tensor) -> Tensor | None:
    """`cat([x[:1].expand(before), x, x[-1:].expand(after)])`, or one side of that."""
    if x.kind != "Concat" or len(x.inputs) > 3:
        return None
    axis, parts = x.attributes["axis"], [one for one in x.inputs if one]

    def repeats(part: Tensor, whole: Tensor, start: int) -> bool:
        edge = part[0] if part.kind == "Expand" else part
        is_slice = edge.kind == "Slice" and edge[0] is whole and number_in(edge[3]) == axis and edge.shape[axis] == 1
        return is_slice and number_in(edge[1]) == start and isinstance(part.shape[axis], int)

    for index, whole in enumerate(parts):
        before, after = parts[:index], parts[index + 1 :]
        if all(repeats(one, whole, 0) for one in before) and all(repeats(one, whole, -1) for one in after):
            return _edge_padded(whole, axis, *(sum(one.shape[axis] for one in side) for side in (before, after)))
    return None


def _leaky(x: Tensor) -> Tensor | None:
    """`where(x > 0, x, slope * x)`."""
    if x.kind != "Where" or x.dtype != FLOAT or x[0].kind not in ("Greater", "GreaterOrEqual") or x[2].kind != "Mul":
        return None
    slopes = [one for one in x[2].inputs if one and one.data is not None]
    is_leaky = x[0][0] is x[1] and number_in(x[0][1]) == 0 and x[1] in x[2].inputs and x[1].shape == x.shape
    return apply("PRelu", x[1], slopes[0]) if is_leaky and slopes else None


def _silu(x: Tensor) -> Tensor | None:
    for value, gate in (x.inputs, x.inputs[::-1]) if x.kind == "Mul" and x.dtype == FLOAT else ():
        if gate and gate.kind == "Sigmoid" and gate[0] is value:
            return node("com.microsoft.QuickGelu", [value], x.shape, alpha=1.0)
    return None


def _gelu(x: Tensor) -> Tensor | None:
    """`x * (erf(x / sqrt(2)) + 1) * 0.5`, with its three factors in any order."""
    if x.kind != "Mul" or x.dtype != FLOAT:
        return None
    for inner, outer in ((x[0], x[1]), (x[1], x[0])):
        for value, gate, half in itertools.permutations([inner[0], inner[1], outer]) if inner.kind == "Mul" else ():
            if number_in(half) == 0.5 and gate.kind == "Add" and gate[0].kind == "Erf" and number_in(gate[1]) == 1:
                scaled = gate[0][0]
                wanted = {"Div": math.sqrt(2), "Mul": math.sqrt(0.5)}.get(scaled.kind)
                if wanted and scaled[0] is value and math.isclose(number_in(scaled[1]) or 0, wanted, rel_tol=1e-6):
                    return apply("Gelu", value, approximate="none")
    return None


STANDARD: list[Rule] = [_gelu, _clamped_positions, _repeated_ends, _leaky, guarded_softmax]
CONTRIBUTED: list[Rule] = [_silu, fused_attention]
