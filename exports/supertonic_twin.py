"""Supertonic 3's layers with random weights, and a folder of them that is laid out as the makers' is."""

import json
from unittest.mock import patch

import torch
from side_files import ROWS

TAG_LENGTH, SECONDS_A_CHARACTER = 9, 0.07
INPUTS = {  # in the bundle's order, with the dynamic axis of each
    "duration_predictor": {"text_ids": {1: "text"}, "style_dp": {}, "text_mask": {2: "text"}},
    "text_encoder": {"text_ids": {1: "text"}, "style_ttl": {}, "text_mask": {2: "text"}},
    "vector_estimator": {
        **{"noisy_latent": {2: "latent"}, "text_emb": {2: "text"}, "style_ttl": {}, "text_mask": {2: "text"}},
        **{"latent_mask": {2: "latent"}, "current_step": {}, "total_step": {}},
    },
    "vocoder": {"latent": {2: "latent"}},
}
OUTPUTS = dict(zip(INPUTS, ("duration", "text_emb", "denoised_latent", "wav_tts"), strict=True))


def supertonic_modules(narrow):
    from executorch.examples.models.supertonic.model import (
        config,
        duration_predictor,
        text_encoder,
        vector_estimator,
        vocoder,
    )

    torch.manual_seed(
        0
    )  # after the imports, which draw numbers too: the bundle and the ONNX files get the same weights
    latent = config.LatentConfig(24, 6)
    sizes = config.TTSConfig("v1.7.3", "twin", latent, config.AutoencoderConfig(44100, 512, 1, 24), latent)
    shallow = {"convnext_dilations": (2,), "attention_layers": 1} if narrow else {}
    blocks = {"hidden_channels": 64, "num_main_blocks": 1, "main_convnext_dilations": (2,), "final_dilations": (1,)}
    decoder = {"decoder_channels": 32, "decoder_dilations": (1, 2), "head_hidden_channels": 64}
    made = {
        "duration_predictor": duration_predictor.DurationPredictor(sizes, **shallow),
        "text_encoder": text_encoder.TextEncoder(sizes, **shallow),
        "vector_estimator": vector_estimator.VectorEstimator(sizes, **(blocks if narrow else {})),
        "vocoder": vocoder.Vocoder(sizes, **(decoder if narrow else {})),
    }
    for module in made.values():
        for name, parameter in module.eval().requires_grad_(False).named_parameters():
            if name.endswith("gamma"):  # they start at 1e-6, which would hide every ConvNeXt block
                parameter.uniform_(0.2, 0.6)
    return made


def supertonic_inputs(text, latent, rows=ROWS):
    ids, text_mask = torch.randint(0, rows, (1, text)), torch.ones(1, 1, text)
    style, frames, latent_mask = torch.randn(1, 50, 256), torch.randn(1, 144, latent), torch.ones(1, 1, latent)
    steps = torch.tensor([2.0]), torch.tensor([8.0])
    return {
        "duration_predictor": (ids, torch.randn(1, 8, 16), text_mask),
        "text_encoder": (ids, style, text_mask),
        "vector_estimator": (frames, torch.randn(1, 256, text), style, text_mask, latent_mask, *steps),
        "vocoder": (frames,),
    }


class Paced(torch.nn.Module):
    """Random weights predict a second for any text. This makes a text about as long as speech is."""

    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, ids, style, mask):
        return (mask.sum((1, 2)) - TAG_LENGTH) * SECONDS_A_CHARACTER * self.model(ids, style, mask) ** 0.02


def write_makers_files(root, modules, rows=ROWS):
    """The published files' operators are those of PyTorch's older exporter."""
    (folder := root / "onnx").mkdir(parents=True, exist_ok=True)
    examples = supertonic_inputs(37, 53, rows)
    for name, module in modules.items():
        arguments = dict(zip(INPUTS[name], examples[name], strict=True))
        names = [*arguments]
        if name == "vector_estimator":  # the modules take the two masks the other way round
            names[3:5] = names[4], names[3]
        checks = [one for one in dir(module) if one.startswith("_validate")]
        with patch.multiple(module, forward=module.forward, **{one: lambda *_: None for one in checks}):
            torch.onnx.export(
                Paced(module) if name == "duration_predictor" else module,
                tuple(arguments[one] for one in names),
                folder / f"{name}.onnx",
                input_names=names,
                output_names=[OUTPUTS[name]],
                dynamic_axes={one: {0: "batch"} | axes for one, axes in INPUTS[name].items()},
                opset_version=19,
                dynamo=False,
            )
    latent = {"latent_dim": 24, "chunk_compress_factor": 6}
    (folder / "tts.json").write_text(json.dumps({"ae": {"sample_rate": 44100, "base_chunk_size": 512}, "ttl": latent}))
