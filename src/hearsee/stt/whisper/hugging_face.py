"""Reads a Hugging Face Whisper checkpoint."""

import json
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401  (teaches NumPy bfloat16, which safetensors asks for by name)
from safetensors import SafetensorError, safe_open

from hearsee.errors import ModelError, cause
from hearsee.media.arrays import Array
from hearsee.stt.whisper.checkpoint import Checkpoint
from hearsee.stt.whisper.sources import checkpoint_files
from hearsee.stt.whisper.tokens import Tokens


class HuggingFaceCheckpoint(Checkpoint):
    def __init__(self, folder: Path) -> None:
        files = {path.name: path for path in checkpoint_files(folder)}
        config = read_object(files["config.json"])
        if (kind := config.get("model_type")) != "whisper":
            raise ModelError(f"{folder}: not a Whisper model (config.json gives the type {kind!r})")
        tokens = Tokens.of_tokenizer(read_token_ids(files), folder)
        generation = read_object(files["generation_config.json"]) if "generation_config.json" in files else {}

        self._homes: dict[str, tuple[Path, str]] = {}  # tensor name without its "model." prefix: file, stored name
        for path in (path for path in files.values() if path.suffix == ".safetensors"):
            try:
                with safe_open(path, "numpy") as file:
                    self._homes |= {name.removeprefix("model."): (path, name) for name in file.offset_keys()}
            except (SafetensorError, OSError) as error:
                raise ModelError(f"{path}: {_why_unreadable(path, error)}") from error
        settings = config | {key: one for key, one in generation.items() if one is not None}
        super().__init__(folder, "config.json", settings, tokens, self._homes)

    def _stored(self, name: str) -> Array:
        path, stored_name = self._homes[name]
        with safe_open(path, "numpy") as file:  # opened each time, so that pages already read do not stay resident
            tensor: Array = file.get_tensor(stored_name)
        return tensor


def read_object(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise ModelError(f"{path}: not valid JSON: {cause(error)}") from error
    if not isinstance(content, dict):
        raise ModelError(f"{path}: not a JSON object")
    return content


def read_token_ids(files: dict[str, Path]) -> dict[str, int]:
    if "tokenizer.json" not in files:  # older checkpoints
        return read_object(files["vocab.json"]) | read_object(files["added_tokens.json"])
    tokenizer = read_object(files["tokenizer.json"])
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
