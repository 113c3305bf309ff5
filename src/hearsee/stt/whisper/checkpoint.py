"""A Whisper checkpoint in any format: its sizes, tokens and weights, under the names that Hugging Face gives them."""

from abc import ABC, abstractmethod
from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hearsee.engine.linear import Linear
from hearsee.errors import ModelError
from hearsee.media.arrays import Array, Floats
from hearsee.stt.whisper.spec import ENCODER_POSITIONS, Spec
from hearsee.stt.whisper.tokens import Tokens

_MOST_ALIGNMENT_HEADS = 24  # some models list half of all their heads, for want of a choice


@dataclass(frozen=True)
class Norm:
    gain: Floats  # (width,)
    bias: Floats  # (width,)

    def with_outputs(self, shift: Floats, scale: Floats) -> "Norm":
        """The norm that gives `(y - shift) / scale`."""
        return Norm(self.gain / scale, (self.bias - shift) / scale)


class Checkpoint(ABC):
    def __init__(
        self, path: Path, header: str, config: Mapping[str, Any], tokens: Tokens, names: Container[str]
    ) -> None:
        """`header` says where `config` is from. `names` are those of the tensors."""
        self.path, self._header, self._config, self._names = path, header, config, names
        self.spec, self.vocabulary = self._read_spec(tokens), tokens.vocabulary
        for side in ("encoder", "decoder"):
            layers, heads = self._size(f"{side}_layers"), self._size(f"{side}_attention_heads")
            if f"{side}.layers.{layers}.fc1.weight" in names:
                raise ModelError(f"{path}: the weights have more {side} layers than the {layers} in {header}")
            if self.spec.width % heads:
                raise ModelError(f"{path}: {header}'s {heads} {side} heads do not divide its d_model")

    @abstractmethod
    def _stored(self, name: str) -> Array: ...

    def tensor(self, name: str, *shape: int) -> Floats:
        if name not in self._names:
            raise ModelError(f"{self.path}: the weights lack {name}")
        tensor, path = self._stored(name), self.path
        if tensor.dtype.name not in ("float32", "float16", "bfloat16", "float64"):
            raise ModelError(f"{path}: {name} is {tensor.dtype}; quantised checkpoints are not supported")
        if tensor.shape != shape:
            raise ModelError(f"{path}: {name} has the shape {tensor.shape}, but {self._header} implies {shape}")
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
        return self.tensor(name if name in self._names else twin, self.spec.vocabulary_size, self.spec.width)

    def _linear(self, name: str, outputs: int, inputs: int) -> Linear:
        bias = np.zeros(outputs, np.float32) if name.endswith("k_proj") else self.tensor(f"{name}.bias", outputs)
        return Linear(self.tensor(f"{name}.weight", outputs, inputs), bias)

    def _size(self, key: str) -> int:
        size = self._config.get(key)
        if type(size) is not int or size < 1:
            raise ModelError(f"{self.path}: {key} in {self._header} must be a positive integer, not {size!r}")
        return size

    def _read_spec(self, tokens: Tokens) -> Spec:
        if (activation := self._config.get("activation_function", "gelu")) != "gelu":
            raise ModelError(f"{self.path}: the activation {activation!r} is not supported")
        if self._size("max_source_positions") != ENCODER_POSITIONS:
            raise ModelError(f"{self.path}: only models with Whisper's 30 s window are supported")
        suppressed = self._config.get("suppress_tokens") or []
        if not isinstance(suppressed, list) or any(type(token) is not int for token in suppressed):
            raise ModelError(f"{self.path}: suppress_tokens must be a list of token ids")
        return Spec(
            mel_bins=self._size("num_mel_bins"),
            width=self._size("d_model"),
            encoder_layers=self._size("encoder_layers"),
            encoder_heads=self._size("encoder_attention_heads"),
            decoder_layers=self._size("decoder_layers"),
            decoder_heads=self._size("decoder_attention_heads"),
            max_tokens=self._size("max_target_positions"),
            alignment_heads=self._alignment_heads(),
            **tokens.for_spec(self._size("vocab_size"), suppressed, self._config.get("is_multilingual")),
        )

    def _alignment_heads(self) -> list[list[int]]:
        """None unless all that are listed exist: a distilled model may still list its teacher's."""
        listed = self._config.get("alignment_heads")
        layers, heads = self._size("decoder_layers"), self._size("decoder_attention_heads")
        known = [[layer, head] for layer in range(layers) for head in range(heads)]
        is_usable = (
            isinstance(listed, list) and len(listed) <= _MOST_ALIGNMENT_HEADS and all(one in known for one in listed)
        )
        return [one for one in known if one in listed] if is_usable and listed else []
