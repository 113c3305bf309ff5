"""The decoder graph for the CPU: new tokens of each sequence in, the logits of what follows each out.

Inputs:
    tokens                      (batch, steps); the runtime allows several steps only in a batch of one
    last                        (batch,) the position of each sequence's last new token
    self_{2i}, self_{2i+1}      (batch, heads, room, head_size) keys and values of the earlier tokens
    cross_{2i}, cross_{2i+1}    (windows, heads, n, head_size) from the encoder, padded to the longest
    cross_scales                (windows, 1, 2 * layers) from the encoder
    cross_last                  (windows,) the index of each window's last real position
    cross_bias                  (windows, 1, asking, n) added to the scores of cross-attention
There is a window for each sequence, or one for all: beams then ask it together, as the steps of a prompt do.
Outputs, for the last three steps at most:
    logits                      (batch, steps, vocabulary_size)
    queries                     (batch, steps, query_width)
    new_self_*, new_cross_*     to be bound to the memory of their inputs, which is then updated in place
"""

import numpy as np
from onnx import TensorProto

from hearsee.engine.graph import Graph, Value
from hearsee.engine.linear import Linear, block_linear, float_linear
from hearsee.stt.whisper.checkpoint import Checkpoint
from hearsee.stt.whisper.cpu.model import SCORED_STEPS
from hearsee.stt.whisper.decoder import DecoderBuilder
from hearsee.stt.whisper.layers import Plan
from hearsee.stt.whisper.parts import CROSS_CACHE, DECODER_STATE, VOCABULARY

_RESCORED = 32  # on real speech, the likeliest word was at worst the ninth by its rough score


class CpuDecoderBuilder(DecoderBuilder):
    def __init__(self, graph: Graph, checkpoint: Checkpoint, plan: Plan) -> None:
        super().__init__(graph, checkpoint, plan)
        op, count = graph.op, 2 * self.spec.decoder_layers

        self.tokens = graph.input("tokens", np.int64, ["batch", "steps"])
        self.last = graph.input("last", np.int32, ["batch"])
        self.length = op("Add", op("ReduceMax", self.last, keepdims=0), np.int32(1))

        self.cross_last = graph.input("cross_last", np.int32, ["windows"])
        self.cross_bias = graph.input("cross_bias", np.float32, ["windows", 1, "asking", "n"])
        self.by_window = op("Concat", op("Shape", self.cross_last), [-1, self.spec.width], axis=0)
        self.cross_length = op("Cast", op("Squeeze", op("Shape", self.cross_bias, start=3)), to=TensorProto.INT32)
        scales = graph.input("cross_scales", np.float32, ["windows", 1, count])
        self.cross_scales = graph.multi_op("Split", count, scales, axis=2, num_outputs=count)

    def _embedded(self) -> Value:
        op, embedding = self.graph.op, self.checkpoint.embedding()
        self.table = self.graph.value(embedding.astype(np.float16) if VOCABULARY in self.plan.int8 else embedding)
        x = op("Cast", op("Gather", self.table, self.tokens), to=TensorProto.FLOAT)
        steps = op("Cast", op("Squeeze", op("Shape", self.tokens, start=1)), to=TensorProto.INT32)
        back = op("Range", op("Sub", steps, np.int32(1)), np.int32(-1), np.int32(-1))
        places = op("Sub", op("Unsqueeze", self.last, [1]), back)
        x = op("Add", x, op("Gather", self.checkpoint.positions("decoder"), places))
        self.no_tokens, self.by_sequence = op("Slice", op("Reshape", x, self.by_window), [0], [0], [1]), op("Shape", x)
        return x

    def _scores(self, x: Value, queries: list[Value]) -> dict[str, Value]:
        op = self.graph.op
        x, joined = (op("Slice", one, [-SCORED_STEPS], [1 << 30], [1]) for one in (x, op("Concat", *queries, axis=2)))
        return {"logits": self._logits(x), "queries": joined}

    def _logits(self, x: Value) -> Value:
        projection = self.checkpoint.vocabulary_projection()
        if VOCABULARY not in self.plan.int8:
            return float_linear(self.graph, x, projection)
        is_tied = np.array_equal(projection.weight, self.checkpoint.embedding())
        table = self.table if is_tied else self.graph.value(projection.weight.astype(np.float16))
        return self._screened_logits(x, projection, table)

    def _screened_logits(self, x: Value, projection: Linear, table: Value) -> Value:
        """Score all words with 4-bit weights, then the best few again with the float16 `table`.

        A step is bound by memory, and this matrix is up to half of what it reads. Unlikely words only add to the
        softmax's sum, where rough is enough.
        """
        graph, op = self.graph, self.graph.op
        mean = projection.weight.mean(axis=0)  # most of each row, yet it only adds one number to all logits
        projection = Linear(projection.weight - mean, projection.bias)
        shift, scale = projection.smoothing(self.plan.samples[DECODER_STATE])
        smooth, projection = op("Div", op("Sub", x, shift), scale), projection.for_inputs(shift, scale)
        words = block_linear(graph, smooth, projection.rows(None, self.spec.end), bits=4)
        others = block_linear(graph, smooth, projection.rows(self.spec.end, None))  # timestamps all count, as a sum
        _, best = graph.multi_op("TopK", 2, words, [_RESCORED], sorted=0)
        rows = op("Cast", op("Gather", table, best), to=TensorProto.FLOAT)  # (batch, steps, _RESCORED, width)
        exact = op("Squeeze", op("MatMul", rows, op("Unsqueeze", x, [3])), [3])
        exact = op("Sub", exact, op("MatMul", x, mean[:, None]))
        return op("ScatterElements", op("Concat", words, others, axis=2), best, exact, axis=2)

    def _linear(self, x: Value, part: str, layer: Linear) -> Value:
        return (block_linear if part in self.plan.int8 else float_linear)(self.graph, x, layer)

    def _attend_to_tokens(self, projected: Value, layer: int) -> Value:
        cache = self._cache("self", layer, np.float32, "room")
        return self._grouped_attention(cache, projected, None, None, *cache, self.last, self.length)

    def _attend_to_audio(self, q: Value, layer: int) -> Value:
        op, int8 = self.graph.op, CROSS_CACHE in self.plan.int8
        key_scale, value_scale = self.cross_scales[2 * layer : 2 * layer + 2]
        cache = self._cache("cross", layer, np.int8 if int8 else np.float32, "n", "windows")
        q = op("Reshape", q, self.by_window)
        # Given no new keys or values, the operator only reads the cache.
        operands = [op("Mul", q, key_scale), self.no_tokens, self.no_tokens, *cache, self.cross_last, self.cross_length]
        operands += ["", "", "", self.cross_bias]
        settings: dict[str, int | str] = {"causal": 0}
        if int8:
            # Its own scales would be shared by the batch, so they are 1, and each window's are applied around it.
            one = self.graph.value(np.ones(1, np.float32))
            operands += ["", one, one]
            settings |= {"k_quant_type": "PER_TENSOR", "v_quant_type": "PER_TENSOR", "kv_cache_bit_width": 8}
        mixed = op("Mul", self._grouped_attention(cache, *operands, **settings), value_scale)
        return op("Reshape", mixed, self.by_sequence)
