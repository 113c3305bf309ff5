"""Runs methods on hearsee's own engine, and keeps their state. `executorch.py` does the same on ExecuTorch's."""

import warnings
from collections.abc import Callable, Sequence
from functools import cached_property
from threading import Lock
from typing import Any, Protocol

import numpy as np

from hearsee.engine.cores import usable_threads
from hearsee.engine.devices import CPU, Device
from hearsee.engine.options import EngineOptions
from hearsee.engine.placement import Placement
from hearsee.errors import DeviceError, HearseeWarning
from hearsee.media.arrays import Array
from hearsee.programs.arguments import Sizes
from hearsee.programs.compiled import Graph
from hearsee.programs.family import MethodFamily, too_large
from hearsee.programs.options import ProgramOptions
from hearsee.programs.source import Source
from hearsee.pte.signature import Signature


class Runner(Protocol):
    @property
    def signature(self) -> Signature: ...

    @property
    def device(self) -> Device: ...

    def run(self, arguments: Sequence[Any], sizes: Sizes) -> list[Any]: ...


class Engine(Protocol):
    """Runs the methods of one file, and holds their state."""

    def runner(self, method: str) -> Runner: ...

    def reset(self) -> None: ...


class ConstantRunner:
    device = CPU

    def __init__(self, source: Source, method: str) -> None:
        self.signature, self._results = source.declared(method), source.constants(method)

    def run(self, arguments: Sequence[Any], sizes: Sizes) -> list[Any]:
        return [one.copy() if isinstance(one, np.ndarray) else one for one in self._results]


class OwnEngine:
    def __init__(self, source: Source, options: ProgramOptions, notify: Callable[[str], None]) -> None:
        self.source, self.options, self.notify = source, options, notify
        self.buffers: dict[tuple[str, str], Array] = {}  # by method, which is empty for a shared one, and name
        self.lock = Lock()

    def runner(self, method: str) -> Runner:
        return GraphRunner(self, method)

    def reset(self) -> None:
        with self.lock:
            self.buffers.clear()


class GraphRunner:
    def __init__(self, engine: OwnEngine, method: str) -> None:
        self._engine, self._method, options = engine, method, engine.options
        self._family = MethodFamily(engine.source, method, usable_threads(options.threads), engine.notify)
        self.placement = Placement(self._family, EngineOptions(options.device, options.threads, "float32"))
        self.about = self.placement.current()[0].about
        self.signature = self.about.signature

    @property
    def device(self) -> Device:
        return self.placement.last.device

    def run(self, arguments: Sequence[Any], sizes: Sizes) -> list[Any]:
        while True:
            graph, place = self.placement.current()
            if place.device.is_gpu and (fault := too_large(self.about, sizes)):
                if self._engine.options.device != "auto":
                    raise DeviceError(f"{place.device}: at these sizes, {self._method} {fault}")
                warnings.warn(f"at these sizes, {self._method} {fault}; using the CPU", HearseeWarning, stacklevel=3)
                return self._run_on(self._on_cpu, arguments)
            try:
                return self._run_on(graph, arguments)
            except DeviceError as caught:
                error = caught.detached()
            del graph
            self.placement.give_up(place, error)

    @cached_property
    def _on_cpu(self) -> Graph:
        return Placement(self._family, EngineOptions("cpu", precision="float32")).current()[0]

    def _run_on(self, graph: Graph, arguments: Sequence[Any]) -> list[Any]:
        """The buffers change only if the call succeeds."""
        if not self.about.buffers:
            return graph.results(graph.run(arguments))
        held = self._engine.buffers
        keys = {name: ("" if name.startswith("shared") else self._method, name) for name in self.about.buffers}
        with self._engine.lock:
            for name, key in keys.items():  # methods may see a shared buffer in different shapes
                held[key] = held[key].reshape(self.about.buffers[name][1]) if key in held else graph.initial(name)
            outputs = graph.run(arguments, {name: held[key] for name, key in keys.items()})
            held |= {key: outputs[f"next_{name}"] for name, key in keys.items() if f"next_{name}" in outputs}
        return graph.results(outputs)
