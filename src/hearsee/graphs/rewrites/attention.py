"""Finds attention among the small pieces that the exporters split it into."""

import math

from hearsee.graphs import movement as move
from hearsee.graphs.layers import matmul, reduce, softmax
from hearsee.graphs.rewrites.layout import unflattened, with_rank
from hearsee.graphs.rewrites.walk import number_in
from hearsee.graphs.tensor import FLOAT, Tensor, cast, compare, node, where

_HEADS_FIRST = [0, 2, 1, 3]


def guarded_softmax(x: Tensor) -> Tensor | None:
    """PyTorch's attention gives zeros for a row that is masked throughout. The mask alone says which rows those are."""
    if x.kind != "MatMul" or (guard := unflattened(x[0])).kind != "Where" or number_in(guard[1]) != 0:
        return None
    if not (scores := _scores(guard[2])):
        return None
    test, steps = guard[0], []
    while test.kind in ("Not", "Cast", "ReduceMax", "Expand", "Reshape"):
        if test.kind == "ReduceMax" and (number_in(test[1]), test[0].shape[-2:]) != (test.rank - 1, scores.shape[-2:]):
            return None
        steps += [test.kind] * (test.kind in ("Not", "ReduceMax"))
        test = test[0]
    if steps != ["Not", "ReduceMax", "Not"] or test.kind != "Equal" or number_in(test[1]) != -math.inf:
        return None
    product, mask = _unmasked(scores)
    if unflattened(test[0]) is not scores or _unscaled(product)[0].kind != "MatMul":
        return None
    if not mask:
        return matmul(move.reshape(guard[2], x[0].shape), x[1])
    is_open = compare("Greater", reduce("Max", with_rank(mask, scores.rank), [-1], True), -math.inf)
    weights = move.reshape(softmax(product + where(is_open, mask, 0)), x[0].shape)
    mixed = move.reshape(matmul(weights, x[1]), [*scores.shape[:-1], x.shape[-1]])
    return move.reshape(mixed * cast(is_open, x.dtype), x.shape)


def fused_attention(x: Tensor) -> Tensor | None:
    """Where the heads were split from one vector, as the fused operator expects."""
    if x.kind != "MatMul" or x.dtype != FLOAT or not (scores := _scores(x[0])) or scores.rank not in (3, 4):
        return None
    scaled, mask = _unmasked(scores)
    product, scale = _unscaled(scaled)
    if product.kind != "MatMul" or product.shape != scores.shape:
        return None
    (query, a), (key, b), value = _unscaled(product[0]), _unscaled(move.swap(product[1])), x[1]
    batch, heads, count, length = (1, *scores.shape)[-4:]
    if not all(_has_split_heads(one) and with_rank(one, 4).shape[:2] == (batch, heads) for one in (query, key, value)):
        return None
    if not all(isinstance(dim, int) for dim in (heads, x.shape[-1], query.shape[-1])):
        return None
    joined = [
        move.reshape(move.transpose(with_rank(one, 4), _HEADS_FIRST), [batch, one.shape[-2], heads * one.shape[-1]])
        for one in (query, key, value)
    ]
    bias = mask and move.expand(with_rank(mask, 4), [1, 1, count, length])
    operands, shape = [*joined, None, None, bias], [batch, count, heads * x.shape[-1]]
    mixed = node("com.microsoft.MultiHeadAttention", operands, shape, num_heads=heads, scale=float(scale * a * b))
    return move.reshape(move.transpose(move.reshape(mixed, [batch, count, heads, -1]), _HEADS_FIRST), x.shape)


def _has_split_heads(x: Tensor) -> bool:
    return x.attributes.get("perm") in (_HEADS_FIRST, [1, 0, 2])


def _scores(weights: Tensor) -> Tensor | None:
    weights = unflattened(weights)
    return (
        unflattened(weights[0])
        if weights.kind == "Softmax" and weights.attributes["axis"] == weights.rank - 1
        else None
    )


def _unmasked(scores: Tensor) -> tuple[Tensor, Tensor | None]:
    return (scores[0], scores[1]) if scores.kind == "Add" and scores[0].shape == scores.shape else (scores, None)


def _unscaled(x: Tensor) -> tuple[Tensor, float]:
    """Without a constant factor, which may lie before moves of its values; and that factor."""
    if x.kind in ("Transpose", "Reshape"):
        inner, factor = _unscaled(x[0])
        return (
            move.transpose(inner, x.attributes["perm"]) if x.kind == "Transpose" else move.reshape(inner, x.shape)
        ), factor
    if x.kind in ("Mul", "Div") and (number := number_in(x[1])) and x[0].shape == x.shape:
        return x[0], number if x.kind == "Mul" else 1 / number
    return x, 1
