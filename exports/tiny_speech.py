"""Writes `tests/data/supertonic`: tiny networks with Supertonic's signatures, as ONNX files and as a bundle."""

import logging
import warnings
from pathlib import Path

import torch
from models import Estimator, supertonic
from supertonic_twin import Paced, write_makers_files
from torch import nn
from torch.nn import functional

ROOT, ROWS, WIDTH = Path(__file__).parents[1] / "tests/data/supertonic", 251, 8


class Block(nn.Module):
    """ConvNeXt's, padded on both sides or only before."""

    def __init__(self, before):
        super().__init__()
        self.before, self.taps, self.norm = before, nn.Conv1d(WIDTH, WIDTH, 5, groups=WIDTH), nn.LayerNorm(WIDTH)
        self.mixer = nn.Sequential(nn.Conv1d(WIDTH, 16, 1), nn.GELU(), nn.Conv1d(16, WIDTH, 1))
        self.scale = nn.Parameter(torch.rand(1, WIDTH, 1))

    def forward(self, x, mask=1):
        ends = x[..., :1].expand(-1, -1, self.before), x[..., -1:].expand(-1, -1, 4 - self.before)
        near = self.taps(torch.cat([ends[0], x * mask, ends[1]][: 2 + (self.before < 4)], 2))
        return (x + self.scale * self.mixer(self.norm(near.transpose(1, 2)).transpose(1, 2))) * mask


class Text(nn.Module):
    def __init__(self, style_width):
        super().__init__()
        self.table, self.block, self.style = nn.Embedding(ROWS, WIDTH), Block(2), nn.Linear(style_width, WIDTH)
        self.out = nn.Conv1d(WIDTH, 256, 1) if style_width == 256 else None

    def forward(self, ids, style, mask):
        x = self.block(self.table(ids).transpose(1, 2), mask) + self.style(style[:, 0])[..., None]
        return self.out(x) if self.out else x.mean((1, 2)).exp()


class Field(nn.Module):
    def __init__(self):
        super().__init__()
        self.into, self.out, self.blocks = (
            nn.Conv1d(144, WIDTH, 1),
            nn.Conv1d(WIDTH, 144, 1),
            nn.ModuleList([Block(2), Block(2)]),
        )
        self.keys, self.style = nn.Conv1d(256, WIDTH, 1), nn.Linear(256, WIDTH)

    def forward(self, latent, text, style, latent_mask, text_mask, step, steps):
        mask = latent_mask.repeat(2, 1, 1)
        x = self.blocks[0](self.into(latent.repeat(2, 1, 1)), mask) + (step / steps).sin().view(1, 1, 1)
        keys = self.keys(torch.cat([text, text * 0])) * text_mask + self.style(style[:, 0])[..., None]
        x = x + keys @ functional.softmax(keys.transpose(1, 2) @ x, 1)
        guided = self.out(self.blocks[1](x, mask))
        return (latent + (4 * guided[:1] - 3 * guided[1:]) / steps.view(1, 1, 1)) * latent_mask


class Vocoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.into, self.block, self.out = nn.Conv1d(144, WIDTH, 1), Block(4), nn.Conv1d(WIDTH, 48, 1)
        self.wave = nn.Linear(1, 64)

    def forward(self, latent):
        values = self.out(self.block(self.into(latent))).transpose(1, 2)
        return self.wave(values.reshape(1, -1, 1)).reshape(1, -1) * 0.05


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    torch.manual_seed(0)
    made = {
        "duration_predictor": Text(16),
        "text_encoder": Text(256),
        "vector_estimator": Field(),
        "vocoder": Vocoder(),
    }
    made = {name: one.eval().requires_grad_(False) for name, one in made.items()}
    write_makers_files(ROOT / "makers", made, ROWS)
    made |= {
        "duration_predictor": Paced(made["duration_predictor"]),
        "vector_estimator": Estimator(made["vector_estimator"]),
    }
    for backend in ("vulkan_fp16", "xnnpack"):
        supertonic(ROOT / "bundle", backend, made, ROWS)
    for path in ROOT.rglob("*.npz"):  # the SDK is the reference
        path.unlink()
