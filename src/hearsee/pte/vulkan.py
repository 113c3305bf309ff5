"""Translates a Vulkan delegate: a chain of PyTorch operators, whose tensors are declared at their largest sizes."""

from collections import Counter
from typing import Any

from hearsee.graphs.faults import UnsupportedError
from hearsee.graphs.tensor import Tensor, constant
from hearsee.media.arrays import Array
from hearsee.pte import operators
from hearsee.pte.contents import shader_name
from hearsee.pte.file import Declared, plain_value
from hearsee.pte.flat import Table, part
from hearsee.pte.frame import Buffer, Frame, Step, as_declared
from hearsee.pte.operators.scalars import item


def input_count(graph: Table) -> int:
    return len(graph.input_ids)


def takes_sizes(graph: Table) -> bool:
    return any(graph.values[place].value.kind != "VkTensor" for place in graph.input_ids)


def translate(frame: Frame, graph: Table, data: memoryview, inputs: list[Any]) -> list[Any]:
    return _Chain(frame, graph, data).outputs(inputs)


class _Chain:
    def __init__(self, frame: Frame, graph: Table, data: memoryview) -> None:
        self._frame, self._graph, self._data = frame, graph, data
        self._values: dict[int, Any] = {}
        self._buffers: dict[int, Buffer] = {}
        self._kept: set[int] = set()

    def outputs(self, inputs: list[Any]) -> list[Any]:
        for place, value in zip(self._graph.input_ids, inputs, strict=True):
            is_size = self._entry(place).kind == "SymInt" and isinstance(value, Tensor)
            self._values[place] = item(None, value) if is_size else value
        steps = [(shader_name(step.name), step.args[:-1], step.args[-1]) for step in self._graph.chain]
        self._kept = self._written_again(steps)
        for name, places, result in steps:
            results = self._entry(result).items if self._entry(result).kind == "ValueList" else [result]
            given = operators.call(name, self._declared(results[0]), [self._read(place) for place in places])
            for place, value in operators.destinations(name, places, results, given):
                self._write(place, value, name)
                if isinstance(value, Tensor) and value.data is None and self._declared(place):
                    self._frame.steps.append(Step(name, self._values[place], self._entry(place).datatype == "FLOAT16"))
        return [self._read(place) for place in self._graph.output_ids]

    def _written_again(self, steps: list[tuple[str, list[int], int]]) -> set[int]:
        """A buffer that the delegate keeps itself is a constant, or a copy of one, that an operator then overwrites."""
        writes = Counter(result for _, _, result in steps)
        changed = {places[one] for name, places, _ in steps for one in operators.changed_arguments(name)}
        if changed & set(self._graph.input_ids):
            raise UnsupportedError("a Vulkan delegate that changes its input in place")
        constants = {place for place in writes if self._declared(place) and self._entry(place).constant_id >= 0}
        return changed | constants | {place for place, count in writes.items() if count > 1}

    def _entry(self, place: int) -> Table:
        return self._graph.values[place].value  # type: ignore[no-any-return]

    def _declared(self, place: int) -> Declared | None:
        """With float32 for float16, which the exporter writes for every float tensor if it is asked to."""
        if (entry := self._entry(place)).kind != "VkTensor":
            return None
        return Declared(entry.datatype.lower().replace("float16", "float32"), tuple(entry.dims), is_static=False)

    def _read(self, place: int) -> Any:
        if place in self._values:
            return self._values[place]
        entry = self._entry(place)
        if entry.kind == "ValueList":
            return [self._read(one) for one in entry.items]
        if entry.kind == "VkTensor":
            self._write(place, constant(self._stored(entry)), "a constant")
            return self._values[place]
        value = entry.items if entry.kind == "IntList" else plain_value(entry)
        # Before 1.6 the exporter stores 1, 1.0 and True only once, as whichever it met first.
        is_whole = isinstance(value, int | float) and abs(value) < 1 << 31 and value == int(value)
        return int(value) if is_whole and str(value) != "-0.0" else value

    def _stored(self, tensor: Table) -> Array:
        if tensor.constant_id < 0:
            raise ValueError("a Vulkan tensor is read before it is written")
        place = self._graph.constants[tensor.constant_id]
        key, declared = place.named_key, Declared(tensor.datatype.lower(), tuple(tensor.dims))
        return declared.array(
            self._frame.file.data(key) if key else part(self._data, place.offset, place.length, "a constant")
        )

    def _write(self, place: int, value: Any, by: str) -> None:
        if value is not None and (declared := self._declared(place)):
            value = as_declared(value, declared, by)
            if place in self._buffers:
                self._buffers[place].after = value
            elif place in self._kept and value.data is not None:
                self._buffers[place] = self._frame.buffer(f"delegate_{len(self._frame.buffers)}", declared, value.data)
                value = self._buffers[place].before
        self._values[place] = value
