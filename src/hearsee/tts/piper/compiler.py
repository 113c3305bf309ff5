"""Makes a Piper voice take its noise as an input, so that a seed decides it on any device."""

import json
import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from hearsee.engine.optimiser import optimise
from hearsee.engine.placement import Build
from hearsee.errors import ModelError
from hearsee.graphs.gpu_limits import unfit_for_gpu
from hearsee.graphs.onnx.reader import inputs_of, load_model
from hearsee.tts.piper.model import GRAPH, NOISE, NOISE_VALUES, ON_CPU


def compile_piper(source: Path, folder: Path, build: Build) -> None:
    model = load_model(source)
    if not {"input", "input_lengths", "scales"} <= {one.name for one in inputs_of(model)}:
        raise ModelError(f"{source}: is not a Piper voice: it does not take input, input_lengths and scales")
    graph, nodes = model.graph, list[onnx.NodeProto]()
    graph.input.append(helper.make_tensor_value_info(NOISE, onnx.TensorProto.FLOAT, [NOISE_VALUES]))
    for number, node in enumerate(graph.node):
        nodes += _drawn(node, f"{NOISE}{number}", number, graph) if node.op_type == "RandomNormalLike" else [node]
    graph.CopyFrom(helper.make_graph(nodes, graph.name, graph.input, graph.output, graph.initializer))
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        onnx.save(model, draft := Path(scratch, GRAPH))
        try:
            optimise(draft, folder / GRAPH, for_this_cpu=not build.gpu)
        except ModelError as error:
            raise ModelError(f"{source}: cannot be run: {str(error).partition('cannot be optimised: ')[2]}") from error
    (folder / ON_CPU).write_text(json.dumps(unfit_for_gpu(folder / GRAPH) if build.gpu else []))


def _drawn(node: onnx.NodeProto, name: str, start: int, graph: onnx.GraphProto) -> list[onnx.NodeProto]:
    """Nodes that take as many values of the noise as the operand has, from `start` on and round again."""
    numbers = {"start": start, "one": 1, "count": NOISE_VALUES}
    graph.initializer.extend(numpy_helper.from_array(np.array(one), f"{name}/{key}") for key, one in numbers.items())
    steps = [
        ("Size", [node.input[0]], "size"),
        ("Add", ["/size", "/start"], "end"),
        ("Range", ["/start", "/end", "/one"], "range"),
        ("Mod", ["/range", "/count"], "places"),
        ("Gather", [NOISE, "/places"], "values"),
        ("Shape", [node.input[0]], "shape"),
    ]
    made = [
        helper.make_node(
            kind,
            [one if one in (NOISE, node.input[0]) else name + one for one in operands],
            [f"{name}/{result}"],
            f"{name}/{kind}",
        )
        for kind, operands, result in steps
    ]
    return [*made, helper.make_node("Reshape", [f"{name}/values", f"{name}/shape"], node.output, name)]
