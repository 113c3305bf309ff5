"""From a name, folder or file to the one file that holds a pose network."""

import os
import re
import shlex
from dataclasses import dataclass
from pathlib import Path

from hearsee.errors import ModelError
from hearsee.models.bundle import open_bundle
from hearsee.models.licences import state_licence
from hearsee.models.locate import full_name, is_hub_id
from hearsee.models.options import VariantOptions
from hearsee.pose.options import DEFAULT_MODEL, USUAL_SIZE, ModelOptions

HUB_IDS = {DEFAULT_MODEL: "software-mansion/YOLO26-pose-ExecuTorch"}

_TAGS = {HUB_IDS[DEFAULT_MODEL]: "v0.9.0"}  # the release with all three sizes in one file
_PUBLISHED_SIZES = (384, 512, USUAL_SIZE)
_OTHER_EXPORTS = (".engine", ".torchscript", ".tflite", ".mlpackage", ".xml", "_openvino_model", "_ncnn_model")


@dataclass(frozen=True)
class NetworkFile:
    name: str  # a hub id or an absolute path
    path: Path  # .onnx or .pte

    @property
    def is_onnx(self) -> bool:
        return self.path.suffix.lower() == ".onnx"

    @property
    def metadata(self) -> Path | None:
        """Where Ultralytics describes an ExecuTorch export."""
        path = self.path.with_name("metadata.yaml")
        return path if not self.is_onnx and path.is_file() else None

    @property
    def paths(self) -> list[Path]:
        """It, and whatever beside it may hold its weights or describe it."""
        beside = [".data", "_data"] if self.is_onnx else []
        others = [self.metadata, *(Path(f"{self.path}{end}") for end in beside), *self.path.parent.glob("*.ptd")]
        return [self.path, *sorted(one for one in others if one and one.is_file())]


def find_network(model: str | os.PathLike[str], options: ModelOptions) -> NetworkFile:
    name = full_name(model, HUB_IDS)
    _refuse_other_formats(name)
    path, is_here = Path(name), os.path.exists(name)  # noqa: PTH110  (Path's raises on a long name)
    if is_here and (onnx := _onnx_file(path)):
        return NetworkFile(os.path.abspath(name), onnx.absolute())  # noqa: PTH100  (as bundles are named)
    if not is_here and (not is_hub_id(name) or name.lower().endswith(".onnx")):
        raise ModelError(f"{name}: no such file or folder, and not a hub id (owner/name) or {DEFAULT_MODEL}")
    size = options.size if options.size in _PUBLISHED_SIZES else USUAL_SIZE
    source = model if is_here and not isinstance(model, str) else name
    try:
        bundle = open_bundle(source, VariantOptions(revision=options.revision or _TAGS.get(name)), str(size))
    except ModelError as error:
        if name not in _TAGS:
            raise
        advice = "-m FOLDER with the bundle's config.json and .pte file, or -m FILE.onnx from `yolo export format=onnx`"
        raise ModelError(f"{error} ({advice})") from error
    if bundle.is_new:
        state_licence(bundle.name, bundle.license or "agpl-3.0")
    if len(bundle.files) != 1:
        raise ModelError(f"{bundle.name}: is not a pose model: it has the parts {', '.join(bundle.files)}")
    return NetworkFile(bundle.name, next(iter(bundle.files.values())))


def _refuse_other_formats(name: str) -> None:
    is_stock = re.fullmatch(r"yolo(v8|11|26)[nsmlx]-pose", name) and not Path(name).exists()
    if is_stock or name.lower().endswith((".pt", ".pth")):
        weights = Path(f"{name}.pt" if is_stock else name)
        command = f"pip install ultralytics && yolo export {shlex.quote(f'model={weights}')} format=onnx"
        problem = "is not on the hub as a bundle" if is_stock else "is a PyTorch file, which can hold code"
        raise ModelError(f"{name}: {problem}; export it with `{command}`, and pass {weights.with_suffix('.onnx')}")
    if name.lower().endswith(_OTHER_EXPORTS):
        raise ModelError(f"{name}: of Ultralytics' exports, hearsee reads format=onnx and format=executorch")


def _onnx_file(path: Path) -> Path | None:
    if not path.is_dir():
        return path if path.suffix.lower() == ".onnx" else None
    found = [] if any(path.glob("*.pte")) or any(path.glob("*/*.pte")) else sorted(path.glob("*.onnx"))
    if found[1:]:
        raise ModelError(f"{path}: has several .onnx files ({', '.join(one.name for one in found[:8])}); name one")
    return found[0] if found else None
