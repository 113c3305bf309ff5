"""Finds a Piper voice, and gives it to the engine to place on a device."""

import json
import os
from collections.abc import Callable, Collection
from pathlib import Path

from hearsee.engine.builds import compiled_for
from hearsee.engine.placement import Build, Place
from hearsee.engine.session import Session
from hearsee.errors import ModelError, OptionError
from hearsee.models.locate import fetch_files
from hearsee.tts.model import Synthesiser
from hearsee.tts.options import VoiceModelOptions
from hearsee.tts.piper.model import ABOUT, GRAPH, VOCODER, About, Piper, Vocoder
from hearsee.tts.piper.script import PiperScript, phonemiser, read_settings
from hearsee.tts.probing import difference
from hearsee.tts.sources import PIPER_VOICE

_HUB_ID = "rhasspy/piper-voices"


class PiperFamily:
    def __init__(self, name: str, options: VoiceModelOptions, threads: int, notify: Callable[[str], None]) -> None:
        if options.precision == "int8":
            raise OptionError("Piper voices run only in float32")
        phonemiser()  # a missing extra should not wait for a download
        self._threads, self._notify = threads, notify
        self._name, self._network = _located(name, options.revision)
        self.paths = [self._network, Path(f"{self._network}.json")]
        self._settings = read_settings(self.paths[1])

    def script(self, folder: Path) -> PiperScript:
        return PiperScript(self._settings)

    def compile(self, build: Build) -> Path:
        def fill(folder: Path) -> None:
            self._notify("Compiling (once)")
            from hearsee.tts.piper.compiler import compile_piper

            compile_piper(self._network, folder, build)

        return compiled_for(build, self._name, self.paths, ("tts/piper", "graphs"), fill)

    def load(self, place: Place) -> Piper:
        about = About(**json.loads((place.folder / ABOUT).read_bytes()))
        if not place.device.is_gpu:
            vocoder = Vocoder(Session(place.folder / VOCODER, 1), about.margin, self._threads) if about.margin else None
            return Piper(Session(place.folder / GRAPH, self._threads), vocoder, self._settings)
        from hearsee.engine.gpu_session import GpuSession

        return Piper(GpuSession(place.folder / GRAPH, place.device, on_cpu=about.on_cpu), None, self._settings)

    def probe(self, model: Synthesiser, place: Place) -> str:
        self._notify("Checking the GPU against the CPU (once)")
        return difference(model, Piper(Session(place.folder / GRAPH, self._threads), None, self._settings), 0)


def _located(name: str, revision: str | None) -> tuple[str, Path]:
    """What the voice is stored under, and its network."""
    if (voice := PIPER_VOICE.fullmatch(name)) and not Path(name).exists():
        network = f"{voice[2]}/{voice[1]}/{voice[3]}/{voice[4]}/{name}.onnx"

        def choose(names: Collection[str]) -> list[str]:
            if network not in names:
                others = [Path(one).stem for one in names if one.startswith(f"{voice[2]}/") and one.endswith(".onnx")]
                raise ModelError(
                    f"{name}: is not in {_HUB_ID}, which has {', '.join(others) or 'none in that language'}"
                )
            return [network, f"{network}.json"]

        return name, fetch_files(_HUB_ID, revision, choose, name)[0].paths[0]
    path = Path(os.path.abspath(name))  # noqa: PTH100  (not resolved: the hub's cache is made of links)
    found = sorted(path.glob("*.onnx")) if path.is_dir() else [Path(str(path).removesuffix(".json"))]
    if len(found) != 1:
        raise ModelError(f"{name}: has {len(found)} .onnx files; name one Piper voice")
    return str(path), found[0]
