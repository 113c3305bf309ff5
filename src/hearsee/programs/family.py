"""Gives the engine a method to place on a device. On a warm start this imports none of the translator."""

from collections.abc import Callable, Mapping
from pathlib import Path

from hearsee.engine.builds import compiled_for
from hearsee.engine.placement import Build, Place
from hearsee.engine.session import Session
from hearsee.errors import DeviceError
from hearsee.graphs import sizes
from hearsee.programs.agreement import disagreement, trial_of, trial_sizes
from hearsee.programs.compiled import GRAPH, About, Graph
from hearsee.programs.source import Source

_CODE = ("graphs", "pte", *(f"programs/{name}.py" for name in ("compiler", "compiled", "agreement", "arguments")))


class MethodFamily:
    """One method, in whichever build the engine asks for."""

    def __init__(self, source: Source, method: str, threads: int, notify: Callable[[str], None]) -> None:
        self._source, self._method, self._threads, self._notify = source, method, threads, notify

    def compile(self, build: Build) -> Path:
        source = self._source

        def fill(target: Path) -> None:
            self._notify(f"Compiling {self._method} (once)")
            from hearsee.programs.compiler import compile_method

            compile_method(source, self._method, target, build, self._threads)

        source.check_unchanged()
        return compiled_for(
            build, source.bundle_name, [source.path, *source.data_paths], _CODE, fill, method=self._method
        )

    def load(self, place: Place) -> Graph:
        about = About.read(place.folder)
        if not place.device.is_gpu:
            return Graph(Session(place.folder / GRAPH, self._threads), about, place.folder)
        from hearsee.engine.gpu_session import GpuSession

        if fault := too_large(about, trial_sizes(about.signature)):
            raise DeviceError(f"{place.device}: {self._method} {fault}")
        return Graph(GpuSession(place.folder / GRAPH, place.device, on_cpu=about.on_cpu), about, place.folder)

    def probe(self, model: Graph, place: Place) -> str:
        self._notify("Checking the GPU against the CPU (once)")
        on_cpu = Graph(Session(place.folder / GRAPH, self._threads, pack=False), model.about, place.folder)
        if not (trial := trial_of(on_cpu)):
            return f"{self._method} cannot be checked against the CPU: no made-up input gives a finite result"
        fault = disagreement(trial[1], model.run(trial[0]), model.about)
        return fault and f"{self._method} differs from the CPU: {fault}"


def too_large(about: About, axes: Mapping[str, int]) -> str:
    """Past the limit, the GPU's kernels are wrong without a word."""
    from hearsee.engine.gpu import BUFFER_BYTES

    largest = max((sizes.evaluate(one, axes) for one in about.large), default=0)
    fault = f"has a tensor of {largest / 2**20:,.0f} MiB, and a GPU takes {BUFFER_BYTES >> 20} at most"
    return fault if largest > BUFFER_BYTES else ""
