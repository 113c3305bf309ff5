"""Compiles a Piper voice. Its noise becomes an input, so that a seed decides it on any device."""

import json
import tempfile
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from hearsee.engine.optimiser import optimise
from hearsee.engine.placement import Build
from hearsee.engine.session import Session, running
from hearsee.errors import HearseeError, ModelError
from hearsee.graphs.demands import fixed
from hearsee.graphs.faults import blaming
from hearsee.graphs.gpu_limits import unfit_for_gpu
from hearsee.graphs.onnx.reader import inputs_of, load_model
from hearsee.graphs.writer import write
from hearsee.tts.piper.model import ABOUT, FRAMES, GRAPH, NOISE, NOISE_VALUES, VOCODER, About, Vocoder
from hearsee.tts.piper.vocoder import blocked, cut_off

_MARGINS = (8, 10, 14, 24)  # frames; the least that is enough is taken
_TOLERANCE = 2e-5  # under a step of 16-bit samples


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
        about = About()
        with suppress(HearseeError), blaming(source):
            if not build.gpu:
                model, about = _with_fast_vocoder(model, folder, Path(scratch))
        onnx.save(model, draft := Path(scratch, GRAPH))
        try:
            optimise(draft, folder / GRAPH, for_this_cpu=not build.gpu)
        except ModelError as error:
            raise ModelError(f"{source}: cannot be run: {str(error).partition('cannot be optimised: ')[2]}") from error
    about = replace(about, on_cpu=unfit_for_gpu(folder / GRAPH) if build.gpu else [])
    (folder / ABOUT).write_text(json.dumps(asdict(about)))


def _with_fast_vocoder(model: onnx.ModelProto, folder: Path, scratch: Path) -> tuple[onnx.ModelProto, About]:
    """What is left of the model, if the rebuilt vocoder gives in pieces what the untouched one gives whole."""
    front, frames, samples = cut_off(model)
    write(plain := scratch / "plain.onnx", [frames], {"samples": samples})
    write(scratch / VOCODER, [frames], {"samples": blocked(frames, samples)})
    optimise(scratch / VOCODER, folder / VOCODER, for_this_cpu=True)
    shape = 1, fixed(frames.shape[1]), 4 * _MARGINS[-1]  # so that even the widest margin hides frames from each half
    trial = np.random.default_rng(0).standard_normal(shape, np.float32)
    with running(folder):
        expected, session = Session(plain, 1)(**{FRAMES: trial})["samples"].ravel(), Session(folder / VOCODER, 1)
        for margin in _MARGINS:
            found = Vocoder(session, margin, 2)(trial)
            if found.shape == expected.shape and np.abs(found - expected).max() <= _TOLERANCE * np.abs(expected).max():
                return front, About(margin)
    return model, About()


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
