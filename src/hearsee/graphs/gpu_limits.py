"""The parts of a graph that a GPU cannot be given."""

from collections.abc import Iterable
from pathlib import Path

import onnx

from hearsee.engine.gpu import BUFFER_BYTES
from hearsee.graphs.demands import is_of_axes
from hearsee.graphs.sizes import Dim, bounds, product
from hearsee.graphs.tensor import Tensor, ordered


def outgrowing(outputs: Iterable[Tensor]) -> list[Dim]:
    """Bytes of the tensors that may be too large for a GPU's buffers."""
    totals = dict.fromkeys(product(one.shape) * one.dtype.itemsize for one in ordered(outputs))
    return [one for one in totals if is_of_axes(one) and bounds(one)[1] > BUFFER_BYTES]


def unfit_for_gpu(path: Path) -> list[str]:
    """The nodes that the WebGPU plug-in accepts, and then fails on or, for TopK among infinities, gets wrong."""

    def is_unfit(node: onnx.NodeProto) -> bool:
        attributes = {one.name: one for one in node.attribute}
        if node.op_type == "Conv":
            is_solid = "kernel_shape" in attributes and len(attributes["kernel_shape"].ints) == 3
            return is_solid and "group" in attributes and attributes["group"].i > 1
        if node.op_type == "Resize":
            return "antialias" in attributes and attributes["antialias"].i == 1
        return node.op_type == "TopK" or (node.op_type == "MaxPool" and len(node.output) > 1)

    return [node.name for node in onnx.load(path, load_external_data=False).graph.node if is_unfit(node)]
