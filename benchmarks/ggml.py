"""Writes a checkpoint as a whisper.cpp q8_0 file, so that it runs on the same weights as the other engines."""

import json
import struct

import numpy as np
from safetensors.numpy import load_file

_RENAMES = [
    ("model.", ""),
    ("encoder.layer_norm", "encoder.ln_post"),
    ("decoder.layer_norm", "decoder.ln"),
    ("embed_positions.weight", "positional_embedding"),
    ("embed_tokens", "token_embedding"),
    ("layers", "blocks"),
    ("final_layer_norm", "mlp_ln"),
    ("_layer_norm", "_ln"),
    ("self_attn", "attn"),
    ("encoder_attn", "cross_attn"),
    *(("q_proj", "query"), ("k_proj", "key"), ("v_proj", "value"), ("out_proj", "out")),
    *(("fc1", "mlp.0"), ("fc2", "mlp.2")),
]
_F32, _F16, _Q8_0 = 0, 1, 8  # tensor types
_MOSTLY_Q8_0 = 2007  # the file's type: version 2 of the quantised layouts, type 7


def write_q8_0(checkpoint, target):
    from transformers import WhisperFeatureExtractor
    from transformers.convert_slow_tokenizer import bytes_to_unicode

    config = json.loads((checkpoint / "config.json").read_bytes())
    sizes = ["vocab_size", "max_source_positions", "d_model", "encoder_attention_heads", "encoder_layers"]
    sizes += ["max_target_positions", "d_model", "decoder_attention_heads", "decoder_layers", "num_mel_bins"]
    filters = WhisperFeatureExtractor(feature_size=config["num_mel_bins"]).mel_filters.T.astype("<f4")
    vocabulary = json.loads((checkpoint / "vocab.json").read_bytes())
    byte_of = {character: byte for byte, character in bytes_to_unicode().items()}
    with target.open("wb") as file:
        file.write(struct.pack("<12i", 0x67676D6C, *(config[key] for key in sizes), _MOSTLY_Q8_0))
        file.write(struct.pack("<2i", *filters.shape) + filters.tobytes() + struct.pack("<i", len(vocabulary)))
        for token in sorted(vocabulary, key=vocabulary.get):
            file.write(struct.pack("<i", len(token)) + bytes(byte_of[character] for character in token))
        for name, tensor in load_file(checkpoint / "model.safetensors").items():
            for old, new in _RENAMES:
                name = name.replace(old, new)
            if "conv" in name and tensor.ndim == 1:
                tensor = tensor[:, None]
            kind, data = _encoded(name, tensor.astype("<f4"))
            file.write(struct.pack(f"<{3 + tensor.ndim}i", tensor.ndim, len(name), kind, *reversed(tensor.shape)))
            file.write(name.encode() + data.tobytes())


def _encoded(name, tensor):
    if tensor.ndim == 3:
        return _F16, tensor.astype("<f2")
    if tensor.ndim == 1 or not name.endswith("weight"):
        return _F32, tensor
    rows = tensor.reshape(-1, 32)
    scale = np.maximum(np.abs(rows).max(axis=1, keepdims=True) / 127, 1e-12)
    return _Q8_0, np.hstack([scale.astype("<f2").view(np.int8), np.rint(rows / scale).astype(np.int8)])
