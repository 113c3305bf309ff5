"""A method's signature as its file declares it: in ExecuTorch's metadata, and in `get_model_schema` if there is one."""

import json
from dataclasses import replace
from typing import Any

from hearsee.graphs.demands import Demand
from hearsee.graphs.sizes import Dim
from hearsee.pte.file import Declared, PteFile, plain_value
from hearsee.pte.flat import Table
from hearsee.pte.signature import Axis, Signature, Slot, axis_name, symbol

_SCHEMA = "get_model_schema"
_COMPANION = "get_dynamic_dims_"  # and the name of the method that it describes
_TYPES = {"Int": "int", "Double": "float", "Bool": "bool", "String": "str", "Null": "None"}


def states_bounds(name: str) -> bool:
    """Whether a method of this name gives the bounds of other methods' axes."""
    return name == _SCHEMA or name.startswith(_COMPANION)


def declared_signature(file: PteFile, name: str, *, with_schema: bool = True) -> Signature:
    """Without a schema, any axis of a dynamic tensor may be smaller than its bound, for all that the file says."""
    plan = file.plans[name]
    inputs, outputs = (tuple(_slot(plan.values[one].val) for one in side) for side in (plan.inputs, plan.outputs))
    signature = Signature(inputs, tuple(one if one.shape is not None else Slot(one.dtype) for one in outputs))
    if not with_schema:
        return signature
    try:
        schema = _schema(file, name)
        return _with_schema(signature, schema) if schema else _with_companion(file, name, signature)
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        error.add_note(f"{_SCHEMA}, for {name}")
        raise


def _slot(value: Table) -> Slot:
    if value.kind != "Tensor":
        return Slot(_TYPES[value.kind], value=plain_value(value)) if value.kind in _TYPES else Slot(value.kind)
    tensor = Declared.of(value)
    return Slot(
        tensor.dtype_name, tuple(Axis(size if tensor.is_static else min(size, 1), size) for size in tensor.shape)
    )


def _schema(file: PteFile, name: str) -> Any:
    """A bundle's component may list its one method under the component's name."""
    if _SCHEMA not in file.plans or not (results := file.constant_results(file.plans[_SCHEMA])):
        return None
    methods = json.loads(results[0])
    if name == "forward" and name not in methods:
        name = next((one for one in methods if one not in file.plans and one in file.path.stem), name)
    return methods.get(name)


def _with_companion(file: PteFile, name: str, signature: Signature) -> Signature:
    """Before the schema, a method of its own gave a (min, max, step) row for each axis of each input tensor."""
    companion = file.plans.get(_COMPANION + name)
    if not companion or not (tables := file.constant_results(companion)):
        return signature
    shapes = iter(tuple(Axis(*row) for row in table.reshape(-1, 3).tolist()) for table in tables)
    return replace(
        signature,
        inputs=tuple(one if one.shape is None else _within(one, next(shapes, ())) for one in signature.inputs),
    )


def _with_schema(signature: Signature, schema: Any) -> Signature:
    def slots(declared: tuple[Slot, ...], stated: list[Any]) -> tuple[Slot, ...]:
        if len(declared) != len(stated):
            raise ValueError(f"it lists {len(stated)} values where the method has {len(declared)}")
        pairs = zip(declared, stated, strict=True)
        return tuple(one if one.shape is None else _within(one, tuple(map(_axis, its["shape"]))) for one, its in pairs)

    signature = Signature(slots(signature.inputs, schema["inputs"]), slots(signature.outputs, schema["outputs"]))
    tensors = [index for index, slot in enumerate(signature.inputs) if slot.shape is not None]

    def size(place: Any) -> Dim:
        name = axis_name(tensors[place["tensorIdx"]], place["dimIdx"])
        return symbol(name, signature.axes[name])

    gaps: list[Dim] = []
    for rule in schema.get("runtimeConstraints", []):
        places = rule["dims"] if rule["kind"] == "equality" else [rule["dimLhs"], rule["dimRhs"]]
        first, *others = [size(place) for place in places if place["paramSide"] == "input"] or [0]
        factor, offset = map(int, rule.get("coefficients", (1, 0)))
        gaps += [first - (other * factor + offset) for other in others]
    return replace(signature, demands=tuple(Demand(gap, True) for gap in gaps if gap != 0))


def _axis(stated: Any) -> Axis:
    if stated["kind"] == "enum":
        choices = tuple(sorted(map(int, stated["choices"])))
        return Axis(choices[0], choices[-1], 1, choices)
    if stated["kind"] == "constant":
        return Axis(int(stated["value"]), int(stated["value"]))
    low, high, step = (int(stated["range"][key]) for key in ("min", "max", "step"))
    return Axis(low, high, step)


def _within(slot: Slot, shape: tuple[Axis, ...]) -> Slot:
    declared = slot.shape or ()
    is_static = all(one.low == one.high for one in declared)  # then the runtime takes no other size, whatever is said
    fits = all(
        0 <= b.low <= b.high and a.low <= b.high <= a.high and b.step > 0 for a, b in zip(declared, shape, strict=False)
    )
    if len(declared) != len(shape) or not fits:
        raise ValueError(f"it gives {replace(slot, shape=shape)} for a tensor that was exported as {slot}")
    return slot if is_static else replace(slot, shape=shape)
