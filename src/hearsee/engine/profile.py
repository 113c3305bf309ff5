"""Records where a job's time and memory go. Outside a `Profile`, the hooks here do nothing."""

import os
import threading
import time
import weakref
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import psutil

from hearsee.engine.devices import Device
from hearsee.errors import OptionError
from hearsee.media.arrays import Array

if TYPE_CHECKING:
    from hearsee.engine.kernels import Kernel

_MOST_SAMPLES = 4  # calls of each graph that are replayed: more are more exact, and delay the report
_KEPT_BYTES = 4 << 20  # larger float inputs are caches, for which random numbers take the same time
_MOST_SPANS = 200_000  # in the Chrome trace, about as many as its viewers open
_MEMORY_INTERVAL = 0.01  # seconds
_NOTHING = nullcontext()

_active: "Profile | None" = None
_gpu_tensors: "weakref.WeakSet[Any]" = weakref.WeakSet()


@dataclass(frozen=True)
class LoadedGraph:
    path: Path
    device: Device
    threads: int
    on_cpu: tuple[str, ...] | None = None  # as `gpu_options` takes it


@dataclass
class Tally:
    count: int = 0
    total: float = 0  # seconds or bytes

    def add(self, amount: float) -> None:
        self.count, self.total = self.count + 1, self.total + amount


@dataclass(frozen=True)
class Span:
    name: str
    thread: str
    start: float  # seconds into the profile
    seconds: float


@dataclass(frozen=True)
class Sample:
    """Enough of one call to make it again."""

    start: float
    shapes: dict[str, tuple[tuple[int, ...], np.dtype[Any]]]  # of all inputs
    values: dict[str, Array]  # of those that were kept
    state: dict[str, str]  # outputs that overwrite an input, and its name


@dataclass
class Calls:
    """How often a graph was called, and a few of those calls, evenly spread."""

    count: int = 0
    samples: list[Sample] = field(default_factory=list)
    stride: int = 1

    def wants_next(self) -> bool:
        if len(self.samples) >= _MOST_SAMPLES and self.count % self.stride == self.stride - 1:
            self.samples, self.stride = self.samples[1::2], 2 * self.stride
        self.count += 1
        return self.count % self.stride == 0


class Profile:
    """Measures everything that hearsee does inside its `with` block, on any thread. Print it for a report."""

    def __init__(self) -> None:
        self.seconds = 0.0
        self.stages: dict[tuple[str, ...], Tally] = {}  # by the path of stages that leads to each
        self.copies: dict[str, Tally] = defaultdict(Tally)  # "to" and "from" the GPU
        self.memory: dict[str, int] = defaultdict(int)  # the most bytes at once
        self.spans: list[Span] = []
        self.calls: dict[LoadedGraph, Calls] = defaultdict(Calls)
        self._lock, self._here, self._ended = threading.Lock(), _Place(), threading.Event()

    def __enter__(self) -> Self:
        global _active
        if _active or self._ended.is_set():
            raise OptionError("a profile is used once, and only one runs at a time")
        _active, self._began = self, time.perf_counter()
        self._watcher = threading.Thread(target=self._watch_memory, name="hearsee-profile", daemon=True)
        self._watcher.start()
        return self

    def __exit__(self, *_: object) -> None:
        global _active
        _active, self.seconds = None, self._clock()
        self._ended.set()
        self._watcher.join()

    @cached_property
    def kernels(self) -> list["Kernel"]:
        """By falling total time. The first use takes a few seconds, since it replays calls."""
        from hearsee.engine.kernels import kernel_totals

        if not self._ended.is_set():
            raise OptionError("a profile can be read only after its `with` block")
        return kernel_totals(self.calls)

    def __str__(self) -> str:
        from hearsee.engine.profile_report import as_text

        return as_text(self)

    def save_chrome_trace(self, path: str | os.PathLike[str]) -> None:
        """Write JSON for Perfetto or chrome://tracing."""
        from hearsee.engine.profile_report import save_chrome_trace

        save_chrome_trace(self, Path(path))

    def _clock(self) -> float:
        return time.perf_counter() - self._began

    def _watch_memory(self) -> None:
        process = psutil.Process()
        self._note_gpu_memory()
        while True:
            self.memory["process"] = max(self.memory["process"], process.memory_info().rss)
            if self._ended.wait(_MEMORY_INTERVAL):
                return

    def _note_gpu_memory(self) -> None:
        with _registry:
            held = sum(tensor.nbytes for tensor in _gpu_tensors)
            self.memory["gpu_tensors"] = max(self.memory["gpu_tensors"], held)

    @contextmanager
    def _stage(self, name: str, whole: bool = False) -> Iterator[None]:
        outer, began = (self._here.path, self._here.hidden), self._clock()
        self._here.path, self._here.hidden = (*self._here.path, name), whole
        tally = self.stages.setdefault(self._here.path, Tally())
        try:
            yield
        finally:
            self._here.path, self._here.hidden = outer
            span = Span(name, threading.current_thread().name, began, self._clock() - began)
            with self._lock:
                tally.add(span.seconds)
                if len(self.spans) < _MOST_SPANS:
                    self.spans.append(span)

    def _sample(self, graph: LoadedGraph, inputs: Mapping[str, Any], outputs: Mapping[str, Any]) -> None:
        with self._lock:
            if not self.calls[graph].wants_next():
                return
            state = {name: source for name, one in outputs.items() for source in inputs if inputs[source] is one}
            shapes = {name: (tuple(one.shape), one.dtype) for name, one in inputs.items()}
            on_host = {name: one for name, one in inputs.items() if isinstance(one, np.ndarray)}
            values = {
                name: one.copy()
                for name, one in on_host.items()
                if name not in state.values() and (one.nbytes <= _KEPT_BYTES or one.dtype.kind != "f")
            }
            self.calls[graph].samples.append(Sample(self._clock(), shapes, values, state))


class _Place(threading.local):
    path: tuple[str, ...] = ()
    hidden = False


_registry = threading.RLock()  # guards `_gpu_tensors`


def _recording() -> Profile | None:
    profile = _active
    return profile if profile and not profile._here.hidden else None


def stage(name: str, *, whole: bool = False) -> AbstractContextManager[None]:
    """Time a stage. With `whole`, nothing within it is recorded, such as the calls that calibrate a model."""
    profile = _recording()
    return profile._stage(name, whole) if profile else _NOTHING


def call(
    graph: LoadedGraph, inputs: Mapping[str, Any], outputs: Mapping[str, Any] | None = None
) -> AbstractContextManager[None]:
    """Time a call of a graph."""
    if not (profile := _recording()):
        return _NOTHING
    profile._sample(graph, inputs, outputs or {})
    return profile._stage(f"{graph.path.stem} graph")


def copied(direction: str, size: int) -> None:
    """Count bytes that went `to` or `from` the GPU."""
    if profile := _recording():
        with profile._lock:
            profile.copies[direction].add(size)


def allocated(tensor: Any) -> None:
    """Count a tensor in the GPU's memory for as long as it lives."""
    with _registry:
        _gpu_tensors.add(tensor)
    if profile := _active:
        profile._note_gpu_memory()
