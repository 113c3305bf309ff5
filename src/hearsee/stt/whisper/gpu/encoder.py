"""The encoder graph for a GPU, and the graph that turns encodings into the decoder's cross-attention caches.

They are apart because an encoding is far smaller than its keys and values, and windows wait as encodings.
"""

from hearsee.engine.gpu_layers import fused_attention, plain_attention
from hearsee.engine.graph import Value
from hearsee.engine.linear import Linear
from hearsee.stt.whisper.encoder import EncoderBuilder
from hearsee.stt.whisper.layers import Builder
from hearsee.stt.whisper.parts import CROSS_CACHE
from hearsee.stt.whisper.spec import ENCODER_POSITIONS


class GpuEncoderBuilder(EncoderBuilder):
    """Its own output is `state`, shaped (m, width)."""

    def _for_decoder(self, x: Value, state: Value) -> dict[str, Value]:
        return {"state": self.graph.op("Identity", state)}

    def _attention(self, x: Value, part: str) -> Value:
        norm, query, key, value, output = self.checkpoint.attention(part, self.spec.encoder_heads)
        x, joined = self._normalised(x, part, norm, Linear.joined(query, key, value))
        x = self._watch(part, self._linear(x, part, joined))
        mixed = (self._mix_fused if self.plan.fused_attention else self._mix_plain)(x)
        return self._linear(self._tap(f"{part}.mixed", mixed), part, output)

    def _mix_fused(self, projected: Value) -> Value:
        graph = self.graph
        q, k, v = graph.multi_op("Split", 3, graph.op("Unsqueeze", projected, [0]), axis=2, num_outputs=3)
        (mixed,) = fused_attention(graph, q, k, v, self._once(self.bias, self._score_bias), self.spec.encoder_heads)
        return graph.op("Squeeze", mixed, [0])

    def _mix_plain(self, projected: Value) -> Value:
        op, heads = self.graph.op, self.spec.encoder_heads
        by_head = op("Transpose", op("Reshape", projected, [0, 3 * heads, -1]), perm=[1, 0, 2])
        mixed = plain_attention(self.graph, by_head, self._once(self.bias, self._score_bias), heads, ENCODER_POSITIONS)
        return op("Reshape", op("Transpose", mixed, perm=[1, 0, 2]), [0, -1])

    def _score_bias(self) -> Value:
        """`bias` in the present float type. The fused kernel wants it as (1, 1, n, n)."""
        graph = self.graph
        bias = graph.cast(self.bias, graph.floats)
        if not self.plan.fused_attention:
            return bias
        return graph.op("Expand", bias, graph.op("Concat", [1, 1], *[graph.op("Shape", bias)] * 2, axis=0))


class CrossBuilder(Builder):
    """From `states` (batch, n, width) to `cross_{2i}` and `cross_{2i+1}` (batch, heads, n, head_size)."""

    def build(self) -> dict[str, Value]:
        graph, outputs = self.graph, {}
        given = self.plan.floats(CROSS_CACHE)
        states = graph.input("states", given, ["batch", "n", self.spec.width])
        for index, layer in enumerate(self.checkpoint.cross_projections()):
            graph.floats = self.plan.floats(f"decoder.layers.{index // 2}.encoder_attn")
            x = states if graph.floats == given else self._once(states, lambda: graph.cast(states, graph.floats))
            heads = graph.op("Reshape", self._linear(x, CROSS_CACHE, layer), [0, 0, self.spec.decoder_heads, -1])
            outputs[f"cross_{index}"] = graph.op("Transpose", heads, perm=[0, 2, 1, 3])
        return outputs
