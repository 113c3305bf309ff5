"""Where Whisper checkpoints come from, and which of their files count."""

import re
from collections.abc import Collection
from pathlib import Path

from hearsee.errors import ModelError, cause

_SIZES = ["tiny", "base", "small", "medium"]
_SIZES += [f"{size}.en" for size in _SIZES] + ["large-v1", "large-v2", "large-v3", "large-v3-turbo"]
_DISTILLED = ["distil-small.en", "distil-medium.en", "distil-large-v2", "distil-large-v3", "distil-large-v3.5"]

HUB_IDS = {
    **{size: f"openai/whisper-{size}" for size in _SIZES},
    **{size: f"distil-whisper/{size}" for size in _DISTILLED},
    "large-v1": "openai/whisper-large",
    "large": "openai/whisper-large-v3",
    "turbo": "openai/whisper-large-v3-turbo",
}

_SHARD = re.compile(r"model-(\d+)-of-(\d+)\.safetensors")


def choose_files(names: Collection[str], where: str) -> list[str]:
    """The files that make a checkpoint, among those of a folder or hub repository. Other formats are left out."""
    weights = ["model.safetensors"] if "model.safetensors" in names else sorted(filter(_SHARD.fullmatch, names))
    if not weights:
        raise ModelError(f"{where}: has no model.safetensors{_conversion_hint(names)}")
    if (shard := _SHARD.fullmatch(weights[0])) and len(weights) != int(shard[2]):
        raise ModelError(f"{where}: has {len(weights)} shards of weights, but their names promise {int(shard[2])}")
    if "config.json" not in names:
        raise ModelError(f"{where}: has no config.json")
    tokenizer = ["tokenizer.json"] if "tokenizer.json" in names else ["vocab.json", "added_tokens.json"]
    if not all(name in names for name in tokenizer):
        raise ModelError(f"{where}: has no tokenizer.json; copy it from the model that this one was tuned from")
    return ["config.json", *tokenizer, *(name for name in ["generation_config.json"] if name in names), *weights]


def checkpoint_files(folder: Path) -> list[Path]:
    try:
        names = [path.name for path in folder.iterdir()]
    except OSError as error:
        raise ModelError(f"{folder}: {cause(error)}") from error
    return [folder / name for name in choose_files(names, str(folder))]


def _conversion_hint(names: Collection[str]) -> str:
    if any(name.startswith("pytorch_model") for name in names):
        return "; its PyTorch pickle could run code, so save the model again with `save_pretrained` of transformers"
    if "model.bin" in names:
        return "; this looks like a CTranslate2 conversion, so name the model that it was made from"
    return ""
