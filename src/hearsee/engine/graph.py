"""Writes an ONNX graph, one operator at a time. Only compilation imports this."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import DTypeLike
from onnx import helper, numpy_helper

from hearsee.media.arrays import Array

Value = str  # the name of a tensor in the graph
Operand = Value | Array | np.generic | list[int] | None  # a list is an int64 constant; None omits an input

_OPSETS = {"": 21, "com.microsoft": 1}
_IR_VERSION = 10
_INLINE_BYTES = 1024  # shapes and axes must stay in the graph, where shape inference can read them
_ALIGNMENT = 64  # a cache line, so that mapped weights suit the widest vector loads


class Graph:
    """A graph under construction. Weights go straight to `weights`, so a large model is never held in memory."""

    def __init__(self, weights: Path) -> None:
        weights.write_bytes(b"")
        self.taps: dict[str, Value] = {}  # intermediate tensors worth looking at, by a stable name
        self.floats: type[np.floating] = np.float32  # what float32 constants become; see `switch`
        self._weights = weights
        self._serial = itertools.count()
        self._inputs: list[onnx.ValueInfoProto] = []
        self._declared: list[onnx.ValueInfoProto] = []
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []

    def input(self, name: str, dtype: DTypeLike, shape: Sequence[int | str]) -> Value:
        self._inputs.append(helper.make_tensor_value_info(name, element_type(dtype), shape))
        return name

    def declare(self, x: Value, dtype: DTypeLike, shape: Sequence[int | str]) -> None:
        """Tell the runtime's optimiser a shape that it could not infer. Equal names stand for equal sizes."""
        self._declared.append(helper.make_tensor_value_info(x, element_type(dtype), shape))

    def op(self, kind: str, *operands: Operand, **attributes: Any) -> Value:
        """Add an operator, named as `Add` or `com.microsoft.Gelu`, and return its output."""
        return self.multi_op(kind, 1, *operands, **attributes)[0]

    def multi_op(
        self, kind: str, results: int | Sequence[Value | None], *operands: Operand, **attributes: Any
    ) -> list[Value]:
        """Add an operator with that many outputs, or with these: None gets a new name, and an empty one is left out."""
        domain, _, name = kind.rpartition(".")
        wanted = [None] * results if isinstance(results, int) else results
        outputs = [self._fresh(name) if output is None else output for output in wanted]
        inputs = [self.value(operand) for operand in operands]
        self._nodes.append(helper.make_node(name, inputs, outputs, outputs[0], domain=domain, **attributes))
        return outputs

    def value(self, operand: Operand) -> Value:
        """The name of an operand, which becomes a constant if it is not in the graph yet."""
        if operand is None or isinstance(operand, str):
            return operand or ""
        array = np.asarray(operand, np.int64 if isinstance(operand, list) else None, order="C")
        if array.dtype == np.float32:
            array = array.astype(self.floats, copy=False)
        name = self._fresh("constant")
        small = array.nbytes <= _INLINE_BYTES
        self._constants.append(numpy_helper.from_array(array, name) if small else self._store(array, name))
        return name

    def cast(self, x: Value, dtype: DTypeLike) -> Value:
        return self.op("Cast", x, to=element_type(dtype))

    def switch(self, x: Value, floats: type[np.floating]) -> Value:
        """Compute in another float type from here on, starting with `x`."""
        before, self.floats = self.floats, floats
        return x if before == floats else self.cast(x, floats)

    def retract(self, x: Value, kind: str) -> list[Value]:
        """If the newest node is a `kind` that gives `x`, remove it and give its operands, for a fused one to take."""
        is_newest = self._nodes and self._nodes[-1].op_type == kind and self._nodes[-1].output == [x]
        return list(self._nodes.pop().input) if is_newest else []

    def for_each(self, body: Callable[..., Value], *stacks: Value) -> Value:
        """Stack the results of `body(*slices)` over the first axis of `stacks`, computed one slice at a time."""
        outer, self._nodes = self._nodes, []
        slices = [self._fresh("slice") for _ in stacks]
        result = body(*slices)
        inner, self._nodes = self._nodes, outer
        graph = helper.make_graph(inner, self._fresh("body"), _untyped(slices), _untyped([result]))
        return self.op("Scan", *stacks, body=graph, num_scan_inputs=len(stacks))

    def save(self, path: Path, outputs: Mapping[str, Value]) -> None:
        """Write the graph beside its weights. It may be saved again with other outputs."""
        graph = helper.make_graph(self._nodes, path.stem, self._inputs, _untyped(list(outputs)), self._constants)
        # Renaming, unlike an Identity node, lets an operator write straight into the caller's buffer.
        public = {value: name for name, value in outputs.items()}
        for node in graph.node:
            node.input[:] = [public.get(value, value) for value in node.input]
            node.output[:] = [public.get(value, value) for value in node.output]
        ends = {one.name: one for one in graph.output}
        for declared in self._declared:
            entry = ends[public[declared.name]] if declared.name in public else graph.value_info.add(name=declared.name)
            entry.type.CopyFrom(declared.type)
        opsets = [helper.make_opsetid(domain, version) for domain, version in _OPSETS.items()]
        path.write_bytes(helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION).SerializeToString())

    def _fresh(self, stem: str) -> Value:
        return f"{stem}_{next(self._serial)}"

    def _store(self, array: Array, name: str) -> onnx.TensorProto:
        with self._weights.open("ab") as file:
            file.write(bytes(-file.tell() % _ALIGNMENT))
            place = {"location": self._weights.name, "offset": file.tell(), "length": array.nbytes}
            file.write(array.reshape(-1).view(np.uint8).data)
        return onnx.TensorProto(
            name=name,
            dims=array.shape,
            data_type=element_type(array.dtype),
            data_location=onnx.TensorProto.EXTERNAL,
            external_data=[onnx.StringStringEntryProto(key=key, value=str(value)) for key, value in place.items()],
        )


def element_type(dtype: DTypeLike) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def _untyped(names: Sequence[str]) -> list[onnx.ValueInfoProto]:
    return [onnx.ValueInfoProto(name=name) for name in names]
