"""The encoder graph for the CPU. It also gives the decoder's cross-attention keys and values:

cross_{2i}, cross_{2i+1}    (heads, m, head_size) those of decoder layer i, int8 or float32
cross_scales                (2 * layers,) what to multiply them by
"""

import numpy as np
from onnx import TensorProto

from hearsee.engine.graph import Value
from hearsee.engine.linear import TINY, Linear, float_linear, row_linear, tensor_linear
from hearsee.engine.saturation import signed_peak
from hearsee.stt.whisper.checkpoint import Norm
from hearsee.stt.whisper.encoder import EncoderBuilder
from hearsee.stt.whisper.parts import CROSS_CACHE

_GELU_LOWEST = -0.17


class CpuEncoderBuilder(EncoderBuilder):
    """What smoothing has rescaled is not tapped, so that a tap means the same in every build."""

    def _linear(self, x: Value, part: str, layer: Linear) -> Value:
        return (tensor_linear if part in self.plan.int8 else float_linear)(self.graph, x, layer)

    def _normalised(self, x: Value, part: str, norm: Norm, layer: Linear) -> tuple[Value, Linear]:
        """In int8, smoothing is folded into the norm and the layer for free."""
        if part not in self.plan.int8:
            return super()._normalised(x, part, norm, layer)
        smoothing = layer.smoothing(self.plan.samples[f"{part}.normalised"])
        return self._norm(x, norm.with_outputs(*smoothing)), layer.for_inputs(*smoothing)

    def _after_gelu(self, x: Value, part: str, layer: Linear) -> Value:
        if part in self.plan.int8:  # a few frames here are hundreds of times larger than the rest
            return row_linear(self.graph, x, layer, lowest=_GELU_LOWEST)
        return float_linear(self.graph, x, layer)

    def _attention(self, x: Value, part: str) -> Value:
        graph, heads, width, int8 = self.graph, self.spec.encoder_heads, self.spec.width, part in self.plan.int8
        norm, query, key, value, output = self.checkpoint.attention(part, heads)
        if int8:
            # Attention averages values, so shifting and scaling them does the same to its result.
            smoothing = output.smoothing(self.plan.samples[f"{part}.mixed"])
            value, output = value.with_outputs(*smoothing), output.for_inputs(*smoothing)
        x, joined = self._normalised(x, part, norm, Linear.joined(query, key, value))
        joined.bias[width : 2 * width] = 0  # softmax ignores what all keys share; without it they are centred
        x = self._watch(part, self._linear(x, part, joined))
        x = graph.op("Transpose", graph.op("Reshape", x, [0, 3 * heads, -1]), perm=[1, 0, 2])
        mixed = (self._mix_int8 if int8 else self._mix_float)(*graph.multi_op("Split", 3, x, num_outputs=3))
        mixed = graph.op("Reshape", graph.op("Transpose", mixed, perm=[1, 0, 2]), [0, -1])
        return self._linear(mixed if int8 else self._tap(f"{part}.mixed", mixed), part, output)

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

    def _for_decoder(self, x: Value, state: Value) -> dict[str, Value]:
        graph, heads, width = self.graph, self.spec.decoder_heads, self.spec.width
        count = 2 * self.spec.decoder_layers
        joined = Linear.joined(*self.checkpoint.cross_projections())
        x, joined = self._normalised(x, CROSS_CACHE, self.checkpoint.norm("encoder.layer_norm"), joined)
        outputs, scales = {}, []
        for index in range(count):
            layer = joined.rows(index * width, (index + 1) * width)
            layer = layer if index % 2 else layer.without_bias()  # centred keys
            y = graph.op("Reshape", self._linear(x, CROSS_CACHE, layer), [1, -1, width])
            if CROSS_CACHE in self.plan.int8:
                y, step = self._signed(y, 127)
                scales.append(step)
            outputs[f"cross_{index}"] = graph.op(
                "Transpose", graph.op("Reshape", y, [-1, heads, width // heads]), perm=[1, 0, 2]
            )
        outputs["cross_scales"] = graph.op("Concat", *scales or [graph.value(np.ones(count, np.float32))], axis=0)
        return outputs
