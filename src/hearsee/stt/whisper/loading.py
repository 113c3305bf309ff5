"""From a model's name to a loaded model. On a warm start this imports none of the graph-building code."""

import os
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

from hearsee.engine.cache import compiled
from hearsee.engine.placement import Build, Place
from hearsee.engine.runtime import RUNTIME_VERSION
from hearsee.engine.saturation import signed_peak
from hearsee.models.locate import locate
from hearsee.stt.whisper.cpu.model import CpuWhisper
from hearsee.stt.whisper.model import Whisper
from hearsee.stt.whisper.sources import HUB_IDS, checkpoint_files, choose_files

_PACKAGE = Path(__file__).parents[2]
SAMPLE = _PACKAGE / "data" / "sample.flac"

# What decides the content of a compiled folder. Calibration runs the model, so its front end counts too.
_COMPILER = [
    *sorted(Path(__file__).parent.rglob("*.py")),
    *(_PACKAGE / f"engine/{name}.py" for name in ("graph", "linear", "gpu_layers")),
    *(_PACKAGE / f"stt/{name}.py" for name in ("features", "voice")),
    SAMPLE,
]


class WhisperFamily:
    """One checkpoint, in whichever build the engine asks for."""

    def __init__(self, model: str | os.PathLike[str], threads: int, notify: Callable[[str], None]) -> None:
        self._model, self._threads, self._notify = model, threads, notify

    def compile(self, build: Build) -> Path:
        name, source = locate(self._model, HUB_IDS, choose_files)

        def fill(target: Path) -> None:
            self._notify("Compiling the model (once)")
            from hearsee.stt.whisper.compiler import compile_checkpoint

            compile_checkpoint(source, target, build, self._threads)

        options = {**asdict(build), "runtime": RUNTIME_VERSION, "signed_peak": signed_peak()}
        return compiled(name, checkpoint_files(source), _COMPILER, {k: str(v) for k, v in options.items()}, fill)

    def load(self, place: Place, *, taps: bool = False) -> Whisper:
        if not place.device.is_gpu:
            return CpuWhisper(place.folder, self._threads, taps=taps)
        from hearsee.stt.whisper.gpu.model import GpuWhisper

        return GpuWhisper(place, taps=taps)

    def probe(self, model: Whisper, place: Place) -> str:
        from hearsee.stt.whisper.gpu.probe import find_fault

        self._notify("Checking the GPU against the CPU (once)")
        return find_fault(model, place.folder, place.build)
