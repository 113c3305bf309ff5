"""Applies rules to a graph, from its inputs on, and merges tensors that are computed alike."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace

from hearsee.graphs.tensor import Tensor, ordered

Outputs = dict[str, Tensor]
Rule = Callable[[Tensor], Tensor | None]  # a better way to compute a tensor, whose inputs have had their turn

ELEMENTWISE = {
    *("Add", "Sub", "Mul", "Div", "Pow", "Min", "Max", "Mod", "Where", "Clip", "Cast", "And", "Or", "Not"),
    *("Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual", "Abs", "Neg", "Sqrt", "Reciprocal", "Exp", "Log"),
    *("Sin", "Cos", "Erf", "Floor", "Ceil", "Round", "Relu", "LeakyRelu", "PRelu", "Elu", "Sigmoid", "HardSigmoid"),
    *("Tanh", "Softplus", "Gelu", "com.microsoft.QuickGelu", "QuantizeLinear", "DequantizeLinear"),
}
_COMPARED_BYTES = 256  # larger constants count as different


def rewrite(outputs: Outputs, rules: Sequence[Rule], substitutes: Mapping[Tensor, Tensor] = {}) -> Outputs:
    """`substitutes` take the place of tensors of the graph as it is given."""
    settled: dict[Tensor, Tensor] = {}
    alike: dict[Hashable, Tensor] = {}

    def settle(root: Tensor) -> Tensor:
        for old in ordered([root], settled):
            if old in settled:
                continue
            inputs = tuple(one and settled[one] for one in old.inputs)
            new = old if inputs == old.inputs else replace(old, inputs=inputs)
            if old in substitutes:
                new = settle(substitutes[old])
            elif (key := _identity(new)) in alike:
                new = alike[key]
            else:
                better = next((found for rule in rules if (found := rule(new)) and _identity(found) != key), None)
                alike[key] = new = settle(better) if better else new
            settled[old] = settled[new] = new
        return settled[root]

    return {name: settle(tensor) for name, tensor in outputs.items()}


def users_in(outputs: Outputs) -> dict[Tensor, list[Tensor | None]]:
    """None stands for the graph's outputs."""
    users: dict[Tensor, list[Tensor | None]] = defaultdict(list, {one: [None] for one in outputs.values()})
    for tensor in ordered(outputs.values()):
        for one in filter(None, set(tensor.inputs)):
            users[one].append(tensor)
    return users


def is_elementwise(x: Tensor) -> bool:
    return x.kind in ELEMENTWISE and "axis" not in x.attributes


def number_in(x: Tensor) -> float | None:
    """Of a tensor that is one constant number throughout."""
    x = x[0] if x.kind == "Expand" else x
    return float(x.data.item()) if x.data is not None and x.data.size == 1 else None


def _identity(x: Tensor) -> Hashable:
    if x.data is None:
        return x.kind, x.inputs, x.dtype, repr(x.attributes)
    return (x.dtype, x.data.dtype, x.shape, x.data.tobytes()) if x.data.nbytes <= _COMPARED_BYTES else x
