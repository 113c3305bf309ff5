"""From a method to a graph, and to the signature that its operators really allow."""

import itertools
from dataclasses import dataclass, replace
from typing import Any

from hearsee.graphs import demands
from hearsee.graphs.demands import Demand
from hearsee.graphs.faults import UnsupportedError
from hearsee.graphs.rewrites.accuracy import with_exact_sigmoids
from hearsee.graphs.sizes import Dim, Size, bounds, evaluate, leaves
from hearsee.graphs.tensor import LONG, Tensor, ordered, tensor, working
from hearsee.pte.declarations import declared_signature
from hearsee.pte.file import PteFile, dtype_named
from hearsee.pte.frame import Buffer, Frame, Step
from hearsee.pte.portable import Interpreter
from hearsee.pte.signature import Axis, Signature, Slot, axis_name, symbol
from hearsee.pte.support import missing

_MOST_PASSES = 8  # each works with what the one before it learnt of the axes; two are usual


@dataclass(frozen=True)
class Translation:
    signature: Signature
    inputs: list[Tensor]  # the tensors among the method's inputs, and then its buffers
    outputs: dict[str, Tensor]  # `output0` and so on, except for constant numbers; and each buffer's `next_` values
    buffers: list[Buffer]
    steps: list[Step]


def translate(file: PteFile, name: str) -> Translation:
    if lacking := missing(file, name):
        raise UnsupportedError(", ".join(lacking))
    plan, declared = file.plans[name], declared_signature(file, name)
    known, left = _solved({key: symbol(key, axis) for key, axis in declared.axes.items()}, list(declared.demands))
    for _ in range(_MOST_PASSES):
        used, frame = known, Frame(file)
        inputs = [_input(index, slot, used) for index, slot in enumerate(declared.inputs)]
        with demands.noting() as noted:
            results = Interpreter(frame, plan, dict(zip(plan.inputs, inputs, strict=True))).outputs()
        known, left = _solved(used, [*left, *noted])
        if known == used:
            break
    else:
        raise UnsupportedError("a way to settle which axes of its inputs are dynamic")
    outputs = {
        f"output{index}": one if isinstance(one, Tensor) else tensor(one, LONG)
        for index, one in enumerate(results)
        if isinstance(one, Tensor | Size)
    }
    outputs |= {f"next_{one.name}": one.after for one in frame.buffers if one.after is not one.before}
    outputs = with_exact_sigmoids(outputs) or {"nothing": tensor(0, LONG)}  # a graph must have an output
    signature = _signature(declared, known, left, results, _table_rows(list(outputs.values())))
    tensors = [one for one in inputs if isinstance(one, Tensor)] + [one.before for one in frame.buffers]
    return Translation(signature, tensors, outputs, frame.buffers, frame.steps)


def _input(index: int, slot: Slot, known: dict[str, Dim]) -> Any:
    if slot.shape is None:
        return slot.value
    shape = tuple(known[axis_name(index, axis)] for axis in range(len(slot.shape)))
    return Tensor("Input", (), working(dtype_named(slot.dtype)), shape, {"name": f"input{index}"})


def _solved(known: dict[str, Dim], pending: list[Demand]) -> tuple[dict[str, Dim], list[Demand]]:
    """Each axis in terms of as few as possible, and the demands that this does not yet meet."""
    found = known
    while True:
        pending = list(dict.fromkeys(replace(one, size=evaluate(one.size, found)) for one in pending))
        if any(isinstance(one.size, int) and not one.holds({}) for one in pending):
            raise ValueError("its operators demand sizes that contradict each other")
        pending = [one for one in pending if isinstance(one.size, Size) and (one.exact or bounds(one.size)[0] < 0)]
        if not (found := demands.conclusion(pending)):
            return known, pending
        for name, size in found.items():  # a tied axis passes its bounds on
            low, high = bounds(known[name])
            pending += [Demand(size - int(low), False), Demand(int(high) - size, False)]
        known = {name: evaluate(size, found) for name, size in known.items()}


def _signature(
    declared: Signature, known: dict[str, Dim], left: list[Demand], results: list[Any], rows: dict[str, int]
) -> Signature:
    axes, ties = declared.axes, []
    for name, size in known.items():
        own = [atom for atom in leaves(size) if atom.text == name]
        alone = [one for one in left if set(leaves(one.size)) == set(own)]
        allowed = demands.allowed_sizes(own[0], alone) if own and alone else []
        low, high = map(int, bounds(size))
        axes[name] = _narrowed(axes[name], low, high, allowed)
        if isinstance(size, Size) and not own:
            ties.append((name, size))
    inputs = tuple(
        replace(slot, rows=rows.get(f"input{index}")) for index, slot in enumerate(declared.with_axes(axes).inputs)
    )
    outputs = tuple(_output(slot, result) for slot, result in zip(declared.outputs, results, strict=True))
    return Signature(inputs, outputs, tuple(ties), tuple(left))


def _narrowed(axis: Axis, low: int, high: int, allowed: list[int]) -> Axis:
    """The declared axis within these bounds, and with the step of the `allowed` sizes if they have one."""
    if axis.choices:
        choices = tuple(one for one in axis.choices if low <= one <= high)
        return Axis(choices[0], choices[-1], 1, choices)
    gaps = {b - a for a, b in itertools.pairwise(allowed)}
    step = gaps.pop() if len(gaps) == 1 and allowed[0] == low else 1
    if axis.step > 1:
        low, step = low + (axis.low - low) % axis.step, axis.step
    return Axis(low, high - (high - low) % step, step if low < high else 1)


def _output(slot: Slot, result: Any) -> Slot:
    if slot.shape is None:
        return slot if isinstance(result, Tensor | Size) else replace(slot, value=result)
    return replace(slot, shape=tuple(map(_output_axis, slot.shape, result.shape)))


def _output_axis(declared: Axis, size: Dim) -> Axis:
    """The tighter of each bound. A size that may be 0 is so whatever the file declares."""
    low, high = bounds(size)
    return Axis(int(min(max(low, declared.low), declared.high)) if low > 0 else 0, int(min(high, declared.high)))


def _table_rows(outputs: list[Tensor]) -> dict[str, int]:
    """For inputs whose values are rows of an embedding, the number of rows."""
    rows: dict[str, int] = {}
    for one in ordered(outputs):
        if one.attributes.get("is_embedding") and isinstance(count := one[0].shape[0], int):
            source = one[1]
            while source.kind in ("Cast", "Reshape", "Transpose"):
                source = source[0]
            if source.kind == "Input":
                rows[source.attributes["name"]] = min(count, rows.get(source.attributes["name"], count))
    return rows
