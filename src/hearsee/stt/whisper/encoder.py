"""The encoder graph, as far as it is the same on every device: a log-mel window in, its encoding out.

Inputs (see `context.py` for how a short window is laid out):
    mel         (1, mel_bins, frames)
    rows        (n,) which outputs of the convolutions to use
    positions   (n,) where each of them lies in the 30 s
    bias        (n,) the log of how many positions each stands for, added to attention scores
    merges      (1,) how many pairs of neighbours may be merged into one
Outputs, where m is n less the merged pairs:
    cross_positions, cross_bias (m,) as the inputs, less the second of each merged pair
    speech                      (m, 1) the listener's score
and what the device's decoder needs.
"""

from abc import abstractmethod

import numpy as np

from hearsee.engine.graph import Graph, Value
from hearsee.engine.linear import Linear, float_linear
from hearsee.stt.whisper.checkpoint import Checkpoint
from hearsee.stt.whisper.layers import Builder, Plan
from hearsee.stt.whisper.parts import CROSS_CACHE, ENCODER_STATE, STEM

_NEVER = np.float32(1e30)  # a distance; a GPU's sort goes wrong on infinity
_MERGE_DEPTH = 8  # merge after an eighth of the layers: earlier saves more, later is a little more exact


class EncoderBuilder(Builder):
    def __init__(self, graph: Graph, checkpoint: Checkpoint, plan: Plan) -> None:
        super().__init__(graph, checkpoint, plan)
        self.bias = graph.input("bias", np.float32, ["n"])
        self.positions = graph.input("positions", np.int64, ["n"])
        self.merges = graph.input("merges", np.int64, [1])

    @abstractmethod
    def _attention(self, x: Value, part: str) -> Value: ...

    @abstractmethod
    def _for_decoder(self, x: Value, state: Value) -> dict[str, Value]:
        """Outputs, from the last layer's result before and after the final norm."""

    def build(self) -> dict[str, Value]:
        graph = self.graph
        x = self._tap(STEM, self._stem())  # (n, width) from here on
        for layer in range(self.spec.encoder_layers):
            x = self._residual(x, f"encoder.layers.{layer}.self_attn", self._attention)
            x = self._residual(x, f"encoder.layers.{layer}.mlp", self._feed_forward)
            if layer + 1 == max(1, self.spec.encoder_layers // _MERGE_DEPTH):
                x = self._merge(graph.switch(x, np.float32))
        x = graph.switch(x, self.plan.floats(CROSS_CACHE))
        state = self._tap(ENCODER_STATE, self._norm(x, self.checkpoint.norm("encoder.layer_norm")))
        outputs = self._for_decoder(x, state)
        speech = float_linear(graph, graph.switch(state, np.float32), self.plan.listener)
        bias, positions = (graph.op("Identity", each) for each in (self.bias, self.positions))
        return {**outputs, "cross_bias": bias, "cross_positions": positions, "speech": speech}

    def _stem(self) -> Value:
        op, tensor = self.graph.op, self.checkpoint.tensor
        width, bins = self.spec.width, self.spec.mel_bins
        x = self.graph.switch(self.graph.input("mel", np.float32, [1, bins, "frames"]), self.plan.floats(STEM))
        weight, bias = tensor("encoder.conv1.weight", width, bins, 3), tensor("encoder.conv1.bias", width)
        x = op("com.microsoft.Gelu", op("Conv", x, weight, bias, pads=[1, 1]))
        # The second convolution has stride 2. As a product over three gathered frames, it can run in int8.
        x = op("Pad", op("Transpose", op("Squeeze", x, [0])), [1, 0, 0, 0])
        firsts = op("Mul", op("Unsqueeze", self.graph.input("rows", np.int64, ["n"]), [1]), [2])
        x = op("Reshape", op("Gather", x, op("Add", firsts, [0, 1, 2])), [0, -1])
        weight = tensor("encoder.conv2.weight", width, width, 3).transpose(0, 2, 1).reshape(width, -1)
        x = op("com.microsoft.Gelu", self._after_gelu(x, STEM, Linear(weight, tensor("encoder.conv2.bias", width))))
        table = self.checkpoint.positions("encoder")
        return op("Add", x, op("Gather", table, self.positions))

    def _merge(self, x: Value) -> Value:
        """Replace the most alike pairs of neighbours by their mean, which then counts twice in attention.

        Pauses and held vowels change little in 20 ms. The method is token merging (Bolya et al., 2023).
        """
        op = self.graph.op
        x = op("Reshape", x, [-1, 2, self.spec.width])
        bias, positions = (op("Reshape", each, [-1, 2]) for each in (self.bias, self.positions))
        first, second = (op("Gather", x, np.int64(side), axis=1) for side in (0, 1))
        distance = op("ReduceSumSquare", op("Sub", first, second), [1], keepdims=0)
        is_stand_in = op("Greater", op("ReduceMax", bias, [1], keepdims=0), np.float32(0))
        distance = op("Where", is_stand_in, _NEVER, distance)
        _, order = self.graph.multi_op("TopK", 2, distance, op("Shape", distance), largest=0)
        order = self.graph.cast(order, np.float32)  # a GPU slices and sorts no integers
        merged, kept = op("Slice", order, [0], self.merges), op("Slice", order, self.merges, op("Shape", order))
        kept, _ = self.graph.multi_op("TopK", 2, kept, op("Shape", kept), largest=0)  # back in the order of time
        merged, kept = (self.graph.cast(each, np.int32) for each in (merged, kept))

        def rebuilt(pairs: Value, combined: Value, *row_shape: int) -> Value:
            return op("Concat", combined, op("Reshape", op("Gather", pairs, kept), [-1, *row_shape]), axis=0)

        self.bias = rebuilt(bias, op("Expand", np.float32(np.log(2)), self.merges))
        self.positions = rebuilt(positions, op("Gather", op("Gather", positions, np.int64(0), axis=1), merged))
        mean = op("Mul", op("Add", op("Gather", first, merged), op("Gather", second, merged)), np.float32(0.5))
        return rebuilt(x, mean, self.spec.width)
