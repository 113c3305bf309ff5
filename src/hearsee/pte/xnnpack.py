"""Translates an XNNPACK delegate: numbered values, and nodes whose images have their channels last."""

from collections.abc import Callable
from functools import partial

import numpy as np

from hearsee.graphs import layers
from hearsee.graphs import movement as move
from hearsee.graphs import quantisation as q
from hearsee.graphs.demands import is_of_axes, largest, same
from hearsee.graphs.faults import UnsupportedError
from hearsee.graphs.layers import Window
from hearsee.graphs.tensor import LONG, Tensor, apply, constant, node
from hearsee.media.arrays import Array
from hearsee.pte.file import Declared, dtype_named
from hearsee.pte.flat import Table, part
from hearsee.pte.frame import Frame, Step, with_units
from hearsee.pte.operators.arithmetic import UNARY

_ABSENT = 0xFFFFFFFF
_INPUT, _OUTPUT = 1, 2  # flags of values
_TRANSPOSED, _SAME_PADDING, _ALIGN_CORNERS = 1, 4, 8  # flags of nodes
_FIRST, _LAST = [0, 3, 1, 2], [0, 2, 3, 1]  # to put the channels there
_DTYPES = {
    "fp32": "float32",
    "fp16": "float16",
    "bf16": "bfloat16",
    "int32": "int32",
    "qint8": "int8",
    "quint8": "uint8",
}
_DTYPES |= {"qint32": "int32", "qcint8": "int8", "qcint32": "int32", "qcint4": "uint8", "qbint4": "uint8"}


def input_count(graph: Table) -> int:
    return sum(_described(one.xvalue_union)[0].flags & _INPUT for one in graph.xvalues)


def translate(frame: Frame, graph: Table, data: memoryview, inputs: list[Tensor]) -> list[Tensor]:
    values = _Values(frame, graph, data)
    for number, tensor in zip(values.external(_INPUT), inputs, strict=True):
        values.stored[number] = tensor if tensor.rank else move.reshape(tensor, [1])
    for step in graph.xnodes:
        settings, limits = step.xnode_union, step.output_min_max
        try:
            result = NODES[settings.kind](values, settings)
        except Exception as error:
            error.add_note(settings.kind)
            raise
        if result:
            values[settings.output_id] = layers.clip(result, limits.output_min, limits.output_max) if limits else result
            frame.steps.append(
                Step(settings.kind, values.stored[settings.output_id], values.is_half(settings.output_id))
            )
    return [values.levels(number) for number in values.external(_OUTPUT)]


def _described(value: Table) -> tuple[Table, Table | None]:
    """The tensor, and its quantisation."""
    return (value, None) if value.kind == "XNNTensorValue" else (value.tensor_value, value.quant_params)


class _Values:
    """Nodes read and write floats. A quantised value is rounded when it is written."""

    def __init__(self, frame: Frame, graph: Table, data: memoryview) -> None:
        self._frame, self._graph, self._data = frame, graph, data
        self._described = {pair[0].id_out: pair for pair in (_described(one.xvalue_union) for one in graph.xvalues)}
        self.stored: dict[int, Tensor] = {}  # as the runtime would hold them

    def external(self, flag: int) -> list[int]:
        """In the order of the delegate's arguments."""
        tensors = [tensor for tensor, _ in self._described.values() if tensor.flags & flag]
        return [tensor.id_out for tensor in sorted(tensors, key=lambda tensor: tensor.external_id)]

    def __getitem__(self, number: int) -> Tensor:
        return self.arranged(number, None)

    def __setitem__(self, number: int, x: Tensor) -> None:
        tensor, rounding = self._described[number]
        x = with_units(x, tensor.dims) if x.rank == len(tensor.dims) and _could_be(x, tensor.dims) else x
        if rounding and rounding.kind == "PerTokenDynamicQuant":
            x = q.dynamically_rounded(x, list(range(x.rank)[-rounding.num_nonbatch_dims :]))
        elif rounding:
            x = q.quantise(x, rounding.scale, rounding.zero_point, _dtype(tensor))
        self.stored[number] = x

    def is_half(self, number: int) -> bool:
        return bool(self._described[number][0].datatype.endswith("fp16"))

    def optional(self, number: int) -> Tensor | None:
        return None if number == _ABSENT else self[number]

    def levels(self, number: int) -> Tensor:
        return self.stored[number] if number in self.stored else constant(self._array(self._described[number][0]))

    def arranged(self, number: int, order: list[int] | None) -> Tensor:
        """With its axes in this order. Weights are arranged as integers, where integer kernels expect them."""
        tensor, rounding = self._described[number]
        if rounding and tensor.constant_buffer_idx:
            weights = self._weights(tensor, rounding)
            return (weights.transposed(order) if order else weights).tensor()
        x = move.transpose(self.levels(number), order) if order else self.levels(number)
        is_static = rounding and rounding.kind == "PerTensorQuant"
        return q.dequantise(x, rounding.scale, rounding.zero_point) if rounding and is_static else x

    def _bytes(self, index: int) -> memoryview:
        place = self._graph.constant_data[index]
        if place.named_key:
            return self._frame.file.data(place.named_key)
        return part(self._data, place.offset, place.size, "a constant")

    def _array(self, tensor: Table) -> Array:
        if not tensor.constant_buffer_idx:
            raise ValueError(f"value {tensor.id_out} is read before it is written")
        content, dims = self._bytes(tensor.constant_buffer_idx), tuple(tensor.dims)
        if not tensor.datatype.endswith("int4"):
            return Declared(_dtype(tensor), dims).array(content)
        packed = Declared("uint8", (dims[0], (dims[1] + 1) // 2)).array(content)
        return q.nibbles(packed)[:, : dims[1]] - 8

    def _weights(self, tensor: Table, rounding: Table) -> q.Weights:
        levels = self._array(tensor)
        if rounding.kind == "PerTensorQuant":
            return q.Weights(levels, np.array(rounding.scale, np.float32), rounding.zero_point)
        in_blocks = rounding.kind == "PerChannelGroupQuant"
        if rounding.scale_buffer_idx:
            declared = Declared("bfloat16" if in_blocks else "float32", (rounding.num_scales,))
            scale = declared.array(self._bytes(rounding.scale_buffer_idx))
        elif in_blocks and rounding.scale_bf16:
            scale = np.array(rounding.scale_bf16, np.uint16).view(dtype_named("bfloat16"))
        else:  # the runtime rounds the scales of blocks as it loads them
            scale = np.array(rounding.scale, np.float32).astype(dtype_named("bfloat16" if in_blocks else "float32"))
        if in_blocks:
            return q.Weights(levels, scale.astype(np.float32).reshape(len(levels), -1), axis=1)
        return q.Weights(levels, scale, axis=rounding.channel_dim)


def _could_be(x: Tensor, dims: list[int]) -> bool:
    """The runtime ignores a value's stated sizes, and the exporter may state them in another order of axes."""
    return all(size == stated for size, stated in zip(x.shape, dims, strict=True) if isinstance(size, int)) and all(
        largest(size) == 1 for size, stated in zip(x.shape, dims, strict=True) if stated == 1 and is_of_axes(size)
    )


def _dtype(tensor: Table) -> str:
    if (name := tensor.datatype.removeprefix("xnn_datatype_")) not in _DTYPES:
        raise UnsupportedError(f"the XNNPACK dtype {name}")
    return _DTYPES[name]


def _fully_connected(values: _Values, n: Table) -> Tensor:
    y = layers.matmul(values[n.input1_id], values.arranged(n.filter_id, None if n.flags & _TRANSPOSED else [1, 0]))
    return y + bias if (bias := values.optional(n.bias_id)) else y


def _batch_product(values: _Values, n: Table) -> Tensor:
    second = values[n.input2_id]
    return layers.matmul(values[n.input1_id], move.swap(second) if n.flags & _TRANSPOSED else second)


def _attention(values: _Values, n: Table) -> Tensor:
    query, key, value, mask, scale = (values[one] for one in (n.query_id, n.key_id, n.value_id, n.mask_id, n.scale_id))
    return layers.attention(query, key, value, mask, scale)


def _window(n: Table, kernel: list[int], strides: list[int], dilations: list[int]) -> Window:
    if n.flags & _SAME_PADDING:
        raise UnsupportedError("XNNPACK's padding in the manner of TensorFlow")
    return Window(kernel, strides, [n.padding_top, n.padding_left], [n.padding_bottom, n.padding_right], dilations)


def _convolution(values: _Values, n: Table) -> Tensor:
    kernel, strides = [n.kernel_height, n.kernel_width], [n.subsampling_height, n.subsampling_width]
    window = _window(n, kernel, strides, [n.dilation_height, n.dilation_width])
    x, bias = values.arranged(n.input1_id, _FIRST), values.optional(n.bias_id)
    # A filter is (outputs, height, width, inputs), but a depthwise one is (1, height, width, outputs).
    is_plain = n.kind == "XNNConv2d" or (n.kind == "XNNConvTranspose2d" and n.groups > 1)
    weight = values.arranged(n.filter_id, _FIRST if is_plain else [3, 0, 1, 2])
    for size, stated in zip(weight.shape[2:], kernel, strict=True):
        same(size, stated)
    if n.kind != "XNNConvTranspose2d":
        return move.transpose(layers.convolve(x, weight, bias, window, n.groups), _LAST)
    if n.groups > 1:
        grouped = move.reshape(weight, [n.groups, n.group_output_channels, n.group_input_channels, *kernel])
        weight = move.reshape(move.swap(grouped, 1, 2), [-1, n.group_output_channels, *kernel])
    extra = [n.adjustment_height, n.adjustment_width]
    return move.transpose(layers.deconvolve(x, weight, bias, window, n.groups, extra), _LAST)


def _on_image(function: Callable[[Tensor, Table], Tensor], values: _Values, n: Table) -> Tensor:
    return move.transpose(function(values.arranged(n.input_id, _FIRST), n), _LAST)


def _pool(x: Tensor, n: Table) -> Tensor:
    kernel, strides = [n.pooling_height, n.pooling_width], [n.stride_height, n.stride_width]
    if n.kind == "XNNAvgPooling2d":
        return layers.average_pool(x, _window(n, kernel, strides, [1, 1]), count_padding=False)
    return layers.max_pool(x, _window(n, kernel, strides, [n.dilation_height, n.dilation_width]))


def _arg_max_pool(values: _Values, n: Table) -> None:
    """Windows do not overlap. A position counts down the window's columns."""
    x = move.pad(values[n.input_id], [n.padding_top, n.padding_left, 0], [n.padding_bottom, n.padding_right, 0], "edge")
    batch, height, width, channels = x.shape
    rows, columns = height // n.pooling_height, width // n.pooling_width
    x = move.narrow(move.narrow(x, 1, 0, rows * n.pooling_height), 2, 0, columns * n.pooling_width)
    cells = move.reshape(x, [batch, rows, n.pooling_height, columns, n.pooling_width, channels])
    shape = [batch, rows, columns, channels]
    windows = move.reshape(move.transpose(cells, [0, 1, 3, 5, 4, 2]), [*shape, -1])
    values[n.output_value_id] = layers.reduce("Max", windows, [4], False)
    values[n.output_index_id] = node("ArgMax", [windows], shape, LONG, axis=4, keepdims=0)


def _resize(x: Tensor, n: Table) -> Tensor:
    coordinates = (
        "align_corners" if n.flags & _ALIGN_CORNERS else "asymmetric" if n.flags & _SAME_PADDING else "half_pixel"
    )
    return layers.resize(x, [n.new_height, n.new_width], "linear", coordinates)


def _slice(values: _Values, n: Table) -> Tensor:
    x = values[n.input_id]
    for axis, (start, length) in enumerate(zip(n.offsets, n.sizes, strict=True)):
        x = move.narrow(x, axis, start, length or x.shape[axis] - start)
    return x


def _concatenate(values: _Values, n: Table) -> Tensor:
    return move.concat([values[getattr(n, f"input{index + 1}_id")] for index in range(int(n.kind[-1]))], n.axis)


def _prelu(values: _Values, n: Table) -> Tensor:
    x = values[n.input1_id]
    return apply("PRelu", x, move.reshape(values[n.input2_id], [-1]))


_BINARY = {"Add": "Add", "Subtract": "Sub", "Multiply": "Mul", "Div": "Div", "Minimum": "Min", "Maximum": "Max"}
_AS_IN_ATEN = ["Abs", "Cos", "Exp", "Floor", "Hardswish", "Log", "Sigmoid", "Sin", "Tanh"]
_UNARY: dict[str, Callable[[Tensor], Tensor]] = {
    **{name: UNARY[name.lower()] for name in _AS_IN_ATEN},
    **dict.fromkeys(["Clamp", "Convert", "Copy"], lambda x: x),  # writing the value does the work
    "Ceiling": UNARY["ceil"],
    "Negate": UNARY["neg"],
    "SquareRoot": UNARY["sqrt"],
    "ReciprocalSquareRoot": UNARY["rsqrt"],
    "Square": lambda x: x * x,
    "Gelu": partial(apply, "Gelu", approximate="none"),
    "ApproxGelu": partial(apply, "Gelu", approximate="tanh"),
    "Softmax": layers.softmax,
}
_NODES: dict[str, Callable[[_Values, Table], Tensor | None]] = {
    **{
        name: partial(lambda kind, v, n: apply(kind, v[n.input1_id], v[n.input2_id]), kind)
        for name, kind in _BINARY.items()
    },
    **{name: partial(lambda function, v, n: function(v[n.input_id]), one) for name, one in _UNARY.items()},
    **{f"Concatenate{count}": _concatenate for count in range(2, 6)},
    **dict.fromkeys(["Conv2d", "DepthwiseConv2d", "ConvTranspose2d"], _convolution),
    **dict.fromkeys(["AvgPooling2d", "MaxPooling2d"], partial(_on_image, _pool)),
    "GlobalAvgPooling2d": partial(_on_image, lambda x, n: node("GlobalAveragePool", [x], [*x.shape[:2], 1, 1])),
    "ArgMaxPooling2d": _arg_max_pool,
    "StaticResizeBilinear2D": partial(_on_image, _resize),
    "FullyConnected": _fully_connected,
    "BatchMatrixMultiply": _batch_product,
    "ScaledDotProductAttention": _attention,
    "StaticTranspose": lambda v, n: v.arranged(n.input_id, n.perm),
    "StaticReshape": lambda v, n: move.reshape(v[n.input_id], [size or -1 for size in n.new_shape]),
    "StaticConstantPad": lambda v, n: move.pad(v[n.input_id], n.pre_paddings, n.post_paddings, value=n.padding_value),
    "StaticSlice": _slice,
    "ELU": lambda v, n: apply("Elu", v[n.input_id], alpha=n.alpha),
    "LeakyReLU": lambda v, n: apply("LeakyRelu", v[n.input_id], alpha=n.negative_slope),
    "PReLU": _prelu,
}
NODES = {f"XNN{name}": function for name, function in _NODES.items()}
