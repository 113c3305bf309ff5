"""Whisper checkpoints of the real shapes with random weights, which need no download."""

import json

import torch
from transformers import WhisperConfig, WhisperForConditionalGeneration
from transformers.models.whisper.tokenization_whisper import LANGUAGES

# Width, encoder layers, decoder layers and mel bins.
SHAPES = {
    "tiny": (384, 4, 4, 80),
    "base": (512, 6, 6, 80),
    "small": (768, 12, 12, 80),
    "medium": (1024, 24, 24, 80),
    "turbo": (1280, 32, 4, 128),
    "large": (1280, 32, 32, 128),
}
END = 50257


def write_twin(size, folder, device):
    """Save a twin where hearsee can read it, and give it as a float16 model of transformers."""
    width, encoder_layers, decoder_layers, bins = SHAPES[size]
    names = ["endoftext", "startoftranscript", *list(LANGUAGES)[:99], "translate", "transcribe", "startoflm"]
    names += ["startofprev", "nospeech", "notimestamps"]
    sizes = {f"{side}_attention_heads": width // 64 for side in ("encoder", "decoder")}
    sizes |= {f"{side}_ffn_dim": 4 * width for side in ("encoder", "decoder")}
    sizes |= {"encoder_layers": encoder_layers, "decoder_layers": decoder_layers, "num_mel_bins": bins}
    torch.manual_seed(0)
    with torch.device(device):
        model = WhisperForConditionalGeneration(WhisperConfig(d_model=width, decoder_start_token_id=END + 1, **sizes))
    model.half().eval().save_pretrained(folder)
    (folder / "vocab.json").write_text(json.dumps({f"w{token}": token for token in range(END)}))
    (folder / "added_tokens.json").write_text(json.dumps({f"<|{name}|>": END + i for i, name in enumerate(names)}))
    return model
