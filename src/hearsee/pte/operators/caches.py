"""Attention over K/V caches, as ExecuTorch's language models are exported. Tensors are (batch, time, heads, width)."""

import math

from hearsee.graphs import movement as move
from hearsee.graphs.demands import fixed
from hearsee.graphs.layers import attention
from hearsee.graphs.sizes import Dim
from hearsee.graphs.tensor import Tensor, compare, tensor, where
from hearsee.pte.file import Declared
from hearsee.pte.operators.table import operator


@operator("llama::update_cache")
def _update_cache(out: Declared, new: Tensor, cache: Tensor, start: Dim) -> Tensor:
    return move.put(cache, 1, move.arange(0, new.shape[1]) + start, new)


@operator("llama::custom_sdpa")
def _attend(
    out: Declared,
    query: Tensor,
    keys: Tensor,
    values: Tensor,
    start: Dim,
    mask: Tensor | None,
    dropout: float,
    causal: bool,
    scale: float | None,
) -> Tensor:
    batch, count, heads, width = query.shape
    if not mask:
        keys, values = (move.narrow(one, 1, 0, start + count) for one in (keys, values))
    if causal:
        is_later = compare("Greater", move.arange(0, keys.shape[1]), move.unsqueeze(move.arange(0, count) + start, 1))
        mask = where(is_later, tensor(-math.inf, query.dtype), 0)
    shared = keys.shape[2]  # several heads of the query may share one of the keys
    grouped = move.reshape(move.swap(query, 1, 2), [batch, shared, -1, count, width])
    keys, values = (move.unsqueeze(move.swap(one, 1, 2), 2) for one in (keys, values))
    mixed = attention(grouped, keys, values, mask, scale or fixed(width) ** -0.5)
    return move.swap(move.reshape(mixed, [batch, heads, count, -1]), 1, 2)


@operator("llama::sdpa_with_kv_cache")
def _update_and_attend(
    out: Declared,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    keys: Tensor,
    values: Tensor,
    start: Dim,
    count: Dim,
    mask: Tensor | None,
    dropout: float,
    causal: bool,
    scale: float | None,
) -> list[Tensor]:
    keys, values = _update_cache(out, key, keys, start), _update_cache(out, value, values, start)
    return [keys, values, _attend(out, query, keys, values, start, mask, dropout, causal, scale)]
