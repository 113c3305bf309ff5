"""Runs ONNX graphs on a GPU, and holds tensors there."""

import itertools
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from hearsee.engine import profile
from hearsee.engine.devices import Device
from hearsee.engine.gpu import gpu_options, open_gpu, using
from hearsee.engine.runtime import numpy_dtype, ort
from hearsee.engine.session import bind_the_rest, fetch
from hearsee.engine.views import describe
from hearsee.media.arrays import Array

_UNCAPTURED = -1


class GpuTensor:
    """A tensor in a GPU's memory. `np.asarray` reads it."""

    def __init__(self, value: ort.OrtValue, device: Device, dtype: DTypeLike) -> None:
        self.value, self.device, self.dtype, self.shape = value, device, np.dtype(dtype), tuple(value.shape())
        self._keeps_open = open_gpu(device)
        self.nbytes = math.prod(self.shape) * self.dtype.itemsize
        profile.allocated(self)

    def write(self, array: Array) -> None:
        source = np.ascontiguousarray(array, self.dtype)
        with using(self.device):
            self.value.update_inplace(source)
        profile.copied("to", self.nbytes)

    def read(self, into: Array) -> None:
        """Waits for all the work that the GPU has been given."""
        with using(self.device):
            ort.copy_tensors([self.value], [ort.OrtValue.ortvalue_from_numpy(into)])
        profile.copied("from", self.nbytes)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        array = np.empty(self.shape, self.dtype)
        if array.size:
            self.read(array)
        return np.asarray(array, dtype)

    def __repr__(self) -> str:
        return describe(self)


Tensor = Array | GpuTensor


class GpuSession:
    """A graph whose weights lie on a GPU. Threads take turns on it, and every failure is a `DeviceError`.

    With `capture`, a bound call records its commands once and replays them, at a fraction of the CPU's time. The graph
    must then have no node that needs the CPU, and must not reshape an input or into an output: that is a plain copy,
    and copies are not recorded.

    `log` is that of `Session`, and `on_cpu` that of `gpu_options`. `instead` is a serialised graph to load in place of
    the file's, on the same weights.
    """

    def __init__(
        self,
        path: Path,
        device: Device,
        *,
        capture: bool = False,
        log: Path | None = None,
        instead: bytes = b"",
        on_cpu: Sequence[str] | None = None,
    ) -> None:
        self.device, self.captures = device, capture
        self._keeps_open = open_gpu(device)
        with using(device):
            options = gpu_options(device, capture, log, on_cpu)
            options.add_session_config_entry("session.model_external_initializers_file_folder_path", str(path.parent))
            self.runtime = ort.InferenceSession(instead or path, options, enable_fallback=False)
        self.graph = profile.LoadedGraph(path, device, 1, None if on_cpu is None else tuple(on_cpu))
        self.outputs = [output.name for output in self.runtime.get_outputs()]
        self.serial = itertools.count()

    def __call__(self, **inputs: Array) -> dict[str, Array]:
        with using(self.device), profile.call(self.graph, inputs):
            results = self.runtime.run(None, inputs, _run_options(_UNCAPTURED))
        for direction, arrays in (("to", inputs.values()), ("from", results)):
            for array in arrays:
                profile.copied(direction, array.nbytes)
        return dict(zip(self.outputs, results, strict=True))

    def input_layouts(self, **sizes: int) -> dict[str, tuple[tuple[int, ...], np.dtype[Any]]]:
        """The shape and dtype of each input, given the sizes of the named axes."""
        return {
            one.name: (tuple(sizes.get(axis, axis) for axis in one.shape), numpy_dtype(one.type))
            for one in self.runtime.get_inputs()
        }

    def allocate(self, shape: Sequence[int], dtype: DTypeLike) -> GpuTensor:
        """A tensor that any session on this GPU can use."""
        with using(self.device):
            value = self.runtime.create_ortvalue_from_shape_and_type(list(shape), np.dtype(dtype).type, "webgpu")
        return GpuTensor(value, self.device, dtype)

    def held(self, array: Array) -> GpuTensor:
        """A copy on the GPU."""
        tensor = self.allocate(array.shape, array.dtype)
        tensor.write(array)
        return tensor

    def bind(self, inputs: Mapping[str, Tensor], outputs: Mapping[str, Tensor]) -> "GpuCall":
        return GpuCall(self, inputs, outputs)


class GpuCall:
    """As `BoundCall`. A `GpuTensor` stays where it is; an array is copied to or from the GPU on each call."""

    def __init__(self, session: GpuSession, inputs: Mapping[str, Tensor], outputs: Mapping[str, Tensor]) -> None:
        self._session, self._inputs, self._outputs = session, dict(inputs), dict(outputs)
        self._uploads: list[tuple[GpuTensor, Array]] = []
        self._downloads: list[tuple[GpuTensor, Array]] = []
        with using(session.device):
            self._binding = session.runtime.io_binding()
            self._returned = bind_the_rest(self._binding, session.outputs, outputs)
            for name, tensor in inputs.items():
                self._binding.bind_ortvalue_input(name, self._on_gpu(tensor, self._uploads))
            for name, tensor in outputs.items():
                self._binding.bind_ortvalue_output(name, self._on_gpu(tensor, self._downloads))
        self._capture = next(session.serial) if session.captures and not self._returned else _UNCAPTURED
        self._options = _run_options(self._capture)

    def __call__(self, *, wait: bool = True) -> dict[str, Array]:
        """Without `wait`, the work is only queued, and the arrays among the outputs are left as they were."""
        with using(self._session.device), profile.call(self._session.graph, self._inputs, self._outputs):
            for tensor, array in self._uploads:
                tensor.write(array)
            self._session.runtime.run_with_iobinding(self._binding, self._options)
            for tensor, array in self._downloads if wait else []:
                tensor.read(array)
            return fetch(self._binding, self._returned)

    def close(self) -> None:
        """Free what the recorded commands hold, which the session would otherwise keep."""
        if self._capture != _UNCAPTURED:
            with using(self._session.device):
                self._session.runtime.release_captured_graph(self._capture)

    def _on_gpu(self, tensor: Tensor, copies: list[tuple[GpuTensor, Array]]) -> Any:
        if isinstance(tensor, GpuTensor):
            return tensor.value
        copies.append((self._session.allocate(tensor.shape, tensor.dtype), tensor))
        return copies[-1][0].value


def _run_options(capture: int) -> ort.RunOptions:
    options = ort.RunOptions()
    options.add_run_config_entry("gpu_graph_id", str(capture))
    return options
