"""Exports real Whisper weights as react-native-executorch does: `encode`, and `decode` with 128 positions."""

import shutil
from pathlib import Path

import numpy as np
import torch
from lowering import lower, partitioners
from torch import nn
from torch.export import Dim, export
from torch.nn import functional

POSITIONS, SAMPLES = 128, (201, 480_000)


def attend(layer, x, keys, values, mask=None):
    q, k, v = (
        one.reshape(-1, layer.num_heads, layer.head_dim).transpose(0, 1) for one in (layer.q_proj(x), keys, values)
    )
    scores = torch.bmm(q * layer.head_dim**-0.5, k.transpose(1, 2))
    return layer.out_proj(
        torch.bmm((scores if mask is None else scores + mask).softmax(-1), v).transpose(0, 1).flatten(1)
    )


class Encode(nn.Module):
    """Its mel is the bundles' own: magnitudes, the natural logarithm, and zeros after the finished spectrogram."""

    def __init__(self, model, filters, with_keys):
        super().__init__()
        self.encoder, self.cross = (
            model.encoder,
            nn.ModuleList(one.encoder_attn for one in model.decoder.layers if with_keys),
        )
        waves = np.exp(-2j * np.pi * np.outer(range(201), range(400)) / 400) * np.hanning(401)[:-1]
        self.register_buffer(
            "waves", torch.tensor(np.vstack([waves.real, waves.imag]).reshape(-1, 1, 400), dtype=torch.float32)
        )
        for name, size in {"before": 200, "after": SAMPLES[1] + 40, "unheard": SAMPLES[1]}.items():
            self.register_buffer(name, torch.zeros(size))
        self.register_buffer("filters", torch.tensor(filters.T, dtype=torch.float32))

    def encoded(self, mel):
        net = self.encoder
        x = functional.gelu(net.conv2(functional.gelu(net.conv1(mel))))[0].T + net.embed_positions.weight
        for layer in net.layers:
            own, y = layer.self_attn, layer.self_attn_layer_norm(x)
            x = x + attend(own, y, own.k_proj(y), own.v_proj(y))
            x = x + layer.fc2(functional.gelu(layer.fc1(layer.final_layer_norm(x))))
        return net.layer_norm(x)[None]

    def forward(self, samples):
        whole = torch.cat([self.before, samples, self.after])[: SAMPLES[1] + 240]
        parts = functional.conv1d(whole[None, None], self.waves, stride=160)[0]
        mel = (self.filters @ (parts[:201] * parts[:201] + parts[201:] * parts[201:]).sqrt()).clamp(min=1e-10).log()
        is_audio = torch.cat([samples * 0 + 1, self.unheard])[: SAMPLES[1]].view(3000, 160)[:, 0]
        state = self.encoded(((torch.maximum(mel, mel.max() - 8) + 4) / 4 * is_audio)[None])
        return (
            torch.cat([layer(state) for one in self.cross for layer in (one.k_proj, one.v_proj)], 2)
            if self.cross
            else state
        )


class Decode(nn.Module):
    def __init__(self, model, with_keys):
        super().__init__()
        self.decoder, self.with_keys, self.width = model.decoder, with_keys, model.config.d_model
        for number in range(2 * len(self.decoder.layers)):
            self.register_buffer(f"cache{number}", torch.zeros(POSITIONS, self.width))

    def forward(self, token, position, encoding):
        x = self.decoder.embed_tokens(token[0]) + self.decoder.embed_positions.weight[position]
        mask = (torch.arange(POSITIONS) > position).float() * -1e4
        for number, layer in enumerate(self.decoder.layers):
            own, cross, y = layer.self_attn, layer.encoder_attn, layer.self_attn_layer_norm(x)
            caches = [getattr(self, f"cache{2 * number + offset}") for offset in (0, 1)]
            caches[0][position], caches[1][position] = own.k_proj(y), own.v_proj(y)
            x = x + attend(own, y, *caches, mask)
            ready = encoding.split(self.width, 2)[2 * number : 2 * number + 2] if self.with_keys else None
            x = x + attend(
                cross, layer.encoder_attn_layer_norm(x), *(ready or (cross.k_proj(encoding), cross.v_proj(encoding)))
            )
            x = x + layer.fc2(functional.gelu(layer.fc1(layer.final_layer_norm(x))))
        return functional.linear(self.decoder.layer_norm(x), self.decoder.embed_tokens.weight)[None]


def write_whisper(root, backend, model=None):
    """In a Vulkan bundle, `encode` gives the keys and values of cross-attention, and `decode` is for XNNPACK."""
    from huggingface_hub import hf_hub_download
    from models import write_manifest
    from transformers import WhisperFeatureExtractor, WhisperModel

    is_real, is_vulkan = model is None, backend.startswith("vulkan")
    model = (
        (model or WhisperModel.from_pretrained("openai/whisper-tiny", attn_implementation="eager"))
        .eval()
        .requires_grad_(False)
    )
    encode, decode = Encode(model, WhisperFeatureExtractor().mel_filters, is_vulkan), Decode(model, is_vulkan)
    # Vulkan's partitioner would lower the bound to the size of a texture if the example fitted in one.
    samples, short = torch.randn(SAMPLES[1] - 1), backend.removesuffix("_fp16")
    programs = {
        "encode": export(encode, (samples,), dynamic_shapes=({0: Dim("n", min=SAMPLES[0], max=SAMPLES[1])},)),
        "decode": export(decode, (torch.tensor([[1]]), torch.tensor([3]), encode(samples))),
    }
    precision = "fp16" if "fp16" in backend else "fp32"
    path = Path(root, short, f"whisper_tiny_{short}_{precision}.pte")
    lower(path, programs, {"encode": partitioners(backend), "decode": partitioners("xnnpack")})
    write_manifest(
        path.parent,
        "whisper_tiny",
        "whisper",
        ["speech-to-text"],
        "apache-2.0",
        {"file": path.name, "precision": precision},
    )
    if is_real:
        shutil.copyfile(hf_hub_download("openai/whisper-tiny", "tokenizer.json"), root / "tokenizer.json")
