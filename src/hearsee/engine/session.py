"""Runs ONNX graphs on the CPU. `gpu_session.py` does the same on a GPU."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from hearsee.engine import profile
from hearsee.engine.devices import CPU
from hearsee.engine.runtime import ort, session_options
from hearsee.errors import DeviceError, ModelError, cause
from hearsee.media.arrays import Array


class Session:
    """A loaded graph. Several threads may call it at once.

    Weights in an external file are memory-mapped. With `pack`, matrices are copied once into the layout of this CPU's
    kernels, which is faster from the second call on. With `log`, the runtime times each node into a file there. `plan`
    lays the working memory out once for each shape of the inputs, and so suits graphs that meet only a few.
    """

    def __init__(
        self, path: Path, threads: int, *, pack: bool = True, plan: bool = False, log: Path | None = None
    ) -> None:
        options = session_options(threads, log)
        options.enable_mem_pattern = plan
        options.add_session_config_entry("session.disable_prepacking", str(int(not pack)))
        try:
            self.runtime = ort.InferenceSession(
                path, options, providers=["CPUExecutionProvider"], enable_fallback=False
            )
        except Exception as error:  # the runtime's exceptions share no base class
            raise ModelError(f"{path}: cannot be loaded: {cause(error)}") from error
        self.graph = profile.LoadedGraph(path, CPU, threads)
        self.outputs = [output.name for output in self.runtime.get_outputs()]

    def __call__(self, **inputs: Array) -> dict[str, Array]:
        with profile.call(self.graph, inputs):
            return dict(zip(self.outputs, self.runtime.run(None, inputs), strict=True))

    def held(self, array: Array) -> Array:
        """The array as `bind` takes it without copying it for each call."""
        return np.ascontiguousarray(array)

    def bind(self, inputs: Mapping[str, Array], outputs: Mapping[str, Array]) -> "BoundCall":
        return BoundCall(self, inputs, outputs)


class BoundCall:
    """A call that reads and writes the given arrays in place, so that it can be repeated without copies.

    An array given as both an input and an output is state, such as a K/V cache. The call returns the other outputs.
    """

    def __init__(self, session: Session, inputs: Mapping[str, Array], outputs: Mapping[str, Array]) -> None:
        self._session, self._binding = session, session.runtime.io_binding()
        self._inputs, self._outputs = dict(inputs), dict(outputs)  # the binding holds bare addresses
        self._returned = bind_the_rest(self._binding, session.outputs, outputs)
        for arrays, bind in ((inputs, self._binding.bind_input), (outputs, self._binding.bind_output)):
            for name, array in arrays.items():
                if not array.flags.c_contiguous:
                    raise ValueError(f"{name} is not contiguous, so it cannot be bound in place")
                bind(name, "cpu", 0, array.dtype.type, array.shape, array.ctypes.data)

    def __call__(self) -> dict[str, Array]:
        with profile.call(self._session.graph, self._inputs, self._outputs):
            self._session.runtime.run_with_iobinding(self._binding)
        return fetch(self._binding, self._returned)


@contextmanager
def running(name: object) -> Iterator[None]:
    """Whatever goes wrong with a graph meanwhile is blamed on that model, unless a GPU is at fault."""
    try:
        yield
    except DeviceError:
        raise
    except Exception as error:  # the runtime's exceptions share no base class
        raise ModelError(f"{name}: cannot be run: {cause(error).rpartition('cannot be loaded: ')[2]}") from error


def bind_the_rest(binding: ort.IOBinding, names: list[str], given: Mapping[str, Any]) -> list[str]:
    """Let the runtime allocate the outputs that are not `given`. They must be bound first, for `fetch`."""
    rest = [name for name in names if name not in given]
    for name in rest:
        binding.bind_output(name)
    return rest


def fetch(binding: ort.IOBinding, names: list[str]) -> dict[str, Array]:
    values = binding.get_outputs() if names else []
    return {name: value.numpy().copy() for name, value in zip(names, values, strict=False)}
