"""Reads a Hugging Face Whisper checkpoint: its sizes, tokens and weights."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401  (teaches NumPy bfloat16, which safetensors asks for by name)
import numpy as np
from safetensors import SafetensorError, safe_open

from hearsee.engine.linear import Linear
from hearsee.errors import ModelError, cause
from hearsee.media.arrays import Floats
from hearsee.stt.whisper.sources import checkpoint_files
from hearsee.stt.whisper.spec import ENCODER_POSITIONS, Spec


@dataclass(frozen=True)
class Norm:
    gain: Floats  # (width,)
    bias: Floats  # (width,)

    def with_outputs(self, shift: Floats, scale: Floats) -> "Norm":
        """The norm that gives `(y - shift) / scale`."""
        return Norm(self.gain / scale, (self.bias - shift) / scale)


class Checkpoint:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        files = {path.name: path for path in checkpoint_files(folder)}
        self._config = _read_object(files["config.json"])
        if (kind := self._config.get("model_type")) != "whisper":
            raise ModelError(f"{folder}: not a Whisper model (config.json gives the type {kind!r})")
        self.token_ids = _read_token_ids(files)
        generation = _read_object(files["generation_config.json"]) if "generation_config.json" in files else {}
        self.spec = self._read_spec(self._config | {key: one for key, one in generation.items() if one is not None})

        self._homes: dict[str, tuple[Path, str]] = {}  # tensor name without its "model." prefix: file, stored name
        for path in (path for path in files.values() if path.suffix == ".safetensors"):
            try:
                with safe_open(path, "numpy") as file:
                    self._homes |= {name.removeprefix("model."): (path, name) for name in file.offset_keys()}
            except (SafetensorError, OSError) as error:
                raise ModelError(f"{path}: {_why_unreadable(path, error)}") from error

        for side in ("encoder", "decoder"):
            layers, heads = self._size(f"{side}_layers"), self._size(f"{side}_attention_heads")
            if f"{side}.layers.{layers}.fc1.weight" in self._homes:
                raise ModelError(f"{folder}: the weights have more {side} layers than the {layers} in config.json")
            if self.spec.width % heads:
                raise ModelError(f"{folder}: config.json's {heads} {side} heads do not divide its d_model")

    def tensor(self, name: str, *shape: int) -> Floats:
        if name not in self._homes:
            raise ModelError(f"{self.folder}: the weights lack {name}")
        path, stored_name = self._homes[name]
        with safe_open(path, "numpy") as file:  # opened each time, so that pages already read do not stay resident
            tensor = file.get_tensor(stored_name)
        if tensor.dtype.name not in ("float32", "float16", "bfloat16", "float64"):
            raise ModelError(f"{path}: {name} is {tensor.dtype}; quantised checkpoints are not supported")
        if tensor.shape != shape:
            raise ModelError(f"{path}: {name} has the shape {tensor.shape}, but config.json implies {shape}")
        values: Floats = tensor.astype(np.float32, copy=False)
        if not np.isfinite(values).all():
            raise ModelError(f"{path}: {name} holds NaN or infinite values")
        return values

    def norm(self, name: str) -> Norm:
        return Norm(self.tensor(f"{name}.weight", self.spec.width), self.tensor(f"{name}.bias", self.spec.width))

    def attention(self, part: str, heads: int) -> tuple[Norm, Linear, Linear, Linear, Linear]:
        """The norm, then the query (with 1/sqrt(head_size) folded in), key, value and output layers."""
        width = self.spec.width
        query, key, value, output = (self._linear(f"{part}.{one}_proj", width, width) for one in ("q", "k", "v", "out"))
        factor = np.float32((width / heads) ** -0.5)
        return self.norm(f"{part}_layer_norm"), Linear(query.weight * factor, query.bias * factor), key, value, output

    def cross_projections(self) -> Iterator[Linear]:
        """The key and then the value layer of each of the decoder's cross-attention blocks."""
        for layer in range(self.spec.decoder_layers):
            yield from self.attention(f"decoder.layers.{layer}.encoder_attn", self.spec.decoder_heads)[2:4]

    def feed_forward(self, part: str) -> tuple[Norm, Linear, Linear]:
        layer, side = part.rpartition(".")[0], part.partition(".")[0]
        width, inner = self.spec.width, self._size(f"{side}_ffn_dim")
        widen, narrow = self._linear(f"{layer}.fc1", inner, width), self._linear(f"{layer}.fc2", width, inner)
        return self.norm(f"{layer}.final_layer_norm"), widen, narrow

    def positions(self, side: str) -> Floats:
        count = ENCODER_POSITIONS if side == "encoder" else self.spec.max_tokens
        return self.tensor(f"{side}.embed_positions.weight", count, self.spec.width)

    def embedding(self) -> Floats:
        return self._token_matrix("decoder.embed_tokens.weight", "proj_out.weight")

    def vocabulary_projection(self) -> Linear:
        weight = self._token_matrix("proj_out.weight", "decoder.embed_tokens.weight")
        return Linear(weight, np.zeros(len(weight), np.float32))

    def _token_matrix(self, name: str, twin: str) -> Floats:
        """The two matrices are usually tied, and then only one of them is stored."""
        return self.tensor(name if name in self._homes else twin, self.spec.vocabulary_size, self.spec.width)

    def _linear(self, name: str, outputs: int, inputs: int) -> Linear:
        bias = np.zeros(outputs, np.float32) if name.endswith("k_proj") else self.tensor(f"{name}.bias", outputs)
        return Linear(self.tensor(f"{name}.weight", outputs, inputs), bias)

    def _size(self, key: str) -> int:
        size = self._config.get(key)
        if type(size) is not int or size < 1:
            raise ModelError(f"{self.folder / 'config.json'}: {key} must be a positive integer, not {size!r}")
        return size

    def _token(self, text: str) -> int:
        if text not in self.token_ids:
            raise ModelError(f"{self.folder}: the tokenizer lacks Whisper's {text} token")
        return self.token_ids[text]

    def _read_spec(self, settings: dict[str, Any]) -> Spec:
        if (activation := settings.get("activation_function", "gelu")) != "gelu":
            raise ModelError(f"{self.folder}: the activation {activation!r} is not supported")
        if self._size("max_source_positions") != ENCODER_POSITIONS:
            raise ModelError(f"{self.folder}: only models with Whisper's 30 s window are supported")
        size, no_timestamps = self._size("vocab_size"), self._token("<|notimestamps|>")
        if size <= no_timestamps + 1 + ENCODER_POSITIONS:
            raise ModelError(f"{self.folder}: the tokenizer does not fit a vocabulary of {size} tokens")
        start, translate = self._token("<|startoftranscript|>"), self._token("<|translate|>")
        # English-only tokenizers list the language tokens too, but their models never saw them.
        multilingual = settings.get("is_multilingual", size >= 51865)
        languages = {text.strip("<|>"): token for text, token in self.token_ids.items() if start < token < translate}
        suppressed = settings.get("suppress_tokens") or []
        if not isinstance(suppressed, list) or any(type(token) is not int for token in suppressed):
            raise ModelError(f"{self.folder}: suppress_tokens must be a list of token ids")
        return Spec(
            mel_bins=self._size("num_mel_bins"),
            width=self._size("d_model"),
            encoder_layers=self._size("encoder_layers"),
            encoder_heads=self._size("encoder_attention_heads"),
            decoder_layers=self._size("decoder_layers"),
            decoder_heads=self._size("decoder_attention_heads"),
            max_tokens=self._size("max_target_positions"),
            vocabulary_size=size,
            end=self._token("<|endoftext|>"),
            start=start,
            transcribe=self._token("<|transcribe|>"),
            no_speech=no_timestamps - 1,  # spelled <|nospeech|> or <|nocaptions|>
            no_timestamps=no_timestamps,
            languages=dict(sorted(languages.items())) if multilingual else {},
            suppressed=[token for token in suppressed if 0 <= token < self._token("<|endoftext|>")],
        )


def _read_object(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise ModelError(f"{path}: not valid JSON: {cause(error)}") from error
    if not isinstance(content, dict):
        raise ModelError(f"{path}: not a JSON object")
    return content


def _read_token_ids(files: dict[str, Path]) -> dict[str, int]:
    if "tokenizer.json" not in files:  # older checkpoints
        return _read_object(files["vocab.json"]) | _read_object(files["added_tokens.json"])
    tokenizer = _read_object(files["tokenizer.json"])
    try:
        return {**tokenizer["model"]["vocab"], **{one["content"]: one["id"] for one in tokenizer["added_tokens"]}}
    except (KeyError, TypeError) as error:
        raise ModelError(f"{files['tokenizer.json']}: not a tokenizer with a vocabulary and added tokens") from error


def _why_unreadable(path: Path, error: Exception) -> str:
    if isinstance(error, SafetensorError):
        with path.open("rb") as file:
            if file.read(23) == b"version https://git-lfs":
                return "a Git LFS pointer, not the weights; run `git lfs pull` in its folder"
    return f"damaged, cut short or not a safetensors file ({cause(error)})"
