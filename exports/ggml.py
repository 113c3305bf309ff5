"""Writes a Hugging Face checkpoint as a GGML file of whisper.cpp's."""

import json
import struct

from gguf import GGMLQuantizationType, quantize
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
FILE_TYPES = {"f16": 1, "q4_0": 2002, "q8_0": 2007, "q5_0": 2008, "q5_1": 2009}  # 2000 is the layouts' version


def write_ggml(checkpoint, target, kind):
    from transformers import WhisperFeatureExtractor
    from transformers.convert_slow_tokenizer import bytes_to_unicode

    config = json.loads((checkpoint / "config.json").read_bytes())
    sizes = ["vocab_size", "max_source_positions", "d_model", "encoder_attention_heads", "encoder_layers"]
    sizes += ["max_target_positions", "d_model", "decoder_attention_heads", "decoder_layers", "num_mel_bins"]
    filters = WhisperFeatureExtractor(feature_size=config["num_mel_bins"]).mel_filters.T.astype("<f4")
    vocabulary = json.loads((checkpoint / "vocab.json").read_bytes())
    byte_of = {character: byte for byte, character in bytes_to_unicode().items()}
    with target.open("wb") as file:
        file.write(struct.pack("<12i", 0x67676D6C, *(config[key] for key in sizes), FILE_TYPES[kind]))
        file.write(struct.pack("<2i", *filters.shape) + filters.tobytes() + struct.pack("<i", len(vocabulary)))
        for token in sorted(vocabulary, key=vocabulary.get):
            file.write(struct.pack("<i", len(token)) + bytes(byte_of[character] for character in token))
        for name, tensor in load_file(checkpoint / "model.safetensors").items():
            for old, new in _RENAMES:
                name = name.replace(old, new)
            if "conv" in name and tensor.ndim == 1:
                tensor = tensor[:, None]
            is_matrix = tensor.ndim == 2 and name.endswith("weight")
            stored = GGMLQuantizationType["F16" if tensor.ndim == 3 else kind.upper() if is_matrix else "F32"]
            file.write(struct.pack(f"<{3 + tensor.ndim}i", tensor.ndim, len(name), stored, *reversed(tensor.shape)))
            file.write(name.encode() + quantize(tensor.astype("<f4"), stored).tobytes())
    return target
