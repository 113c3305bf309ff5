"""Turns a graph to float16 arithmetic, for a GPU. It takes and gives float32 as before."""

from dataclasses import replace

import numpy as np

from hearsee.graphs.rewrites.walk import Outputs
from hearsee.graphs.tensor import FLOAT, Tensor, node, ordered

_HALF = np.dtype(np.float16)


def in_float16(outputs: Outputs) -> Outputs:
    """It comes after all other rewrites, which know only float32."""
    new: dict[Tensor, Tensor] = {}
    for x in ordered(outputs.values()):
        if x.kind == "Input":
            new[x] = node("Cast", [x], x.shape, _HALF) if x.dtype == FLOAT else x
            continue
        operands = [one and new[one] for one in x.inputs]
        if x.kind == "Resize":  # its factors are always float32
            operands[2] = x.inputs[2]
        new[x] = replace(x, inputs=tuple(operands), dtype=_HALF if x.dtype == FLOAT else x.dtype)
    return {name: node("Cast", [new[x]], x.shape, FLOAT) if x.dtype == FLOAT else new[x] for name, x in outputs.items()}
