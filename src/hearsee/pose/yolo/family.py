"""Gives the engine a pose network to place on a device. On a warm start this imports no graph builder."""

from collections.abc import Callable
from dataclasses import asdict
from functools import cache
from pathlib import Path

import numpy as np

from hearsee.engine.cache import compiled
from hearsee.engine.devices import CPU
from hearsee.engine.placement import Build, Place
from hearsee.engine.runtime import RUNTIME_VERSION, cpu_features
from hearsee.engine.session import Session
from hearsee.errors import DeviceError
from hearsee.pose.yolo.about import About
from hearsee.pose.yolo.agreement import gap_between, trial_canvas
from hearsee.pose.yolo.calibration import Calibration
from hearsee.pose.yolo.network import UNTOUCHED, WHOLE, Network, StagedNetwork, UntouchedNetwork, WholeNetwork
from hearsee.pose.yolo.sources import NetworkFile

_PACKAGE = Path(__file__).parents[2]
_TOLERANCES = {False: 1e-3, True: 5e-2}  # of the outputs' spread, in float32 and in float16


class PoseFamily:
    def __init__(
        self,
        file: NetworkFile,
        size: int | None,
        calibration: Calibration | None,
        threads: int,
        notify: Callable[[str], None],
    ) -> None:
        self._file, self._size, self._calibration = file, size, calibration
        self._threads, self._notify = threads, notify

    def compile(self, build: Build) -> Path:
        def fill(folder: Path) -> None:
            self._notify("Compiling (once)")
            from hearsee.pose.yolo.compiler import compile_network

            compile_network(self._file, self._size, folder, build, self._calibration, self._threads)

        options = asdict(build) | {"size": self._size, "runtime": RUNTIME_VERSION, "cpu": (CPU.name, cpu_features())}
        options["calibration"] = self._calibration and self._calibration.stamp
        return compiled(self._file.name, self._file.paths, _compiler(), {k: str(v) for k, v in options.items()}, fill)

    def load(self, place: Place, threads: int | None = None) -> Network:
        about, folder, threads = About.read(place.folder), place.folder, threads or self._threads
        if not place.device.is_gpu:
            if about.head:
                return StagedNetwork(folder, about, threads)
            return UntouchedNetwork(Session(folder / UNTOUCHED, threads), about)
        from hearsee.engine.gpu import BUFFER_BYTES
        from hearsee.engine.gpu_session import GpuSession

        width, height = about.limit(self._size)
        if (largest := about.bytes_needed(height, width) // (1 + place.build.half)) > BUFFER_BYTES:
            limit = f"a tensor of {largest / 2**20:,.0f} MiB, and a GPU takes {BUFFER_BYTES >> 20} at most"
            raise DeviceError(f"{place.device}: at size {max(width, height)} the network has {limit}")
        session = GpuSession(folder / (WHOLE if about.head else UNTOUCHED), place.device, on_cpu=about.on_cpu)
        return (WholeNetwork if about.head else UntouchedNetwork)(session, about)

    def probe(self, model: Network, place: Place) -> str:
        self._notify("Checking the GPU against the CPU (once)")
        about = model.about
        on_cpu = self.load(Place(CPU, Build("float32"), self.compile(Build("float32"))))
        if not (about.head and on_cpu.about.head):
            canvas = trial_canvas(*about.exported[1:])
            gap = gap_between(on_cpu(canvas, -1, 300), model(canvas, -1, 300))
            return "" if gap.is_within(max(canvas.shape)) else f"its poses are {gap.pixels:.1f} pixels off the CPU's"
        canvas = trial_canvas(*(count * about.head.strides[-1] for count in (5, 8)))
        for (name, expected), found in zip(on_cpu.tensors(canvas).items(), model.tensors(canvas).values(), strict=True):
            error = np.sqrt(np.mean((found - expected) ** 2)) / max(expected.std(), 1e-6)
            if not error <= _TOLERANCES[place.build.half]:
                return f"its {name} are {error:.1%} off the CPU's"
        return ""


@cache
def _compiler() -> list[Path]:
    """What decides the content of a compiled folder."""
    graphs = [path for package in ("graphs", "pte", "pose/yolo") for path in sorted((_PACKAGE / package).rglob("*.py"))]
    return [*graphs, *(_PACKAGE / f"engine/{name}.py" for name in ("graph", "optimiser"))]
