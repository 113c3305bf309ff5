"""Puts a model on the chosen device. A GPU must first agree with the CPU, and is left again if it fails."""

import gc
import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from threading import Lock
from typing import Generic, Literal, Protocol, TypeVar

from hearsee.engine.devices import CPU, Device, choose
from hearsee.engine.options import EngineOptions
from hearsee.engine.profile import stage
from hearsee.errors import DeviceError, HearseeWarning, OutOfMemoryError, WrongResultError

Model = TypeVar("Model")


@dataclass(frozen=True)
class Build:
    """One way to compile a model."""

    precision: str  # as the option
    gpu: bool = False
    half: bool = False  # float16 arithmetic, except where it would overflow
    kernels: Literal["fused", "plain attention", "plain kernels"] = "fused"  # fused ones are where drivers go wrong

    def __str__(self) -> str:
        arithmetic = "float16" if self.half else "float32"
        forms = {"auto": f"int8 and {arithmetic}", "int8": f"int8 weights and {arithmetic}"}
        numbers = forms.get(self.precision, arithmetic)
        return numbers if self.kernels == "fused" else f"{numbers}, {self.kernels}"


@dataclass(frozen=True)
class Place:
    device: Device
    build: Build
    folder: Path


class Family(Protocol[Model]):
    """What a task tells the engine about its model."""

    def compile(self, build: Build) -> Path: ...

    def load(self, place: Place) -> Model: ...

    def probe(self, model: Model, place: Place) -> str:
        """How the model's results differ from the CPU's by more than its build explains, or nothing."""


class Placement(Generic[Model]):
    """A model and where it runs. Several threads may use it."""

    def __init__(self, family: Family[Model], options: EngineOptions) -> None:
        self._family, self._options, self._lock = family, options, Lock()
        self._placed: tuple[Model, Place] | None = None
        self.last: Place  # where the model is, or was until a named device failed
        with stage("find devices"):
            self._wanted = choose(options.device)
        if self._wanted.kind == "software":
            _warn(f"{self._wanted} is a software adapter: it runs on the CPU, far slower than device cpu does")
        self.current()

    def current(self) -> tuple[Model, Place]:
        with self._lock:
            if self._placed is None:
                self._placed = self._settle(self._first_build(), None)
                self.last = self._placed[1]
            return self._placed

    def give_up(self, place: Place, error: DeviceError) -> None:
        """Move on from a place that failed in mid-job. The caller must have let go of its model, to free the GPU."""
        with self._lock:
            if self._placed and self._placed[1] is place:  # or another thread has moved on already
                self._placed = None
                self._placed = self._settle(self._next_build(place.build, error), error)
                self.last = self._placed[1]

    def _first_build(self) -> Build | None:
        precision = self._options.precision
        half = self._wanted.float16 and precision != "float32"
        return Build(precision, gpu=True, half=half) if self._wanted.is_gpu else None

    def _next_build(self, build: Build, error: DeviceError) -> Build | None:
        from hearsee.engine.gpu import responds

        gc.collect()
        if not responds(self._wanted):
            return None
        if isinstance(error, OutOfMemoryError):  # a precision that the user named is not lowered
            return replace(build, precision="int8") if build.precision == "auto" else None
        if build.kernels != "plain kernels":
            return replace(build, kernels="plain kernels")
        return replace(build, half=False) if build.half else None

    def _settle(self, build: Build | None, error: DeviceError | None) -> tuple[Model, Place]:
        """Try `build` and those after it, and then the CPU. `error` is why the one before it was left."""
        first_error = error
        while build:
            try:
                placed = self._on_gpu(build)
            except DeviceError as caught:
                error = caught.detached()
            else:
                if first_error:
                    _warn(f"{first_error}; going on there with {build}")
                return placed
            first_error, build = first_error or error, self._next_build(build, error)
        if error and self._options.device != "auto":
            raise error
        if error:
            _warn(f"{error}; going on with the CPU")
        # CPUs have no faster arithmetic in float16, and their automatic choice is int8.
        build = Build("float32" if self._options.precision.startswith("float") else "auto")
        place = self._compiled(CPU, build)
        with stage("load", whole=True):
            return self._family.load(place), place

    def _on_gpu(self, build: Build) -> tuple[Model, Place]:
        from hearsee.engine.attention_check import attention_fault
        from hearsee.engine.gpu import open_gpu
        from hearsee.engine.verdicts import checked

        device, family = self._wanted, self._family
        with stage("open the GPU", whole=True):
            _keeps_open = checked(device, "opening", lambda: open_gpu(device), lambda _: "")
            try:
                if build.kernels == "fused":
                    checked(device, "fused attention", lambda: device, attention_fault)
            except WrongResultError:
                build = replace(build, kernels="plain attention")
        place = self._compiled(device, build)
        with stage("load", whole=True):
            model = checked(device, place.folder.name, lambda: family.load(place), lambda one: family.probe(one, place))
        return model, place

    def _compiled(self, device: Device, build: Build) -> Place:
        with stage("compile or find compiled", whole=True):
            return Place(device, build, self._family.compile(build))


def _warn(message: str) -> None:
    warnings.warn(message, HearseeWarning, stacklevel=2)
