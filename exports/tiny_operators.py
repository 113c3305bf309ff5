"""Tiny modules for `fixtures.py` that call operators which ordinary models reach only by detours, if at all."""

import torch
from tiny_models import Function
from torch.nn import functional as F  # noqa: N812

aten = torch.ops.aten
UNSIGNED = 0, 255, torch.uint8


def undecomposed():
    """Kernels that an exporter keeps only when it is told to."""

    def results(x, y):
        unit, whole, mask, places = x.tanh() * 0.9, (x * 20).int(), x > y, torch.tensor([3, 0])
        floats = [
            x.tan(),
            unit.asin(),
            unit.acos(),
            x.cosh(),
            x.asinh(),
            (x.abs() + 1).acosh(),
            unit.atanh(),
            F.silu(x),
        ]
        floats += [F.hardsigmoid(x), torch.floor_divide(x, y), aten.rsub(x, 2, 3), x.masked_fill(mask, 4), F.glu(x, 1)]
        floats += [torch.logit(x, 0.1), F.hardshrink(x), aten.native_dropout(x, 0.5, False)[0], torch.ones(2), x.mean()]
        wholes = [mask.logical_and(x), mask.logical_or(x > 1), mask.logical_xor(x > 0), torch.arange(4), mask.all(1)]
        wholes += [torch.bitwise_left_shift(whole, 2), torch.bitwise_right_shift(whole, 1), whole.sum(), x[0, 0].prod()]
        moved = [aten.transpose_copy(x, 1, 3), aten.narrow_copy(x, 3, -4, 2), *aten.unbind_copy(x, 1), x.roll(3)]
        moved += [*aten.split_copy(x, 4, 3), torch.stack([x, y], -2), x.roll((1, -2), (1, 3)), x.tril(-1), x.triu(1)]
        moved += [F.pixel_shuffle(x, 2), F.pixel_unshuffle(x, 2), aten.reflection_pad2d(x, (2, 1, 0, 3))]
        moved += [aten.replication_pad1d(x[0], (2, 1)), x.index_copy(2, places, y[:, :, :2]), *torch.var_mean(x, 2)]
        moved += [x.select_scatter(y[:, 0], 1, 2), *x.sort(2, True), torch.repeat_interleave(places + 1, output_size=5)]
        return [*floats, *wholes, *moved]

    return Function(results, (1, 4, 4, 6), (1, 4, 4, 6))


def numbers():
    """Arithmetic outside tensors, on a dynamic size and on a tensor's value."""

    def results(x):
        n, k = x.shape[0], (x[0] * 9).long().item()
        wholes = [
            n // 3,
            n % 5,
            -n,
            torch.sym_max(n, 6),
            torch.sym_min(n, 6),
            k // 2,
            k % 3,
            k * n,
            torch.sym_int(n / 5),
        ]
        return [*(x + one for one in wholes), x * (n / 7), x * torch.sym_float(n), x + round(n / 3), x.sum().item() * x]

    return Function(results, (None,))


def quantised_kernels():
    import executorch.kernels.quantized  # noqa: F401  (importing it defines the operators)

    ops, ends = torch.ops.quantized_decomposed, (-128, 127, torch.int8)
    levels, packed = (
        torch.randint(-128, 128, (6, 8), dtype=torch.int8),
        torch.randint(0, 256, (6, 4), dtype=torch.uint8),
    )
    scales, groups, zeros = torch.rand(6) + 0.5, torch.rand(6, 2) + 0.5, torch.randint(-3, 4, (6,))

    def results(x):
        ids, by_token, whole = (
            x.argmax(1) % 6,
            ops.choose_qparams_per_token_asymmetric(x, torch.int8),
            ops.choose_qparams.tensor(x, -128, 127, 1e-7, torch.int8),
        )
        tokens, channels = (
            ops.quantize_per_token(x, *by_token, *ends),
            ops.quantize_per_channel(x, scales.double() / 50, zeros, 0, *ends),
        )
        rounded = [
            ops.dequantize_per_token(tokens, *by_token, *ends, torch.float32),
            ops.quantize_per_tensor.tensor(x, *whole, *ends),
        ]
        rounded += [ops.dequantize_per_channel(channels, scales.double(), zeros, 0, *ends)]
        a, b = (ops.dequantize_per_tensor(one.byte(), 0.17, 3, *UNSIGNED) for one in (tokens, channels))
        rounded += [ops.quantize_per_tensor(a + b, 0.31, 5, *UNSIGNED)]  # the exporter fuses these into one addition
        tables = [
            ops.embedding_byte(levels, groups, groups * 2, -128, 127, ids),
            ops.embedding_4bit(packed, groups, None, -8, 7, ids),
        ]
        tables += [ops.embedding_2bit(packed, scales, None, -2, 1, ids)]
        weights = [ops.dequantize_per_channel(levels, scales, None, 0, *ends) for _ in range(2)]
        return [*rounded, *tables, F.linear(x, weights[0]), x.T @ weights[1]]

    return Function(results, (6, 8))


def fused():
    """What the Vulkan exporter makes of language models and detectors."""
    import executorch.backends.vulkan.custom_ops_lib  # noqa: F401  (importing it defines the operators)

    ops, gain, turns = torch.ops.et_vk, torch.rand(8), torch.randn(2, 9, 8)
    packed, scales = torch.randint(0, 256, (6, 16), dtype=torch.uint8), torch.rand(6, 2)

    def results(q, k, cos, sin):
        halves = ops.apply_rotary_emb_hf(q, k, turns[0], turns[1], 2)
        rotated = [
            *ops.apply_rotary_emb(q, k, cos, sin),
            ops.apply_rotary_emb_interleaved(q[:, :, 0], torch.stack([cos, sin], -1)),
        ]
        ids = q[0, :, 0].argmax(1) % 6
        tables = [ops.embedding_q4gsw(packed, scales, 16, ids, is_linear) for is_linear in (False, True)]
        return [*halves, *rotated, *tables, ops.rms_norm(q, gain, 1e-3), ops.swiglu(q, k), ops.grid_priors(q, 4, 0.5)]

    return Function(results, (1, 3, 2, 8), (1, 3, 2, 8), (3, 4), (3, 4))


def clamped():
    """ExecuTorch 1.0 fuses these for Vulkan."""
    return Function(
        lambda x, y: [(x - y).clamp(-0.5, 1), x.clamp(0, 0.5) / y, (x * y).relu(), y + x.relu()], (2, 5), (2, 5)
    )


def whole_floats():
    """Before 1.6, the 0.0 of a fused ReLU also serves as the axis and index 0."""

    def results(x, layer):
        y = layer(x.clamp(0.0, 1.0)).relu()
        return [y[:, 0], torch.cat([y, y * 2], 0), y[:, :1]]

    return Function(results, (1, 2, 4, 4), layer=torch.nn.Conv2d(2, 3, 3))


def resized():
    def results(x):
        smoothed = [F.interpolate(x, (3, 5), mode=mode, antialias=True) for mode in ("bilinear", "bicubic")]
        return [*smoothed, F.interpolate(x[:, :1, :2, :1], (82, 3))]

    return Function(results, (1, 2, 7, 12))


def retired_nodes():
    """Later exporters no longer write XNNPACK's attention and argmax pooling."""

    def results(q, k, mask):
        return [F.scaled_dot_product_attention(q, k, k * 2, mask), *q.max(2, keepdim=True), *k.max(3, keepdim=True)]

    return Function(results, (1, 2, 3, 4), (1, 2, 5, 4), (3, 5))
