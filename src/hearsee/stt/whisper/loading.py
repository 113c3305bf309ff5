"""From a model's name to a loaded model. On a warm start this imports none of the graph-building code."""

import os
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from hearsee.engine.cache import compiled
from hearsee.engine.cores import usable_threads
from hearsee.engine.devices import choose
from hearsee.engine.placement import Build, Place, Placement
from hearsee.engine.runtime import RUNTIME_VERSION
from hearsee.engine.saturation import signed_peak
from hearsee.errors import OptionError
from hearsee.stt.options import WhisperOptions
from hearsee.stt.whisper.cpu.model import CpuWhisper
from hearsee.stt.whisper.model import Whisper
from hearsee.stt.whisper.sources import checkpoint_files, find_checkpoint

if TYPE_CHECKING:
    from hearsee.stt.whisper.bundle import BundleFamily

_PACKAGE = Path(__file__).parents[2]
SAMPLE = _PACKAGE / "data" / "sample.flac"

# What decides the content of a compiled folder. Calibration runs the model, so its front end counts too.
_COMPILER = [
    *sorted(Path(__file__).parent.rglob("*.py")),
    *(_PACKAGE / f"engine/{name}.py" for name in ("graph", "linear", "gpu_layers")),
    *(_PACKAGE / f"stt/{name}.py" for name in ("features", "voice", "alignment")),
    SAMPLE,
]


def find_model(
    model: str | os.PathLike[str], options: WhisperOptions, notify: Callable[[str], None] = lambda stage: None
) -> "WhisperFamily | BundleFamily":
    """It is downloaded, but not yet compiled or loaded."""
    if options.device != "auto":
        choose(options.device)  # a missing GPU should not wait for a download
    if not (found := find_checkpoint(model)):
        from hearsee.stt.whisper.bundle import BundleFamily

        return BundleFamily(model, options, notify)
    if options.backend or options.revision:
        raise OptionError(f"{found[0]}: is no ExecuTorch bundle, so there is no backend or revision to choose")
    return WhisperFamily(*found, options, notify)


class WhisperFamily:
    """One checkpoint, in whichever build the engine asks for."""

    def __init__(self, name: str, source: Path, options: WhisperOptions, notify: Callable[[str], None]) -> None:
        self._name, self._source, self._options, self._notify = name, source, options, notify
        self._threads = usable_threads(options.threads)
        self.paths = checkpoint_files(source) if source.is_dir() else [source]

    def placed(self) -> Placement[Whisper]:
        return Placement(self, self._options)

    def compile(self, build: Build) -> Path:
        def fill(target: Path) -> None:
            self._notify("Compiling the model (once)")
            from hearsee.stt.whisper.compiler import compile_checkpoint

            compile_checkpoint(self._source, target, build, self._threads)

        options = {**asdict(build), "runtime": RUNTIME_VERSION, "signed_peak": signed_peak()}
        return compiled(self._name, self.paths, _COMPILER, {k: str(v) for k, v in options.items()}, fill)

    def load(self, place: Place, *, taps: bool = False) -> Whisper:
        if not place.device.is_gpu:
            return CpuWhisper(place.folder, self._threads, taps=taps)
        from hearsee.stt.whisper.gpu.model import GpuWhisper

        return GpuWhisper(place, taps=taps)

    def probe(self, model: Whisper, place: Place) -> str:
        from hearsee.stt.whisper.gpu.probe import find_fault

        self._notify("Checking the GPU against the CPU (once)")
        return find_fault(model, place.folder, place.build)
