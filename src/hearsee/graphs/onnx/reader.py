"""Follows a graph's nodes, with tensors in place of values."""

from collections.abc import Mapping
from pathlib import Path

import onnx
from onnx import helper, numpy_helper

from hearsee.errors import ModelError, cause
from hearsee.graphs.demands import noting
from hearsee.graphs.faults import UnsupportedError
from hearsee.graphs.onnx.operators import read_node
from hearsee.graphs.onnx.shapes import worked_out
from hearsee.graphs.tensor import FLOAT, Tensor, constant

UNREAD = "Unread"  # the kind of a tensor whose operator is not in the table, and of all that follows from one


def load_model(path: Path) -> onnx.ModelProto:
    try:
        with path.open("rb") as file:
            if (head := file.read(40)).startswith(b"version https://git-lfs"):
                raise ModelError(f"{path}: is a Git LFS pointer, not the model; fetch it with `git lfs pull`")
        if not head:
            raise ModelError(f"{path}: is empty")
        return onnx.load(path, format="protobuf")
    except ModelError:
        raise
    except OSError as error:
        raise ModelError(f"{path}: {cause(error)}") from error
    except Exception as error:  # those of protobuf and of the checker share no base class
        raise ModelError(f"{path}: is not a whole ONNX file: {cause(error)}") from error


def inputs_of(model: onnx.ModelProto) -> list[onnx.ValueInfoProto]:
    """Older files list their weights as inputs too."""
    weights = {one.name for one in model.graph.initializer}
    return [one for one in model.graph.input if one.name not in weights]


@noting()
def read_tensors(model: onnx.ModelProto, inputs: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Every tensor by its name, each after its inputs. Half precision becomes float32."""
    tensors = {one.name: constant(numpy_helper.to_array(one)) for one in model.graph.initializer} | dict(inputs)
    for proto in model.graph.node:
        kind, operands = proto.op_type, [tensors[name] if name else None for name in proto.input]
        settings = {one.name: helper.get_attribute_value(one) for one in proto.attribute}
        try:
            if proto.domain or any(one and one.kind == UNREAD for one in operands):
                raise UnsupportedError(kind)
            found = worked_out(kind, operands, settings)
            results = [found] if found else read_node(kind, operands, settings, len(proto.output))
        except UnsupportedError:
            results = [Tensor(UNREAD, tuple(operands), FLOAT, (), {"operator": kind})] * len(proto.output)
        tensors |= zip(proto.output, results, strict=True)
    return tensors
