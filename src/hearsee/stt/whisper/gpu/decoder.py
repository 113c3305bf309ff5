"""The decoder graph for a GPU. Its shapes do not change from step to step, so that its commands can be replayed.

Inputs:
    feed                        (2 * batch,) one new token of each sequence, and then their positions
    self_{2i}, self_{2i+1}      (batch, heads, max_tokens, head_size) keys and values of the earlier tokens
    cross_{2i}, cross_{2i+1}    (batch, heads, n, head_size) from the `cross` graph
    cross_bias                  (batch, 1, 1, n) added to the scores of cross-attention
Outputs:
    shortlist                   (batch, 1, k) see `shortlist.py`
    new_self_*, new_cross_*     to be bound to the memory of their inputs
"""

import numpy as np

from hearsee.engine.gpu_layers import fused_attention, look_up
from hearsee.engine.graph import Graph, Value
from hearsee.engine.linear import Linear
from hearsee.media.arrays import Ints
from hearsee.stt.whisper.checkpoint import Checkpoint
from hearsee.stt.whisper.decoder import DecoderBuilder
from hearsee.stt.whisper.gpu.model import MOST_ROWS
from hearsee.stt.whisper.gpu.shortlist import GROUPS, Shortlist
from hearsee.stt.whisper.layers import Plan
from hearsee.stt.whisper.model import HIDDEN
from hearsee.stt.whisper.parts import VOCABULARY


class GpuDecoderBuilder(DecoderBuilder):
    def __init__(self, graph: Graph, checkpoint: Checkpoint, plan: Plan) -> None:
        super().__init__(graph, checkpoint, plan)
        self.tokens, self.last = graph.multi_op("Split", 2, graph.input("feed", np.int32, ["twice"]), num_outputs=2)
        graph.floats = plan.floats("decoder.layers.0.self_attn")
        self.bias_floats = graph.floats
        self.cross_bias = graph.input("cross_bias", graph.floats, ["batch", 1, 1, "n"])

    def _embedded(self) -> Value:
        graph = self.graph
        x = look_up(graph, self.checkpoint.embedding()[:, None], self.tokens)
        return graph.op("Add", x, graph.op("Gather", self.checkpoint.positions("decoder")[:, None], self.last))

    def _attend_to_tokens(self, projected: Value, layer: int) -> Value:
        graph, op, room, heads = self.graph, self.graph.op, self.spec.max_tokens, self.spec.decoder_heads
        cache = self._cache("self", layer, graph.floats, room)
        if self.plan.fused:
            length = self._once("length", lambda: graph.value(np.array([room], np.int32)))
            # Only with rotary embedding does one kernel both split and store the keys, so they turn by no angle.
            ones = np.ones((room, self.spec.width // heads // 2), np.float32)
            cos, sin = self._once("cos", lambda: graph.value(ones)), self._once("sin", lambda: graph.value(0 * ones))
            operands = projected, None, None, *cache, self.last, length, cos, sin
            return self._grouped_attention(cache, *operands, do_rotary=1)
        q, *news = graph.multi_op("Split", 3, op("Reshape", projected, [0, 3 * heads, -1]), axis=1, num_outputs=3)
        slots = self._once("slots", self._slots)
        keys, values = (op("ScatterND", old, slots, new) for old, new in zip(cache, news, strict=True))
        self.updated |= {f"new_{cache[0]}": keys, f"new_{cache[1]}": values}
        future = np.triu(np.full((room, room), HIDDEN), 1)[:, None, None]
        return self._mix_plain(q, keys, values, self._once("future", lambda: op("Gather", future, self.last)))

    def _slots(self) -> Value:
        """(batch, heads, 3) where each head's new key goes: its row, its head and its position."""
        op = self.graph.op
        at_zero = np.indices((MOST_ROWS, self.spec.decoder_heads, 1), np.float32)[..., 0].transpose(1, 2, 0)
        moves = np.arange(self.spec.max_tokens, dtype=np.float32)[:, None, None] * np.array([0, 0, 1], np.float32)
        slots = op("Add", op("Slice", at_zero, [0], op("Shape", self.last)), op("Gather", moves, self.last))
        return self.graph.cast(slots, np.int64)

    def _attend_to_audio(self, q: Value, layer: int) -> Value:
        graph, bias = self.graph, self.cross_bias
        keys, values = self._cache("cross", layer, graph.floats, "n")
        if graph.floats != self.bias_floats:
            bias = self._once("bias", lambda: graph.cast(self.cross_bias, graph.floats))
        if self.plan.fused:
            # As a past to which nothing is added, the cache is only read. As keys, it would first be copied.
            nothing = self._once("nothing", lambda: graph.op("Slice", q, [0], [0], [1]))
            mixed, *same = fused_attention(graph, q, nothing, nothing, bias, self.spec.decoder_heads, [keys, values])
            self.updated |= {f"new_{keys}": same[0], f"new_{values}": same[1]}
            return mixed
        return self._mix_plain(q, keys, values, bias)

    def _mix_plain(self, q: Value, keys: Value, values: Value, bias: Value) -> Value:
        """With one query for each head, reshaping does the work of every transpose."""
        op, heads = self.graph.op, self.spec.decoder_heads
        scores = op("Reshape", op("MatMul", keys, op("Reshape", q, [0, heads, -1, 1])), [0, heads, 1, -1])
        return op("Reshape", op("MatMul", op("Softmax", op("Add", scores, bias)), values), [0, 1, -1])

    def _scores(self, x: Value, queries: list[Value]) -> dict[str, Value]:
        graph, op, shortlist = self.graph, self.graph.op, Shortlist(self.spec)
        weight = self.checkpoint.vocabulary_projection().weight
        weight = weight - weight.mean(axis=0)  # that only adds one number to all logits, and would take their range

        def logits(tokens: Ints) -> Value:
            layer = Linear(weight[tokens], np.zeros(len(tokens), np.float32))
            result = self._linear(x, VOCABULARY, layer)
            return result if graph.floats == np.float32 else graph.cast(result, np.float32)

        groups, rest = op("Reshape", logits(shortlist.grouped.ravel()), [0, 1, GROUPS, -1]), logits(shortlist.rest)
        peaks = op("ReduceMax", groups, [3])
        sums = op("ReduceLogSumExp", op("Sub", groups, peaks), [3], keepdims=0)  # alone, it would overflow at 89
        best = op("Squeeze", peaks, [3])
        places = graph.cast(op("ArgMax", groups, axis=3, keepdims=0), np.float32)
        return {"shortlist": op("Concat", best, places, sums, rest, *queries, axis=2)}
