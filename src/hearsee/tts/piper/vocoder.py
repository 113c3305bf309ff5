"""Rebuilds a Piper voice's vocoder, which is two thirds of its work, for the CPU's blocked kernels."""

from dataclasses import astuple

import numpy as np
import onnx
from onnx import helper

from hearsee.graphs import layers
from hearsee.graphs import movement as move
from hearsee.graphs.demands import fixed, noting
from hearsee.graphs.faults import UnsupportedError
from hearsee.graphs.layers import Window
from hearsee.graphs.onnx.reader import UNREAD, read_tensors
from hearsee.graphs.rewrites.convolutions import bias_of, window_of
from hearsee.graphs.rewrites.walk import number_in
from hearsee.graphs.sizes import axis
from hearsee.graphs.tensor import FLOAT, Tensor, apply, constant, ordered
from hearsee.tts.piper.model import FRAMES

_POINT = Window([1], [1], [0], [0], [1])  # along the height


def cut_off(model: onnx.ModelProto) -> tuple[onnx.ModelProto, Tensor, Tensor]:
    """The model up to its first transposed convolution, and the input and output of the rest, as it is."""
    graph, weights = model.graph, {one.name: one for one in model.graph.initializer}
    first = next((one for one in graph.node if one.op_type == "ConvTranspose"), None)
    if not first or first.input[1] not in weights:
        raise UnsupportedError("a voice without transposed convolutions")
    (cut, kernel), later = first.input[:2], {first.input[0]}
    for node in graph.node:
        later.update(node.output if not later.isdisjoint(node.input) else ())
    is_later = [node.output[0] != cut and node.output[0] in later for node in graph.node]
    front = [node for node, flag in zip(graph.node, is_later, strict=True) if not flag]
    rest = [node for node, flag in zip(graph.node, is_later, strict=True) if flag or node.op_type == "Constant"]

    def part(nodes: list[onnx.NodeProto], inputs: list[onnx.ValueInfoProto], output: str) -> onnx.ModelProto:
        used = [weights[name] for name in sorted({name for node in nodes for name in node.input} & weights.keys())]
        outputs = [helper.make_tensor_value_info(output, onnx.TensorProto.FLOAT, None)]
        own = helper.make_graph(nodes, graph.name, inputs, outputs, used)
        return helper.make_model(own, opset_imports=model.opset_import, ir_version=model.ir_version)

    shape = (1, weights[kernel].dims[0], axis(f"{FRAMES}.shape[2]", 1, 1 << 20))
    frames = Tensor("Input", (), FLOAT, shape, {"name": FRAMES})
    samples = read_tensors(part(rest, [], graph.output[0].name), {cut: frames})[graph.output[0].name]
    if samples.kind == UNREAD:
        raise UnsupportedError("a vocoder with other layers")
    return part(front, list(graph.input), cut), frames, samples


@noting()
def blocked(frames: Tensor, samples: Tensor) -> Tensor:
    """Those kernels take only images, and their layout lasts only through convolutions and sums."""
    images = {frames: move.unsqueeze(frames, 2)}  # (1, channels, 1, length)
    for x in ordered([samples]):
        if x.inputs and x[0] in images:
            images[x] = _on_image(x, images[x[0]], images)
    return images[samples]


def _on_image(x: Tensor, image: Tensor, images: dict[Tensor, Tensor]) -> Tensor:
    match x.kind:
        case "Conv":
            window = Window(*([*a, *b] for a, b in zip(astuple(_POINT), astuple(window_of(x)), strict=True)))
            return layers.convolve(image, move.unsqueeze(x[1], 2), bias_of(x), window, x.attributes["group"])
        case "ConvTranspose":
            return _scaled(_by_phases(x, image), 1)  # which brings it into that layout
        case "Div" if divisor := number_in(x[1]):
            return _scaled(image, 1 / divisor)
        case "LeakyRelu":  # the runtime fuses it into a convolution before it
            return apply(x.kind, _scaled(image, 1), **x.attributes)
        case "Add" | "Tanh":
            return apply(x.kind, *(images[one] for one in x.inputs if one))
        case "Reshape":
            return image
    raise UnsupportedError(f"{x.kind} in a vocoder")


def _by_phases(x: Tensor, image: Tensor) -> Tensor:
    """The kernel is twice the stride, so each output comes from two frames, with the weights of its phase."""
    window, kernel, bias = window_of(x), np.asarray(x[1].data), bias_of(x)
    (inputs, outputs, _), [stride] = kernel.shape, window.strides
    weights = kernel.reshape(inputs, outputs, 2, stride)[:, :, ::-1].transpose(3, 1, 0, 2).reshape(-1, inputs, 1, 2)
    pairs = Window([1, 2], [1, 1], [0, 1], [0, 1], [1, 1])
    phases = layers.convolve(image, constant(weights), bias and move.tile(bias, [stride]), pairs, 1)
    rows = move.reshape(move.transpose(phases, [0, 2, 3, 1]), [1, 1, -1, outputs])
    return move.transpose(move.narrow(rows, 2, window.before[0], x.shape[2]), [0, 3, 1, 2])


def _scaled(image: Tensor, factor: float) -> Tensor:
    channels, point = fixed(image.shape[1]), Window(*([*one, *one] for one in astuple(_POINT)))
    return layers.convolve(image, constant(np.full((channels, 1, 1, 1), factor, FLOAT)), None, point, channels)
