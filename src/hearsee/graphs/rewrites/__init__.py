"""Rewrites that keep a graph's results and make it faster. The runtime's own optimiser follows them."""

from typing import Literal

from hearsee.graphs.demands import noting
from hearsee.graphs.rewrites import convolutions, fusions, integers, layout, sparse
from hearsee.graphs.rewrites.walk import Outputs, rewrite

# "standard" is plain ONNX. The others also take ONNX Runtime's own operators, where that device has them.
Target = Literal["cpu", "gpu", "standard"]


@noting()  # whatever the rules demand of sizes follows from what the operators did
def rewritten(outputs: Outputs, target: Target) -> Outputs:
    outputs = rewrite(outputs, [*layout.RULES, *fusions.STANDARD])
    if target == "cpu":
        outputs = rewrite(outputs, [*layout.RULES, *integers.RULES, *convolutions.RULES, *fusions.CONTRIBUTED])
        for find in (sparse.only_picked_cells, convolutions.split_outputs):
            outputs = rewrite(outputs, layout.RULES, find(outputs))
        outputs = rewrite(outputs, [integers.unsigned_weights])
    if target == "gpu":
        outputs = rewrite(outputs, [*layout.RULES, *fusions.CONTRIBUTED])
    return rewrite(outputs, layout.LAST)
