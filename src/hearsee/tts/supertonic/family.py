"""Gives the engine Supertonic to place on a device. On a warm start this imports no graph builder."""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from hearsee.engine.builds import compiled_for
from hearsee.engine.placement import Build, Place
from hearsee.engine.session import Session
from hearsee.errors import HearseeWarning
from hearsee.tts.model import Synthesiser
from hearsee.tts.options import VoiceModelOptions
from hearsee.tts.probing import difference
from hearsee.tts.supertonic.about import QUANTISED, About
from hearsee.tts.supertonic.model import Supertonic
from hearsee.tts.supertonic.script import SupertonicScript
from hearsee.tts.supertonic.sources import find_files

if TYPE_CHECKING:
    from hearsee.engine.gpu_session import GpuSession


class SupertonicFamily:
    def __init__(self, name: str, options: VoiceModelOptions, threads: int, notify: Callable[[str], None]) -> None:
        self._files, self._threads, self._notify = find_files(name, options), threads, notify
        self._wants_int8 = options.precision == "int8"
        self.paths = [*self._files.sources, *self._files.voices.glob("*.json")]

    def script(self, folder: Path) -> SupertonicScript:
        if self._wants_int8 and (in_float := [one for one in QUANTISED if one not in About.read(folder).int8]):
            warnings.warn(
                f"int8 was asked for, but float32 is used for {' and '.join(in_float)}: no int8 form passed its check",
                HearseeWarning,
                3,
            )
        return SupertonicScript(folder, self._files.voices)

    def compile(self, build: Build) -> Path:
        def fill(folder: Path) -> None:
            self._notify("Compiling (once)")
            from hearsee.tts.supertonic.compiler import compile_supertonic

            compile_supertonic(self._files, folder, build, build.precision == "auto", self._threads)

        return compiled_for(build, self._files.name, self._files.sources, ("graphs", "pte", "tts/supertonic"), fill)

    def load(self, place: Place) -> Supertonic:
        def session(name: str) -> "Session | GpuSession":
            path = place.folder / f"{name}.onnx"
            if not place.device.is_gpu or name == "duration_predictor":  # it is tiny, and decides the length
                return Session(path, self._threads)
            from hearsee.engine.gpu_session import GpuSession

            return GpuSession(path, place.device, on_cpu=About.read(place.folder).on_cpu[name])

        return Supertonic(place.folder, session)

    def probe(self, model: Synthesiser, place: Place) -> str:
        self._notify("Checking the GPU against the CPU (once)")
        on_cpu = Supertonic(
            place.folder, lambda name: Session(place.folder / f"{name}.onnx", self._threads, pack=False)
        )
        shapes, random = About.read(place.folder).style_shapes, np.random.default_rng(0)
        return difference(
            model, on_cpu, {key: random.normal(0, 0.1, its).astype(np.float32) for key, its in shapes.items()}
        )
