"""From a name or folder to Supertonic's four networks and its side files."""

import os
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from hearsee.errors import ModelError
from hearsee.models.bundle import open_bundle
from hearsee.models.licences import state_licence
from hearsee.models.locate import fetch_files, is_hub_id
from hearsee.models.options import VariantOptions
from hearsee.tts.options import VoiceModelOptions
from hearsee.tts.sources import HUB_IDS

PARTS = ("duration_predictor", "text_encoder", "vector_estimator", "vocoder")

_INDEXER, _SETTINGS, _VOICES = "unicode_indexer.json", "tts.json", "voice_styles"
_REVISIONS = dict(zip(HUB_IDS.values(), ("724fb5abbf5502583fb520898d45929e62f02c0b", "v0.10.0"), strict=True))
_LICENCE, _PIPER_VOICE = "openrail", "en_US-ljspeech-medium"


@dataclass(frozen=True)
class Files:
    name: str  # a hub id or an absolute path
    networks: dict[str, Path]  # by part; all .onnx or all .pte
    indexer: Path
    voices: Path  # a folder
    settings: Path | None  # a bundle has none

    @property
    def sources(self) -> list[Path]:
        """That the compiled model is made from."""
        weights = sorted({one for path in self.networks.values() for one in path.parent.glob("*.ptd")})
        return [*self.networks.values(), *weights, self.indexer, *filter(None, [self.settings])]


def find_files(name: str, options: VoiceModelOptions) -> Files:
    revision, folder = options.revision or _REVISIONS.get(name), Path(name)
    if not os.path.exists(name):  # noqa: PTH110  (Path's raises on a long name)
        if not is_hub_id(name):
            known = ", ".join([*HUB_IDS, f"a Piper voice such as {_PIPER_VOICE}"])
            raise ModelError(f"{name}: no such folder, and not a hub id (owner/name) or one of: {known}")
        try:
            download, is_new = fetch_files(name, revision, _makers_files)
        except ModelError as error:
            advice = f"-m FOLDER with its onnx and {_VOICES} folders, or a Piper voice: -m {_PIPER_VOICE}"
            raise ModelError(f"{error} ({advice})") from error
        folder = Path(download.folder)
        if is_new and download.files:
            state_licence(name, download.license or _LICENCE)
    for networks in (one for one in (folder / "onnx", folder) if (one / f"{PARTS[2]}.onnx").is_file()):
        voices = networks / _VOICES if (networks / _VOICES).is_dir() else networks.parent / _VOICES
        paths = {part: networks / f"{part}.onnx" for part in PARTS}
        return _whole(Files(name, paths, networks / _INDEXER, voices, networks / _SETTINGS))
    bundle = open_bundle(name, VariantOptions(backend=options.backend, revision=revision))
    if bundle.is_new:
        state_licence(name, bundle.license or _LICENCE)
    if missing := [part for part in PARTS if part not in bundle.files]:
        raise ModelError(f"{name}: is not a Supertonic model: it has no {missing[0]}")
    return _whole(
        Files(
            bundle.name,
            {part: bundle.files[part] for part in PARTS},
            bundle.root / _INDEXER,
            bundle.root / _VOICES,
            None,
        )
    )


def _makers_files(names: Collection[str]) -> list[str]:
    """None, if the repository is laid out otherwise."""
    wanted = [f"onnx/{one}" for one in (*(f"{part}.onnx" for part in PARTS), _INDEXER, _SETTINGS)]
    voices = [one for one in names if one.startswith(f"{_VOICES}/") and one.endswith(".json")]
    return [one for one in [*wanted, *voices] if one in names] if wanted[2] in names else []


def _whole(files: Files) -> Files:
    for path in (one for one in files.sources if not one.is_file()):
        raise ModelError(f"{files.name}: lacks {path}")
    return files
