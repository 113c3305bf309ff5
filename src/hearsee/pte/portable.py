"""Follows a method's instructions, with tensors of a graph in place of its values."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from hearsee.graphs.faults import UnsupportedError
from hearsee.graphs.movement import inverse, reshape, transpose
from hearsee.graphs.tensor import Tensor, constant, working
from hearsee.pte import operators, vulkan, xnnpack
from hearsee.pte.contents import XNNPACK, delegate_graph, instructions, kernel_name
from hearsee.pte.file import Declared, is_external, plain_value
from hearsee.pte.flat import Table
from hearsee.pte.frame import Buffer, Frame, Step, as_declared

Address = tuple[int, int]  # the number of a planned memory, and an offset in it

_LISTS = ("IntList", "TensorList", "OptionalTensorList")  # their items are the numbers of other values
_SHARED_MEMORY = 2  # where the exporter's `share_mutable_buffers` puts the buffers of all methods


class Interpreter:
    """A static view has no instruction: it is a second value at the same address. So memory is followed too."""

    def __init__(self, frame: Frame, plan: Table, inputs: Mapping[int, Any]) -> None:
        self._frame, self._plan = frame, plan
        self._values: dict[int, Any] = {}
        self._memory: dict[Address, Tensor | None] = {}  # None for a result that hearsee does not compute
        self._buffers: dict[Address, Buffer] = {}
        for place, value in inputs.items():
            self._write(place, value, "the caller")

    def outputs(self) -> list[Any]:
        for step in instructions(self._plan):
            if step.kind == "KernelCall":
                self._call_kernel(kernel_name(self._plan.operators[step.op_index]), step.args)
            elif step.kind == "DelegateCall":
                self._call_delegate(self._plan.delegates[step.delegate_index], step.args)
            elif step.kind == "MoveCall":
                self._values[step.move_to] = self._read(step.move_from)
        return [self._read(place) for place in self._plan.outputs]

    def _call_kernel(self, name: str, places: list[int]) -> None:
        """The places of the arguments are followed by those of the `out` arguments, and then by the result's."""
        *places, last = places
        results = self._members(last)
        while places[1:] and set(self._members(places[-1]) or [-1]) <= set(results):
            places.pop()
        given = operators.call(name, self._declared(results[0]), [self._read(place) for place in places])
        for place, value in operators.destinations(name, places, results, given):
            self._write(place, value, name)
            if value is not None and (declared := self._declared(place)):
                self._frame.steps.append(Step(name, self._values[place], declared.dtype_name == "float16"))

    def _call_delegate(self, delegate: Table, places: list[int]) -> None:
        backend = xnnpack if delegate.id == XNNPACK else vulkan
        graph, data = delegate_graph(self._frame.file, delegate)
        tensors = [place for place in places if self._declared(place)]  # a graph may leave out sizes that it is given
        # A delegate sees memory, so a channels-last tensor has its channels last there.
        orders = {place: declared.order for place in places if (declared := self._declared(place)) and declared.order}
        inputs = [
            transpose(self._read(place), orders[place]) if place in orders else self._read(place)
            for place in (places if backend is vulkan and vulkan.takes_sizes(graph) else tensors)[
                : backend.input_count(graph)
            ]
        ]
        outputs = backend.translate(self._frame, graph, data, inputs)
        for place, value in zip(places[len(places) - len(outputs) :], outputs, strict=True):
            self._write(place, transpose(value, inverse(orders[place])) if place in orders else value, delegate.id)

    def _entry(self, place: int) -> Table:
        if place < 0:
            raise IndexError(f"a value has the number {place}")
        return self._plan.values[place].val  # type: ignore[no-any-return]

    def _members(self, place: int) -> Sequence[int]:
        return self._entry(place).items if self._entry(place).kind == "TensorList" else [place]

    def _declared(self, place: int) -> Declared | None:
        return Declared.of(entry) if (entry := self._entry(place)).kind == "Tensor" else None

    def _read(self, place: int) -> Any:
        entry = self._entry(place)
        if entry.kind == "Tensor":
            return self._tensor(place, entry, Declared.of(entry))
        if place in self._values:
            return self._values[place]
        if entry.kind not in _LISTS:
            return plain_value(entry)
        if any(item >= 0 and self._entry(item).kind in _LISTS for item in entry.items):
            raise ValueError("a list holds a list")
        return [self._read(item) if item >= 0 else None for item in entry.items]

    def _tensor(self, place: int, entry: Table, declared: Declared) -> Tensor:
        if (address := _address(entry)) and declared.is_static:
            if address not in self._memory:
                self._add_buffer(address, entry, declared)
            if held := self._memory[address]:
                if held.dtype != working(declared.dtype):
                    raise ValueError(f"value {place} reads {held.dtype} as {declared.dtype}")
                return reshape(held, declared.shape)
        elif place not in self._values:
            stored = self._frame.file.stored(entry) if declared.nbytes else declared.array(memoryview(b""))
            if stored is None:
                raise ValueError(f"value {place} is read before it is written")
            self._values[place] = constant(stored)
        if not (value := self._values.get(place)):
            raise UnsupportedError("a result that only training needs")
        return value  # type: ignore[no-any-return]

    def _add_buffer(self, address: Address, entry: Table, declared: Declared) -> None:
        """Planned memory that is read before it is written holds what the last call left there."""
        memory, offset = address
        stored = self._frame.file.stored(self._initialised.get(address, entry))
        name = f"{'shared' if memory == _SHARED_MEMORY else 'buffer'}_{memory}_{offset}_{declared.nbytes}"
        initial = None if stored is None else stored.reshape(declared.shape)
        self._buffers[address] = self._frame.buffer(name, declared, initial)
        self._memory[address] = self._buffers[address].before

    @cached_property
    def _initialised(self) -> dict[Address | None, Table]:
        tensors = (one.val for one in self._plan.values if one.val.kind == "Tensor")
        return {_address(one): one for one in tensors if one.data_buffer_idx or is_external(one)}

    def _write(self, place: int, value: Any, by: str) -> None:
        entry = self._entry(place)
        if entry.kind == "Tensor":
            value = value and as_declared(value, Declared.of(entry), by)
            if address := _address(entry):
                self._memory[address] = value
                if buffer := self._buffers.get(address):
                    buffer.after = reshape(value, buffer.before.shape)
        self._values[place] = value


def _address(tensor: Table) -> Address | None:
    """An empty tensor has none: it may share its offset with any other."""
    place = tensor.allocation_info
    return (
        (place.memory_id, place.memory_offset_high << 32 | place.memory_offset_low)
        if place and all(tensor.sizes)
        else None
    )
