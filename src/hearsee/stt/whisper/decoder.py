"""The decoder graph, as far as it is the same on every device: new tokens in, the scores of what follows out."""

from abc import abstractmethod
from functools import partial

import numpy as np

from hearsee.engine.graph import Graph, Value
from hearsee.engine.linear import Linear
from hearsee.stt.whisper.checkpoint import Checkpoint
from hearsee.stt.whisper.layers import Builder, Plan
from hearsee.stt.whisper.parts import DECODER_STATE, VOCABULARY


class DecoderBuilder(Builder):
    """Activations are (batch, steps, width) throughout."""

    def __init__(self, graph: Graph, checkpoint: Checkpoint, plan: Plan) -> None:
        super().__init__(graph, checkpoint, plan)
        self.updated: dict[str, Value] = {}  # outputs that are to be bound to the memory of a cache
        self._queries: list[Value] = []

    @abstractmethod
    def _embedded(self) -> Value: ...

    @abstractmethod
    def _attend_to_tokens(self, projected: Value, layer: int) -> Value:
        """`projected` has the new queries, keys and values side by side."""

    @abstractmethod
    def _attend_to_audio(self, q: Value, layer: int) -> Value: ...

    @abstractmethod
    def _scores(self, x: Value, queries: list[Value]) -> dict[str, Value]: ...

    def build(self) -> dict[str, Value]:
        x = self._embedded()
        for layer in range(self.spec.decoder_layers):
            x = self._residual(x, f"decoder.layers.{layer}.self_attn", partial(self._self_attention, layer))
            x = self._residual(x, f"decoder.layers.{layer}.encoder_attn", partial(self._cross_attention, layer))
            x = self._residual(x, f"decoder.layers.{layer}.mlp", self._feed_forward)
        x = self._norm(self.graph.switch(x, self.plan.floats(VOCABULARY)), self.checkpoint.norm("decoder.layer_norm"))
        return self._scores(self._tap(DECODER_STATE, x), self._queries) | self.updated

    def _self_attention(self, layer: int, x: Value, part: str) -> Value:
        norm, query, key, value, output = self.checkpoint.attention(part, self.spec.decoder_heads)
        x, joined = self._normalised(x, part, norm, Linear.joined(query, key, value))
        x = self._watch(part, self._linear(x, part, joined))
        return self._linear(self._tap(f"{part}.mixed", self._attend_to_tokens(x, layer)), part, output)

    def _cross_attention(self, layer: int, x: Value, part: str) -> Value:
        norm, query, _, _, output = self.checkpoint.attention(part, self.spec.decoder_heads)
        x, query = self._normalised(x, part, norm, query)
        x, size = self._tap(f"{part}.query", self._watch(part, self._linear(x, part, query))), self.spec.head_size
        if heads := [head for its, head in self.spec.alignment_heads if its == layer]:
            columns = np.add.outer(np.array(heads, np.int32) * size, np.arange(size, dtype=np.int32)).ravel()
            chosen = self.graph.op("Gather", x, columns, axis=2)
            self._queries.append(chosen if self.graph.floats == np.float32 else self.graph.cast(chosen, np.float32))
        return self._linear(self._tap(f"{part}.mixed", self._attend_to_audio(x, layer)), part, output)

    def _cache(
        self, kind: str, layer: int, dtype: type[np.generic], length: int | str, rows: str = "batch"
    ) -> list[Value]:
        """The inputs that hold a layer's keys and values."""
        heads = self.spec.decoder_heads
        shape: list[int | str] = [rows, heads, length, self.spec.width // heads]
        return [self.graph.input(f"{kind}_{2 * layer + offset}", dtype, shape) for offset in (0, 1)]

    def _grouped_attention(self, cache: list[Value], *operands: Value | None, **settings: int | str) -> Value:
        """The runtime's operator that adds to a cache in place, and attends to it."""
        settings |= dict.fromkeys(["num_heads", "kv_num_heads"], self.spec.decoder_heads)
        mixed, *updated = self.graph.multi_op("com.microsoft.GroupQueryAttention", 3, *operands, scale=1.0, **settings)
        self.updated |= {f"new_{name}": value for name, value in zip(cache, updated, strict=True)}
        return mixed
