"""Splits a graph that runs in a loop into what is the same in each round and what is not."""

from collections.abc import Collection

from hearsee.graphs.rewrites.walk import Outputs, rewrite
from hearsee.graphs.tensor import FLOAT, Tensor, ordered

_CHEAP = ("Input", "Expand", "Reshape")  # handing these over would save nothing


def hoisted(outputs: Outputs, changing: Collection[Tensor]) -> tuple[Outputs, list[Tensor], Outputs]:
    """What can be computed beforehand, the inputs that stand for it, and the outputs computed from those."""
    moving, constants = set(changing), set[Tensor]()
    for one in ordered(outputs.values()):
        operands = [operand for operand in one.inputs if operand]
        if moving.intersection(operands):
            moving.add(one)
        elif one.kind not in ("Input", "Sizes") and constants.issuperset(operands):  # the runtime folds those
            constants.add(one)
    steady = [
        one
        for one in ordered(outputs.values())
        if one not in moving and one not in constants and one.dtype == FLOAT and one.kind not in _CHEAP
    ]
    used = {operand for one in ordered(outputs.values(), set(steady)) for operand in one.inputs}
    before = {f"hoisted{number}": one for number, one in enumerate(one for one in steady if one in used)}
    inputs = {one: Tensor("Input", (), one.dtype, one.shape, {"name": name}) for name, one in before.items()}
    return before, list(inputs.values()), rewrite(outputs, [], inputs)
