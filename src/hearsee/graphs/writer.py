"""Writes a graph of tensors as an ONNX file."""

from collections.abc import Mapping, Sequence
from functools import reduce
from pathlib import Path

import numpy as np

from hearsee.engine.graph import Graph, Value, element_type
from hearsee.graphs.sizes import Atom, Dim, Size, bounds
from hearsee.graphs.tensor import Tensor, ordered

_NOTES = ("limits", "outputs", "is_embedding", "rounds")  # attributes that are hearsee's own


def write(path: Path, inputs: Sequence[Tensor], outputs: Mapping[str, Tensor]) -> None:
    """The weights go into a file beside it."""
    writer = _Writer(Graph(path.with_suffix(".weights")), inputs)
    for tensor in ordered(outputs.values()):
        writer.add(tensor)
    named: dict[str, Value] = {}
    for name, tensor in outputs.items():
        value = writer.values[tensor]
        is_own = tensor.kind not in ("Input", "Constant", "Sizes") and value not in named.values()
        named[name] = value if is_own else writer.declared(writer.graph.op("Identity", value), tensor)
    writer.graph.save(path, named)


class _Writer:
    def __init__(self, graph: Graph, inputs: Sequence[Tensor]) -> None:
        self.graph = graph
        self.values = {one: graph.input(one.attributes["name"], one.dtype, _shape(one)) for one in inputs}
        self._seconds: dict[Tensor, Value] = {}
        self._sizes: dict[Dim | Atom, Value] = {}  # each is a vector of one int64

    def add(self, tensor: Tensor) -> None:
        if tensor not in self.values:
            self.values[tensor] = self._value(tensor)

    def declared(self, value: Value, tensor: Tensor) -> Value:
        self.graph.declare(value, tensor.dtype, _shape(tensor))
        return value

    def _value(self, tensor: Tensor) -> Value:
        operands = [self.values[one] if one else None for one in tensor.inputs]
        if tensor.data is not None:
            return self.graph.value(tensor.data.astype(tensor.dtype, copy=False))
        if tensor.kind == "Second":
            return self.declared(self._seconds[tensor[0]], tensor)
        if tensor.kind == "Sizes":
            self._sizes |= {
                atom: self.values[one]
                for atom, one in zip(tensor.attributes["atoms"], tensor.inputs, strict=True)
                if one
            }
            parts = [self._size(dim) for dim in tensor.attributes["dims"]]
            return self.graph.op("Concat", *parts, axis=0) if parts[1:] else parts[0]
        attributes = {name: one for name, one in tensor.attributes.items() if name not in _NOTES}
        if tensor.kind == "Cast":
            attributes["to"] = element_type(tensor.dtype)
        first, *others = self.graph.multi_op(tensor.kind, tensor.attributes.get("outputs", 1), *operands, **attributes)
        if others:
            self._seconds[tensor] = others[0]
        return self.declared(first, tensor)

    def _size(self, dim: Dim) -> Value:
        if dim not in self._sizes:
            terms = (
                [self._term(*term) for term in dim.terms.items()] if isinstance(dim, Size) else [self._term((), dim)]
            )
            self._sizes[dim] = reduce(lambda a, b: self.graph.op("Add", a, b), terms)
        return self._sizes[dim]

    def _term(self, atoms: Sequence[Atom], factor: int) -> Value:
        factors = [self._atom(atom) for atom in atoms]
        if factor != 1 or not atoms:
            factors.append(self.graph.value([int(factor)]))
        return reduce(lambda a, b: self.graph.op("Mul", a, b), factors)

    def _atom(self, atom: Atom) -> Value:
        if atom not in self._sizes:
            self._sizes[atom] = self._computed(atom)
        return self._sizes[atom]

    def _computed(self, atom: Atom) -> Value:
        op = self.graph.op
        if atom.kind == "axis":
            name, _, axis = atom.text.removesuffix("]").partition(".shape[")
            return op("Shape", name, start=int(axis), end=int(axis) + 1)
        a, b = map(self._size, atom.operands)
        if atom.kind != "//":
            return op(atom.kind.capitalize(), a, b)
        may_be_negative = min(bounds(one)[0] for one in atom.operands) < 0  # Div rounds towards zero
        return op("Div", op("Sub", a, op("Mod", a, b)) if may_be_negative else a, b)


def _shape(tensor: Tensor) -> list[int | str]:
    return [int(dim) if isinstance(dim, int | np.integer) else dim.text for dim in tensor.shape]
