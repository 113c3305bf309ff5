"""A method's compiled folder, and calls of its graph."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from hearsee.engine.session import Session
from hearsee.errors import HearseeError, InputError, cause
from hearsee.graphs import sizes
from hearsee.media.arrays import Array
from hearsee.pte.file import dtype_named
from hearsee.pte.signature import Signature, Slot

if TYPE_CHECKING:
    from hearsee.engine.gpu_session import GpuSession

GRAPH, ABOUT = "method.onnx", "about.json"
_HALVES = ("float16", "bfloat16")  # graphs take and give these as float32


@dataclass(frozen=True)
class About:
    signature: Signature
    buffers: dict[str, tuple[str, list[int]]]  # the dtype and shape of each. An `.npy` file holds any initial values
    rounded: list[str]  # the outputs that follow quantised activations, so that a small error can grow to a step
    chosen: list[str]  # those that follow a choice by value, such as an argmax, which a small error can flip
    ranked: dict[str, int]  # those among them that follow a top-k, and its k
    large: list[sizes.Dim]  # bytes of the tensors that may outgrow a GPU's buffers
    is_rewritten: bool = False  # with all the rewrites for its device, and not fewer after a disagreement
    on_cpu: Sequence[str] = ()  # the nodes that a GPU must leave to the CPU

    def save(self, folder: Path) -> None:
        stored = vars(self) | {"signature": self.signature.to_json(), "large": list(map(sizes.to_json, self.large))}
        (folder / ABOUT).write_text(json.dumps(stored))

    @classmethod
    def read(cls, folder: Path) -> "About":
        stored = json.loads((folder / ABOUT).read_bytes())
        large = list(map(sizes.from_json, stored["large"]))
        return cls(**stored | {"signature": Signature.from_json(stored["signature"]), "large": large})


class Graph:
    """A loaded method."""

    def __init__(self, session: "Session | GpuSession", about: About, folder: Path) -> None:
        self.session, self.about, self._folder = session, about, folder
        inputs, outputs = about.signature.inputs, about.signature.outputs
        self._inputs = [(f"input{n}", n, one.dtype in _HALVES) for n, one in enumerate(inputs) if one.shape is not None]
        self._outputs = [(f"output{n}", one) for n, one in enumerate(outputs)]

    def initial(self, name: str) -> Array:
        dtype, shape = self.about.buffers[name]
        stored = self._folder / f"{name}.npy"
        return np.load(stored).reshape(shape) if stored.exists() else np.zeros(shape, dtype)

    def run(self, arguments: Sequence[Any], buffers: Mapping[str, Array] = {}) -> dict[str, Array]:
        """All outputs of the graph, for arguments that have been checked."""
        feeds = {name: arguments[n].astype(np.float32) if half else arguments[n] for name, n, half in self._inputs}
        for name in self.about.buffers:
            feeds[name] = buffers[name] if name in buffers else self.initial(name)
        try:
            return self.session(**feeds)
        except HearseeError:
            raise
        except Exception as error:  # the runtime's exceptions share no base class
            raise InputError(cause(error).rpartition("Status Message: ")[2]) from error

    def results(self, outputs: Mapping[str, Array]) -> list[Any]:
        """What the method returns, from the outputs of its graph."""
        return [_returned(slot, outputs[name]) if name in outputs else slot.value for name, slot in self._outputs]


def _returned(slot: Slot, output: Array) -> Any:
    if slot.shape is None:
        return output.item()
    if slot.dtype not in _HALVES:
        return output
    with np.errstate(over="ignore"):
        return output.astype(dtype_named(slot.dtype))
