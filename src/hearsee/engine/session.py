"""Runs ONNX graphs. This is the only module that imports ONNX Runtime."""

import os
from collections.abc import Mapping
from pathlib import Path

from hearsee.errors import ModelError, cause
from hearsee.media.arrays import Array

# ONNX Runtime's wheels report usage unless this is set before they load.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime as ort

ort.disable_telemetry_events()  # covers a program that imported ONNX Runtime before hearsee

RUNTIME_VERSION: str = ort.__version__
_FATAL_ONLY = 4  # failures arrive as exceptions; the log would print them a second time


class Session:
    """A loaded graph. Several threads may call it at once.

    The graph runs as written, since hearsee's builders emit fused operators themselves and the runtime's own
    optimiser would only add start-up time. Weights in an external file are memory-mapped. With `pack`, matrices are
    copied once into the layout of this CPU's kernels, which is faster from the second call on.
    """

    def __init__(self, path: Path, threads: int, *, pack: bool = True) -> None:
        options = ort.SessionOptions()
        options.intra_op_num_threads = threads
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.log_severity_level = _FATAL_ONLY
        options.enable_mem_pattern = False  # it would keep a plan for each input length, without bound
        options.add_session_config_entry("session.disable_prepacking", str(int(not pack)))
        options.add_session_config_entry("session.force_spinning_stop", "1")  # idle pools must not take a core
        try:
            self._session = ort.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        except Exception as error:  # the runtime's exceptions share no base class
            raise ModelError(f"{path}: cannot be loaded: {cause(error)}") from error
        self._outputs = [output.name for output in self._session.get_outputs()]

    def __call__(self, **inputs: Array) -> dict[str, Array]:
        return dict(zip(self._outputs, self._session.run(None, inputs), strict=True))

    def bind(self, inputs: Mapping[str, Array], outputs: Mapping[str, Array]) -> "BoundCall":
        return BoundCall(self._session, inputs, outputs)


class BoundCall:
    """A call that reads and writes the given arrays in place, so that it can be repeated without copies.

    An array given as both an input and an output is state, such as a K/V cache.
    """

    def __init__(self, session: ort.InferenceSession, inputs: Mapping[str, Array], outputs: Mapping[str, Array]):
        self._session = session
        self._binding = session.io_binding()
        self._arrays = [*inputs.values(), *outputs.values()]  # the binding holds bare addresses
        for arrays, bind in ((inputs, self._binding.bind_input), (outputs, self._binding.bind_output)):
            for name, array in arrays.items():
                if not array.flags.c_contiguous:
                    raise ValueError(f"{name} is not contiguous, so it cannot be bound in place")
                bind(name, "cpu", 0, array.dtype.type, array.shape, array.ctypes.data)

    def __call__(self) -> None:
        self._session.run_with_iobinding(self._binding)
