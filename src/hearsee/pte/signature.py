"""What a method takes and gives. A warm start reads it from the cache, and checks every call against it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from hearsee.graphs import sizes
from hearsee.graphs.demands import Demand
from hearsee.graphs.sizes import Dim


@dataclass(frozen=True)
class Axis:
    low: int
    high: int
    step: int = 1
    choices: tuple[int, ...] = ()  # if only these sizes are allowed

    def __str__(self) -> str:
        if self.choices:
            return "|".join(map(str, self.choices))
        span = str(self.low) if self.low == self.high else f"{self.low}..{self.high}"
        return span if self.step == 1 else f"{span} by {self.step}"

    @property
    def sizes(self) -> range | tuple[int, ...]:
        return self.choices or range(self.low, self.high + 1, self.step)


@dataclass(frozen=True)
class Slot:
    """An input or output."""

    dtype: str  # NumPy's name for a tensor; otherwise int, float, bool, str or None
    shape: tuple[Axis, ...] | None = None  # None unless it is a tensor
    value: Any = None  # the only one that it can have, unless it is a tensor
    rows: int | None = None  # of the table in which its values are looked up

    def __str__(self) -> str:
        if self.shape is None:
            return self.dtype if self.value is None or self.dtype == "str" else f"{self.dtype} {self.value}"
        return f"{self.dtype} [{', '.join(map(str, self.shape))}]"


@dataclass(frozen=True)
class Signature:
    inputs: tuple[Slot, ...]
    outputs: tuple[Slot, ...]
    ties: tuple[tuple[str, Dim], ...] = ()  # axes whose size follows from that of others
    demands: tuple[Demand, ...] = ()  # whatever else the sizes must satisfy

    def __str__(self) -> str:
        return f"({', '.join(map(str, self.inputs))}) -> ({', '.join(map(str, self.outputs))})"

    @property
    def axes(self) -> dict[str, Axis]:
        """Of all inputs, by name."""
        slots = enumerate(self.inputs)
        return {axis_name(index, axis): one for index, slot in slots for axis, one in enumerate(slot.shape or ())}

    def with_axes(self, axes: Mapping[str, Axis]) -> "Signature":
        def changed(index: int, slot: Slot) -> Slot:
            names = [axis_name(index, axis) for axis in range(len(slot.shape or ()))]
            return slot if slot.shape is None else replace(slot, shape=tuple(axes[name] for name in names))

        return replace(self, inputs=tuple(changed(*pair) for pair in enumerate(self.inputs)))

    def to_json(self) -> Any:
        def stored(slot: Slot) -> list[Any]:
            shape = None if slot.shape is None else [[one.low, one.high, one.step, one.choices] for one in slot.shape]
            return [slot.dtype, shape, slot.value, slot.rows]

        return [
            *([stored(slot) for slot in side] for side in (self.inputs, self.outputs)),
            [[name, sizes.to_json(size)] for name, size in self.ties],
            [[sizes.to_json(one.size), one.exact] for one in self.demands],
        ]

    @classmethod
    def from_json(cls, stored: Any) -> "Signature":
        def restored(dtype: str, shape: Any, value: Any, rows: int | None) -> Slot:
            axes = None if shape is None else tuple(Axis(a, b, step, tuple(only)) for a, b, step, only in shape)
            return Slot(dtype, axes, value, rows)

        inputs, outputs, ties, demands = stored
        return cls(
            tuple(restored(*slot) for slot in inputs),
            tuple(restored(*slot) for slot in outputs),
            tuple((name, sizes.from_json(size)) for name, size in ties),
            tuple(Demand(sizes.from_json(size), exact) for size, exact in demands),
        )


def axis_name(index: int, axis: int) -> str:
    return f"input{index}.shape[{axis}]"


def symbol(name: str, axis: Axis) -> Dim:
    return axis.low if axis.low == axis.high else sizes.axis(name, axis.low, axis.high)
