"""A network as its file has it: a graph to run untouched, and its layers to rewrite."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import onnx
from onnx import numpy_helper

from hearsee.engine.optimiser import optimise
from hearsee.errors import ModelError
from hearsee.graphs.demands import noting
from hearsee.graphs.faults import blaming
from hearsee.graphs.onnx.reader import inputs_of, load_model, read_tensors
from hearsee.graphs.rewrites import layout
from hearsee.graphs.rewrites.walk import rewrite
from hearsee.graphs.tensor import FLOAT, Tensor
from hearsee.graphs.writer import write
from hearsee.pose.options import USUAL_SIZE
from hearsee.pose.yolo.about import About, Layout
from hearsee.pose.yolo.metadata import Metadata, from_onnx, from_yaml
from hearsee.pose.yolo.network import UNTOUCHED
from hearsee.pose.yolo.sources import NetworkFile
from hearsee.programs.source import Source


@dataclass(frozen=True)
class Original:
    about: About
    image: Tensor  # the input
    outputs: list[Tensor]  # empty if the layers cannot be read
    method: str = ""  # of a .pte file
    is_for_xnnpack: bool = False  # or else for portable kernels alone, so that ExecuTorch's runtime can run it


def read_original(file: NetworkFile, size: int | None, folder: Path) -> Original:
    """Writes the untouched graph into `folder`."""
    return _from_onnx(file.path, folder) if file.is_onnx else _from_pte(file, size or USUAL_SIZE, folder)


def _from_pte(file: NetworkFile, size: int, folder: Path) -> Original:
    from hearsee.pte.translation import translate

    source, metadata = Source(file.path, file.name), from_yaml(file.metadata) if file.metadata else Metadata()
    inputs = {name: source.declared(name).inputs for name, is_constant in source.is_constant.items() if not is_constant}
    shapes = {name: [axis.high for axis in its[0].shape or ()] for name, its in inputs.items() if len(its) == 1}
    if not (shapes := {name: shape for name, shape in shapes.items() if len(shape) == 4}):
        raise ModelError(f"{file.path}: is not a pose model: none of its methods takes one image")
    method = min(shapes, key=lambda name: abs(max(shapes[name][2:]) - size))
    with source.opened() as opened, noting():
        translation = translate(opened, method)
        results = [[axis.high for axis in slot.shape or ()] for slot in translation.signature.outputs]
        about = _about(file.path, metadata, shapes[method], results)
        write(folder / UNTOUCHED, translation.inputs, translation.outputs)
        outputs = rewrite(translation.outputs, layout.RULES)  # without the delegates' changes of layout
        is_for_xnnpack = all(one.id == "XnnpackBackend" for one in opened.plans[method].delegates)
    source.check_unchanged()
    return Original(about, translation.inputs[0], list(outputs.values()), method, is_for_xnnpack)


def _from_onnx(path: Path, folder: Path) -> Original:
    model = load_model(path)
    metadata = from_onnx({one.key: one.value for one in model.metadata_props}, path)
    inputs = inputs_of(model)
    if len(inputs) != 1 or len(dims := inputs[0].type.tensor_type.shape.dim) != 4:
        raise ModelError(f"{path}: is not a pose model: it does not take one image")
    for dim, usual in zip(dims, (1, 3, *(metadata.imgsz or [USUAL_SIZE] * 2)), strict=True):
        dim.dim_value = max(dim.dim_value, 0) or usual
    shape, name = [dim.dim_value for dim in dims], inputs[0].name
    del model.graph.value_info[:]  # of a dynamic export, they name the axes that are now known
    for number, node in enumerate(model.graph.node):  # names are optional, and a GPU leaves nodes out by name
        node.name = f"{node.op_type}_{number}"
    with blaming(path):
        _widen(model.graph)
        folded = _folded(model, path, folder)
        tensors = read_tensors(folded, {name: Tensor("Input", (), FLOAT, tuple(shape), {"name": name})})
        has_nms = any(node.op_type == "NonMaxSuppression" for node in folded.graph.node)
        if has_nms:  # it has a threshold built in, so the graph is cut off before it
            rows = 4 + len(metadata.names) + metadata.kpt_shape[0] * metadata.kpt_shape[1]
            cells = [key for key, one in tensors.items() if one.rank == 3 and one.shape[:2] == (shape[0], rows)]
            if not cells:
                raise ModelError(f"{path}: has a kind of NMS that hearsee cannot take out; export it without nms=True")
            _end_at(folded, cells[-1])
            onnx.save(folded, folder / UNTOUCHED)
        ends = [tensors[one.name] for one in folded.graph.output]
        stated = [[dim.dim_value for dim in one.type.tensor_type.shape.dim] for one in folded.graph.output]
        results = [list(map(int, map(str, end.shape))) or its for end, its in zip(ends, stated, strict=True)]
    return Original(_about(path, metadata, shape, results, has_nms), tensors[name], ends)


def _widen(graph: onnx.GraphProto) -> None:
    """From float16 to float32. The CPU computes in that anyway, and would take Softmax apart to do so."""
    half, single = onnx.TensorProto.FLOAT16, onnx.TensorProto.FLOAT
    attributes = [one for node in graph.node for one in node.attribute]
    for tensor in [*graph.initializer, *(one.t for one in attributes if one.name == "value")]:
        if tensor.data_type == half:
            tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor).astype("float32"), tensor.name))
    for one in (one for one in attributes if (one.name, one.i) == ("to", half)):
        one.i = single
    for end in (one.type.tensor_type for one in [*graph.input, *graph.output]):
        end.elem_type = single if end.elem_type == half else end.elem_type


def _folded(model: onnx.ModelProto, path: Path, folder: Path) -> onnx.ModelProto:
    """With its sizes worked out, which leaves the arithmetic as it is."""
    (scratch := folder / "static").mkdir()
    onnx.save(model, scratch / UNTOUCHED)
    try:
        optimise(scratch / UNTOUCHED, folder / UNTOUCHED, for_this_cpu=False)
    except ModelError as error:
        raise ModelError(f"{path}: cannot be run: {str(error).partition('cannot be optimised: ')[2]}") from error
    shutil.rmtree(scratch)
    return onnx.load(folder / UNTOUCHED)


def _end_at(model: onnx.ModelProto, name: str) -> None:
    needed, kept = {name}, []
    for node in reversed(model.graph.node):
        if needed.intersection(node.output):
            needed.update(node.input)
            kept.append(node)
    graph = model.graph
    outputs = [onnx.ValueInfoProto(name=name)]
    graph.CopyFrom(onnx.helper.make_graph(kept[::-1], graph.name, graph.input, outputs, graph.initializer))


def _about(
    path: Path, metadata: Metadata, shape: list[int], results: Sequence[list[int]], has_nms: bool = False
) -> About:
    if shape[1] != 3:
        raise ModelError(f"{path}: takes {shape[1]} channels, and hearsee gives it red, green and blue")
    (count, values), classes = metadata.kpt_shape, len(metadata.names)
    names, found = metadata.keypoint_names, _layout(results, classes, count * values)
    match results:
        case [[_, 4], [_], [_, own, 2 | 3 as values]]:
            found, names = "bundle", names if own == count else tuple(map(str, range(own)))
    if not found:
        expected = f"{classes} class{'es' * (classes > 1)} with {count} keypoints of {values} values"
        advice = "; another set of keypoints needs Ultralytics' metadata" * (not metadata.model_fields_set)
        raise ModelError(f"{path}: is not a pose model of {expected}: it gives {', '.join(map(str, results))}{advice}")
    return About([shape[0], *shape[2:]], "corners" if has_nms else found, metadata.class_names, names, values)


def _layout(results: Sequence[list[int]], classes: int, values: int) -> Layout | None:
    match results:
        case [[_, _, columns]] if columns == 6 + values:
            return "rows"
        case [[_, rows, _]] if rows == 4 + classes + values:
            return "cells"
    return None
