"""Builds the encoder graph: a log-mel window in, the decoder's cross-attention keys and values out.

Inputs (see `context.py` for how a short window is laid out):
    mel         (1, mel_bins, frames)
    rows        (n,) which outputs of the convolutions to use
    positions   (n,) where each of them lies in the 30 s
    bias        (n,) the log of how many positions each stands for, added to attention scores
    merges      (1,) how many pairs of neighbours may be merged into one
Outputs, where m is n less the merged pairs:
    cross_{2i}, cross_{2i+1}    (heads, m, head_size) keys and values of decoder layer i, int8 or float32
    cross_scales                (2 * layers,) what to multiply them by
    cross_positions, cross_bias (m,) as the inputs, less the second of each merged pair
    speech                      (m, 1) the listener's score
"""

import numpy as np
from onnx import TensorProto

from hearsee.engine.graph import Graph, Value
from hearsee.engine.linear import TINY, Linear, float_linear, row_linear, tensor_linear
from hearsee.engine.saturation import signed_peak
from hearsee.stt.whisper.checkpoint import Checkpoint
from hearsee.stt.whisper.layers import CROSS_CACHE, ENCODER_STATE, LinearForm, Norm, Plan

_STEM = "encoder.stem"  # the part that is the convolutions
_GELU_LOWEST = -0.17
_MERGE_DEPTH = 8  # merge after an eighth of the layers: earlier saves more, later is a little more exact


class EncoderBuilder:
    def __init__(self, graph: Graph, checkpoint: Checkpoint, plan: Plan) -> None:
        self.graph, self.checkpoint, self.plan, self.spec = graph, checkpoint, plan, checkpoint.spec
        self.bias = graph.input("bias", np.float32, ["n"])
        self.positions = graph.input("positions", np.int64, ["n"])
        self.merges = graph.input("merges", np.int64, [1])

    def build(self) -> dict[str, Value]:
        x = self.graph.taps[_STEM] = self._stem()  # (n, width) from here on
        for layer in range(self.spec.encoder_layers):
            for block, name in ((self._attention, "self_attn"), (self._feed_forward, "mlp")):
                part = f"encoder.layers.{layer}.{name}"
                x = self.graph.taps[part] = self.graph.op("Add", x, block(x, part))
            if layer + 1 == max(1, self.spec.encoder_layers // _MERGE_DEPTH):
                x = self._merge(x)
        bias, positions = (self.graph.op("Identity", each) for each in (self.bias, self.positions))
        state = self.graph.taps[ENCODER_STATE] = self.checkpoint.norm("encoder.layer_norm")(self.graph, x)
        speech = float_linear(self.graph, state, self.plan.listener)
        return {**self._cross_cache(x), "cross_bias": bias, "cross_positions": positions, "speech": speech}

    def _stem(self) -> Value:
        op, tensor = self.graph.op, self.checkpoint.tensor
        width, bins = self.spec.width, self.spec.mel_bins
        x = self.graph.input("mel", np.float32, [1, bins, "frames"])
        weight, bias = tensor("encoder.conv1.weight", width, bins, 3), tensor("encoder.conv1.bias", width)
        x = op("com.microsoft.Gelu", op("Conv", x, weight, bias, pads=[1, 1]))
        # The second convolution has stride 2. As a product over three gathered frames, it can run in int8.
        x = op("Pad", op("Transpose", op("Squeeze", x, [0])), [1, 0, 0, 0])
        firsts = op("Mul", op("Unsqueeze", self.graph.input("rows", np.int64, ["n"]), [1]), [2])
        x = op("Reshape", op("Gather", x, op("Add", firsts, [0, 1, 2])), [0, -1])
        weight = tensor("encoder.conv2.weight", width, width, 3).transpose(0, 2, 1).reshape(width, -1)
        x = op("com.microsoft.Gelu", self._after_gelu(x, _STEM, Linear(weight, tensor("encoder.conv2.bias", width))))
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
        distance = op("Where", is_stand_in, np.float32(np.inf), distance)
        _, order = self.graph.multi_op("TopK", 2, distance, op("Shape", distance), largest=0)
        merged, kept = op("Slice", order, [0], self.merges), op("Slice", order, self.merges, op("Shape", order))
        kept, _ = self.graph.multi_op("TopK", 2, kept, op("Shape", kept), largest=0)  # back in the order of time

        def rebuilt(pairs: Value, combined: Value, *row_shape: int) -> Value:
            return op("Concat", combined, op("Reshape", op("Gather", pairs, kept), [-1, *row_shape]), axis=0)

        self.bias = rebuilt(bias, op("Expand", np.float32(np.log(2)), self.merges))
        self.positions = rebuilt(positions, op("Gather", op("Gather", positions, np.int64(0), axis=1), merged))
        mean = op("Mul", op("Add", op("Gather", first, merged), op("Gather", second, merged)), np.float32(0.5))
        return rebuilt(x, mean, self.spec.width)

    def _normalised(self, x: Value, part: str, norm: Norm, layer: Linear) -> tuple[Value, Linear]:
        """Apply a norm, and return the layer that follows it. In int8, smoothing is folded into both for free."""
        tap = f"{part}.normalised"
        if part in self.plan.int8:
            smoothing = layer.smoothing(self.plan.samples[tap])
            norm, layer = norm.with_outputs(*smoothing), layer.for_inputs(*smoothing)
        self.graph.taps[tap] = norm(self.graph, x)
        return self.graph.taps[tap], layer

    def _form(self, part: str) -> LinearForm:
        return tensor_linear if part in self.plan.int8 else float_linear

    def _feed_forward(self, x: Value, part: str) -> Value:
        norm, widen, narrow = self.checkpoint.feed_forward(part)
        x = self._form(part)(self.graph, *self._normalised(x, part, norm, widen))
        return self._after_gelu(self.graph.op("com.microsoft.Gelu", x), part, narrow)

    def _after_gelu(self, x: Value, part: str, layer: Linear) -> Value:
        if part in self.plan.int8:  # a few frames here are hundreds of times larger than the rest
            return row_linear(self.graph, x, layer, lowest=_GELU_LOWEST)
        return float_linear(self.graph, x, layer)

    def _attention(self, x: Value, part: str) -> Value:
        graph, heads, width = self.graph, self.spec.encoder_heads, self.spec.width
        norm, query, key, value, output = self.checkpoint.attention(part, heads)
        tap = f"{part}.mixed"
        if part in self.plan.int8:
            # Attention averages values, so shifting and scaling them does the same to its result.
            smoothing = output.smoothing(self.plan.samples[tap])
            value, output = value.with_outputs(*smoothing), output.for_inputs(*smoothing)
        x, joined = self._normalised(x, part, norm, Linear.joined(query, key, value))
        joined.bias[width : 2 * width] = 0  # softmax ignores what all keys share; without it they are centred
        x = graph.op("Reshape", self._form(part)(graph, x, joined), [0, 3 * heads, -1])
        q, k, v = graph.multi_op("Split", 3, graph.op("Transpose", x, perm=[1, 0, 2]), num_outputs=3)
        mixed = (self._mix_int8 if part in self.plan.int8 else self._mix_float)(q, k, v)
        graph.taps[tap] = graph.op("Reshape", graph.op("Transpose", mixed, perm=[1, 0, 2]), [0, -1])
        return self._form(part)(graph, graph.taps[tap], output)

    # Both forms take (heads, n, head_size) and work on one head at a time, so that the (n, n) scores stay in cache.

    def _mix_float(self, q: Value, k: Value, v: Value) -> Value:
        op = self.graph.op

        def head(q: Value, k: Value, v: Value) -> Value:
            return op("MatMul", op("Softmax", op("Gemm", q, k, self.bias, transB=1)), v)

        return self.graph.for_each(head, q, k, v)

    def _mix_int8(self, q: Value, k: Value, v: Value) -> Value:
        op = self.graph.op

        def head(q: Value, k: Value, k_step: Value, v: Value, v_step: Value) -> Value:
            weights = op("Softmax", op("com.microsoft.DynamicQuantizeMatMul", q, k, k_step, None, self.bias))
            step = op("Mul", op("ReduceMax", weights, [1], keepdims=0), np.float32(1 / 255))
            levels = op("QuantizeLinear", weights, step, axis=0)
            mixed = op("com.microsoft.MatMulIntegerToFloat", levels, v, np.float32(1), v_step)
            return op("Mul", mixed, op("Unsqueeze", step, [1]))

        # Weights under 1/510 of their row's largest round to zero. With centred values, that lost share counts as
        # the mean value and not as nothing.
        mean = op("ReduceMean", v, [1])
        k, k_step = self._signed(k, signed_peak())
        v, v_step = self._signed(op("Sub", v, mean), signed_peak())
        return op("Add", self.graph.for_each(head, q, op("Transpose", k, perm=[0, 2, 1]), k_step, v, v_step), mean)

    def _signed(self, x: Value, peak: int) -> tuple[Value, Value]:
        """Symmetric int8 levels of a 3-D tensor, and the step of each slice along its first axis."""
        op = self.graph.op
        high, low = (op(extreme, x, [1, 2], keepdims=0) for extreme in ("ReduceMax", "ReduceMin"))
        step = op("Mul", op("Max", high, op("Neg", low), TINY), np.float32(1 / peak))
        return op("QuantizeLinear", x, step, axis=0, output_dtype=TensorProto.INT8), step

    def _cross_cache(self, x: Value) -> dict[str, Value]:
        graph, heads, width = self.graph, self.spec.decoder_heads, self.spec.width
        count = 2 * self.spec.decoder_layers
        blocks = (f"decoder.layers.{layer}.encoder_attn" for layer in range(self.spec.decoder_layers))
        joined = Linear.joined(*(one for part in blocks for one in self.checkpoint.attention(part, heads)[2:4]))
        x, joined = self._normalised(x, CROSS_CACHE, self.checkpoint.norm("encoder.layer_norm"), joined)
        outputs, scales = {}, []
        for index in range(count):
            layer = joined.rows(index * width, (index + 1) * width)
            layer = layer if index % 2 else layer.without_bias()  # centred keys
            y = graph.op("Reshape", self._form(CROSS_CACHE)(graph, x, layer), [1, -1, width])
            if CROSS_CACHE in self.plan.int8:
                y, step = self._signed(y, 127)
                scales.append(step)
            outputs[f"cross_{index}"] = graph.op(
                "Transpose", graph.op("Reshape", y, [-1, heads, width // heads]), perm=[1, 0, 2]
            )
        outputs["cross_scales"] = graph.op("Concat", *scales or [graph.value(np.ones(count, np.float32))], axis=0)
        return outputs
