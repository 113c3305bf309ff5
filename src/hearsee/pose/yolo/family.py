"""Gives the engine a pose network to place on a device. On a warm start this imports no graph builder."""

from collections.abc import Callable
from pathlib import Path

from hearsee.engine.builds import compiled_for
from hearsee.engine.devices import CPU
from hearsee.engine.placement import Build, Place
from hearsee.engine.session import Session
from hearsee.pose.yolo.about import About
from hearsee.pose.yolo.calibration import Calibration
from hearsee.pose.yolo.network import UNTOUCHED, Network, StagedNetwork, UntouchedNetwork
from hearsee.pose.yolo.sources import NetworkFile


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

        code, stamp = ("graphs", "pte", "pose/yolo"), self._calibration and self._calibration.stamp
        return compiled_for(build, self._file.name, self._file.paths, code, fill, size=self._size, calibration=stamp)

    def load(self, place: Place, threads: int | None = None) -> Network:
        about, folder, threads = About.read(place.folder), place.folder, threads or self._threads
        if place.device.is_gpu:
            from hearsee.pose.yolo.gpu import load_on_gpu

            return load_on_gpu(place, about, self._size)
        if about.head:
            return StagedNetwork(folder, about, threads)
        return UntouchedNetwork(Session(folder / UNTOUCHED, threads), about)

    def probe(self, model: Network, place: Place) -> str:
        from hearsee.pose.yolo.gpu import difference

        on_cpu = self.load(Place(CPU, Build("float32"), self.compile(Build("float32"))))
        self._notify("Checking the GPU against the CPU (once)")
        return difference(model, on_cpu, half=place.build.half)
