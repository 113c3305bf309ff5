"""Where Whisper checkpoints come from, and which of their files count."""

import os
import re
from collections.abc import Collection
from pathlib import Path

from hearsee.errors import ModelError, cause
from hearsee.models.locate import Download, downloads, full_name, is_hub_id, locate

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
_GGML = b"lmgg"
_OTHER_FILES = {  # by their first bytes
    b"version https://git-lfs": ", but a Git LFS pointer; run `git lfs pull` in its folder",
    b"GGUF": ", but a GGUF file, which whisper.cpp does not use either",
    b"<": ", but a web page; download the file itself",
}


class _BundleError(ModelError):
    """The files are those of an ExecuTorch bundle."""


def find_checkpoint(model: str | os.PathLike[str]) -> tuple[str, Path] | None:
    """Its full name, and its folder or GGML file. None if the model is an ExecuTorch bundle."""
    name = full_name(model, HUB_IDS)
    if os.path.isfile(name) and not name.endswith((".safetensors", ".json")):  # noqa: PTH113
        return None if name.lower().endswith(".pte") else (os.path.abspath(name), _ggml_file(Path(name)))  # noqa: PTH100
    if os.path.lexists(name):
        folder = Path(name) if os.path.isdir(name) else Path(name).parent  # noqa: PTH112
        programs = (one for depth in range(3) for one in folder.glob(f"{'*/' * depth}*.pte"))
        if not any(folder.glob("*.safetensors")) and any(programs):
            return None
    elif name.lower().endswith((".bin", ".pte")):
        raise ModelError(f"{name}: no such file")
    elif is_hub_id(name) and not Download.read(Download.note_path(name)):
        fetched = (file for one in downloads().values() if one.hub_id == name for file in one.files)
        if any(file.endswith(".pte") for file in fetched):
            return None
    try:
        return locate(model, HUB_IDS, choose_files)
    except _BundleError:
        return None


def _ggml_file(path: Path) -> Path:
    try:
        with path.open("rb") as file:
            head = file.read(23)
    except OSError as error:
        raise ModelError(f"{path}: {cause(error)}") from error
    if head.startswith(_GGML):
        return path.absolute()
    hint = next((one for start, one in _OTHER_FILES.items() if head.startswith(start)), "")
    hint = hint or _conversion_hint([path.name]) or "; name a size, a hub id, a checkpoint's folder or a GGML file"
    raise ModelError(f"{path}: is not a safetensors checkpoint or a GGML file{hint}")


def choose_files(names: Collection[str], where: str) -> list[str]:
    """The files that make a checkpoint, among those of a folder or hub repository. Other formats are left out."""
    weights = ["model.safetensors"] if "model.safetensors" in names else sorted(filter(_SHARD.fullmatch, names))
    if not weights:
        kind = _BundleError if any(name.endswith(".pte") for name in names) else ModelError
        raise kind(f"{where}: has no model.safetensors{_conversion_hint(names)}")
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
    if any(re.fullmatch(r"ggml.*\.bin", name) for name in names):
        return "; for a GGML model, name its .bin file on this computer"
    return ""
