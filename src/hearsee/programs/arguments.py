"""Checks the arguments of a call against a signature, and makes up arguments that pass."""

import operator
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from hearsee.errors import InputError
from hearsee.graphs.sizes import evaluate, leaves
from hearsee.media.arrays import Array
from hearsee.pte.file import dtype_named
from hearsee.pte.signature import Axis, Signature, Slot, axis_name

Sizes = dict[str, int]  # of the inputs' axes, by name
_MOST_REMEMBERED = 4096


class ArgumentChecker:
    """Remembers the shapes and dtypes that have passed, since checking takes longer than a small model does."""

    def __init__(self, signature: Signature, label: str) -> None:
        self._signature, self._label = signature, label
        self._tables = [(index, slot.rows) for index, slot in enumerate(signature.inputs) if slot.rows]
        self._passed: dict[object, Sizes] = {}

    def __call__(self, arguments: Sequence[Any]) -> tuple[Sequence[Any], Sizes]:
        """The arguments with tensors as contiguous arrays, and their sizes."""
        key = tuple([(one.shape, one.dtype, one.strides) if type(one) is np.ndarray else None for one in arguments])
        if (sizes := self._passed.get(key)) is None:
            given, (arguments, sizes) = arguments, _checked(self._signature, arguments, self._label)
            is_unchanged = None not in key and all(map(operator.is_, given, arguments))
            if is_unchanged and len(self._passed) < _MOST_REMEMBERED:
                self._passed[key] = sizes
        for index, rows in self._tables:
            if (ids := arguments[index]).size and not 0 <= ids.min() <= ids.max() < rows:
                worst = ids.min() if ids.min() < 0 else ids.max()
                raise InputError(f"{self._label}: input {index} must hold ids from 0 to {rows - 1}, not {worst}")
        return arguments, sizes


def _checked(signature: Signature, arguments: Sequence[Any], label: str) -> tuple[list[Any], Sizes]:
    if len(arguments) != len(signature.inputs):
        wanted = f"{len(signature.inputs)} input{'s' * (len(signature.inputs) != 1)}"
        raise InputError(f"{label}: takes {wanted} ({', '.join(map(str, signature.inputs))}), not {len(arguments)}")
    values: list[Any] = []
    sizes: Sizes = {}
    for index, (slot, argument) in enumerate(zip(signature.inputs, arguments, strict=True)):
        where = f"{label}: input {index}"
        values.append(_fixed_value(slot, argument, where) if slot.shape is None else _array(slot, argument, where))
        if slot.shape is not None:
            sizes |= {axis_name(index, axis): size for axis, size in enumerate(values[-1].shape)}
    if fault := _fault(signature, sizes):
        raise InputError(f"{label}: {fault}")
    return values, sizes


def sizes_at(signature: Signature, share: float, most_growth: int | None = None) -> Sizes:
    """Valid sizes, that share of the way from the smallest to the largest, or the nearest valid ones above."""
    axes = signature.axes
    for more in (*range(64), *(1 << power for power in range(6, 32))):
        sizes = {}
        for name, axis in axes.items():
            place = round(share * (len(axis.sizes) - 1))
            sizes[name] = axis.sizes[min(min(place, most_growth or place) + more, len(axis.sizes) - 1)]
        sizes |= {name: evaluate(size, sizes) for name, size in signature.ties}
        if not _fault(signature, sizes) and all(size in axes[name].sizes for name, size in sizes.items()):
            break
    return sizes


def made_up(signature: Signature, sizes: Mapping[str, int], whole: int = 1) -> list[Any]:
    """Floats lie in 0..1, as pixels do, and token ids anywhere in their table. Other integers are `whole`."""
    random = np.random.default_rng(0)

    def tensor(index: int, slot: Slot) -> Array:
        shape, dtype = [sizes[axis_name(index, axis)] for axis in range(len(slot.shape or ()))], dtype_named(slot.dtype)
        if dtype.itemsize == 1 and dtype.kind in "iu" and not slot.rows:  # pixels, or quantised values
            return random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype.type, endpoint=True)
        if dtype.kind in "iub":
            return (random.integers(0, slot.rows, shape) if slot.rows else np.full(shape, whole)).astype(dtype)
        return np.asarray(0.05 + 0.95 * random.random(shape, np.float32)).astype(dtype)

    return [slot.value if slot.shape is None else tensor(index, slot) for index, slot in enumerate(signature.inputs)]


def _array(slot: Slot, argument: Any, where: str) -> Array:
    dtype, axes = dtype_named(slot.dtype), slot.shape or ()
    try:
        array = np.asarray(argument)
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"{where} must be an array of {slot}: {error}") from error
    if isinstance(argument, list | tuple | int | float) and not isinstance(argument, np.generic):  # these have no dtype
        with np.errstate(all="ignore"):
            typed = array.astype(dtype) if array.dtype.kind in "biuf" else array
        array = typed if dtype.kind not in "biu" or np.array_equal(typed, array) else array
    if array.dtype.name != dtype.name:
        raise InputError(f"{where} must be {dtype.name}, not {array.dtype.name}")
    if array.ndim != len(axes):
        raise InputError(f"{where} must have {len(axes)} axes, as in {slot}, not the shape {list(array.shape)}")
    for axis, (size, allowed) in enumerate(zip(array.shape, axes, strict=True)):
        if size not in allowed.sizes:
            raise InputError(f"{where}, axis {axis} must be {_in_words(allowed)}, not {size}; the input is {slot}")
    return np.asarray(array, dtype, order="C")


def _fixed_value(slot: Slot, argument: Any, where: str) -> Any:
    if np.ndim(argument) or argument != slot.value:
        raise InputError(
            f"{where} was fixed at {slot.value!r} when the model was exported, and cannot be anything else"
        )
    return slot.value


def _fault(signature: Signature, sizes: Sizes) -> str:
    for name, size in signature.ties:
        if sizes[name] != (due := evaluate(size, sizes)):
            index, _, axis = name.removeprefix("input").removesuffix("]").partition(".shape[")
            return f"input {index}, axis {axis} must be {due}, as {size} is, not {sizes[name]}"
    for demand in signature.demands:
        if not demand.holds(sizes):
            given = ", ".join(f"{atom.text} is {sizes[atom.text]}" for atom in sorted(set(leaves(demand.size))))
            return f"the sizes must satisfy {demand}, but {given}"
    return ""


def _in_words(axis: Axis) -> str:
    if axis.choices:
        return f"one of {', '.join(map(str, axis.choices))}"
    steps = f" in steps of {axis.step}" if axis.step > 1 else ""
    return str(axis.low) if axis.low == axis.high else f"from {axis.low} to {axis.high}{steps}"
