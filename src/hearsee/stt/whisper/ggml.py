"""Reads the GGML `.bin` files of whisper.cpp and Const-me/Whisper."""

import math
import os
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np
from gguf import GGML_QUANT_SIZES, GGMLQuantizationType, dequantize

from hearsee.errors import ModelError, cause
from hearsee.media.arrays import Array
from hearsee.stt.whisper.checkpoint import Checkpoint
from hearsee.stt.whisper.tokens import Tokens

_SIZES = [
    *("vocab_size", "max_source_positions", "d_model", "encoder_attention_heads", "encoder_layers"),
    *("max_target_positions", "decoder_width", "decoder_attention_heads", "decoder_layers", "num_mel_bins"),
]
_LAYOUT_VERSION = 2  # of quantised blocks; the file's type has it in its thousands
_MOST_TENSORS, _MOST_TOKENS, _LONGEST_NAME = 10_000, 60_000, 1000
_WORDS = {  # OpenAI's in a tensor's name, and Hugging Face's
    **{"blocks": "layers", "attn": "self_attn", "cross_attn": "encoder_attn", "mlp_ln": "final_layer_norm"},
    **{"attn_ln": "self_attn_layer_norm", "cross_attn_ln": "encoder_attn_layer_norm", "ln": "layer_norm"},
    **{"query": "q_proj", "key": "k_proj", "value": "v_proj", "out": "out_proj", "ln_post": "layer_norm"},
    **{"token_embedding": "embed_tokens", "positional_embedding": "embed_positions.weight"},
}


@dataclass(frozen=True)
class _Place:
    start: int
    size: int
    kind: GGMLQuantizationType
    shape: tuple[int, ...]


class GgmlCheckpoint(Checkpoint):
    """Quantised weights become floats again, and are then compiled as any others are."""

    def __init__(self, path: Path) -> None:
        try:
            with path.open("rb") as file:
                _magic, *sizes, file_type = _numbers(file, 12)
                file.seek(4 * math.prod(_numbers(file, 2)), os.SEEK_CUR)  # the mel filters, which are Whisper's own
                pieces = [_text(file) for _ in range(_count(file, _MOST_TOKENS))]
                self._places = _places(file, path.stat().st_size)
        except OSError as error:
            raise ModelError(f"{path}: {cause(error)}") from error
        except (ValueError, struct.error) as error:
            reason = "it ends too soon" if isinstance(error, struct.error) else error
            raise ModelError(f"{path}: is a damaged or incomplete GGML file: {reason}") from error
        is_quantised = any(GGML_QUANT_SIZES[one.kind][0] > 1 for one in self._places.values())
        if is_quantised and file_type // 1000 != _LAYOUT_VERSION:
            raise ModelError(f"{path}: was quantised in a layout from before May 2023; quantise the model again")
        config = dict(zip(_SIZES, sizes, strict=True))
        tokens = Tokens.in_order(pieces, config["vocab_size"], path)
        inner = dict.fromkeys(("encoder_ffn_dim", "decoder_ffn_dim"), 4 * config["d_model"])
        super().__init__(
            path, "its header", config | inner | {"suppress_tokens": tokens.usually_suppressed()}, tokens, self._places
        )

    def _stored(self, name: str) -> Array:
        place = self._places[name]
        content = np.fromfile(self.path, np.uint8, place.size, offset=place.start).reshape(*place.shape[:-1], -1)
        try:
            with np.errstate(all="ignore"):  # damage shows as values that are not finite
                values = dequantize(content, place.kind).reshape(place.shape)
        except NotImplementedError as error:
            raise ModelError(f"{self.path}: its {place.kind.name} weights cannot be read") from error
        return values.ravel() if name.endswith("bias") else values  # a convolution's is stored as a column


def _numbers(file: BinaryIO, count: int) -> tuple[int, ...]:
    return struct.unpack(f"<{count}I", file.read(4 * count))


def _count(file: BinaryIO, most: int) -> int:
    if (count := _numbers(file, 1)[0]) > most:
        raise ValueError(f"it states a length of {count:,}")
    return count


def _text(file: BinaryIO) -> bytes:
    return file.read(_count(file, _LONGEST_NAME))


def _places(file: BinaryIO, end: int) -> dict[str, _Place]:
    places: dict[str, _Place] = {}
    for _ in range(_MOST_TENSORS):
        if file.tell() == end:
            return places
        rank, length, kind = _count(file, 4), _count(file, _LONGEST_NAME), GGMLQuantizationType(_numbers(file, 1)[0])
        shape = _numbers(file, rank)[::-1]
        name = file.read(length).decode().replace("mlp.0", "fc1").replace("mlp.2", "fc2")
        values, size = GGML_QUANT_SIZES[kind]
        place = _Place(file.tell(), math.prod(shape) // values * size, kind, shape)
        if not (shape and place.size) or shape[-1] % values or file.seek(place.size, os.SEEK_CUR) > end:
            raise ValueError(f"{name!r} does not fit in it")
        places[".".join(_WORDS.get(word, word) for word in name.split("."))] = place
    raise ValueError("it has too many tensors")
