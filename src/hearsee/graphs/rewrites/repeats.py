"""Computes once what an expanded tensor would have computed many times.

A mask of ones is an expanded 1, so it drops out. A batch of two equal halves is an expanded batch of one.
"""

from dataclasses import replace

import numpy as np

from hearsee.graphs import layers
from hearsee.graphs import movement as move
from hearsee.graphs.rewrites.layout import with_rank
from hearsee.graphs.rewrites.walk import Rule, number_in
from hearsee.graphs.sizes import product
from hearsee.graphs.tensor import Tensor, constant, tensor

_ON_NUMBERS = {"Equal": np.equal, "Not": np.logical_not, "And": np.logical_and, "Mul": np.multiply, "Cast": np.asarray}
_MOVES = ("Reshape", "Transpose", "Slice")


def _uniform(x: Tensor) -> Tensor | None:
    """Of operands that are each one number throughout."""
    if not x.inputs or not x.inputs[0] or x.kind == "Expand" or (first := number_in(x[0])) is None:
        return None
    if (
        x.kind in _MOVES
        or x.kind == "ReduceMax"
        or (x.kind == "Concat" and len(set(map(number_in, filter(None, x.inputs)))) == 1)
    ):
        return move.full(x.shape, first, x.dtype)
    if x.kind == "ReduceSum":
        return move.expand(tensor(product(x[0].shape) // product(x.shape), x.dtype) * first, x.shape)
    if x.kind == "Where":
        return move.expand(x[1 if first else 2], x.shape)
    values = [number_in(one) for one in x.inputs if one]
    if x.kind not in _ON_NUMBERS or None in values or x.dtype.kind == "i":  # a float holds no large integer
        return None
    return move.expand(constant(_ON_NUMBERS[x.kind](*values), x.dtype), x.shape)  # type: ignore[operator]


def _doubled(x: Tensor) -> Tensor | None:
    if x.kind == "Concat" and len(set(x.inputs)) == 1 and x[0].shape[x.attributes["axis"]] == 1:
        return move.expand(x[0], x.shape)
    return None


def _member(batch: Tensor) -> Tensor | None:
    """What each member of a batch is, if all are the same. The layout puts transposes after an expand."""
    if batch.kind == "Transpose" and batch.attributes["perm"][0] == 0:
        return (one := _member(batch[0])) and move.transpose(one, batch.attributes["perm"])
    one = with_rank(batch[0], batch.rank) if batch.kind == "Expand" and batch.rank else None
    return one if one and one.shape == (1, *batch.shape[1:]) != batch.shape else None


def _expand_last(x: Tensor) -> Tensor | None:
    """A layer treats each member of a batch alike. Elementwise operators have a rule of their own."""
    if not x.inputs or not x.inputs[0] or not x.rank or x[0].shape[:1] != x.shape[:1] or not (one := _member(x[0])):
        return None
    shape = (1, *x.shape[1:])
    match x.kind:
        case "Reshape":
            return move.expand(move.reshape(one, shape), x.shape)
        case "MatMul" if x[1].rank == 2 and x.rank > 1:
            return move.expand(layers.matmul(one, x[1]), x.shape)
        case "LayerNormalization" if x.attributes["axis"] > 0:
            pass
        case "Pad" if x[1].data is not None and not x[1].data[:: x.rank].any():
            pass
        case "Conv":
            pass
        case _:
            return None
    return move.expand(replace(x, inputs=(one, *x.inputs[1:]), shape=shape), x.shape)


RULES: list[Rule] = [_uniform, _doubled, _expand_last]
