"""Tiny ONNX networks that are laid out as YOLO's are: one with random weights, and one that finds red squares."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

SIDE = 48  # of a square that the red finder takes for a person, in pixels of its input; its box is twice that
# Its keypoints, in cells of 8 pixels from the middle of the square: the left elbow is at a right angle.
OFFSETS = np.random.default_rng(0).uniform(-2.5, 2.5, (17, 2))
OFFSETS[[5, 7, 9, 16]] = [(0, -2), (0, 0), (2, 0), (-5, 5)]
HIDDEN = 16


class Builder:
    def __init__(self, seed=0):
        self.nodes, self.constants, self.random = [], [], np.random.default_rng(seed)

    def __call__(self, kind, *operands, outputs=1, **attributes):
        names = [f"t{len(self.nodes)}_{index}" for index in range(outputs)]
        self.nodes.append(helper.make_node(kind, list(map(self._named, operands)), names, **attributes))
        return names if outputs > 1 else names[0]

    def _named(self, operand):
        if isinstance(operand, str):
            return operand
        array = np.asarray(operand)
        array = array.astype(np.float32) if array.dtype.kind == "f" else array
        self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def conv(self, x, inputs, outputs, size=3, stride=1, group=1, silu=True):
        weights = self.random.normal(0, (2.2 * group / inputs) ** 0.5 / size, (outputs, inputs // group, size, size))
        bias = self.random.normal(0, 0.2, outputs)
        y = self("Conv", x, weights, bias, strides=[stride] * 2, pads=[size // 2] * 4, group=group)
        return self("Mul", y, self("Sigmoid", y)) if silu else y

    def decoded(self, levels, size, batch, bins, classes, keypoints, gain, shift, corners):
        """(batch, 4 + classes + keypoint values, cells), from each level's stride and three last convolutions."""
        widths, grids = (4 * bins, classes, keypoints[0] * keypoints[1]), []
        sides, logits, points = (
            self("Concat", *(self("Reshape", level[1 + index], [batch, width, -1]) for level in levels), axis=2)
            for index, width in enumerate(widths)
        )
        for stride, *_ in levels:
            y, x = np.mgrid[: size[0] // stride, : size[1] // stride].reshape(2, -1)
            grids.append([x, y, np.full(len(x), stride)])
        cells, strides = np.split(np.concatenate(grids, 1).astype(float), [2])
        if bins > 1:
            odds = self(
                "Softmax", self("Transpose", self("Reshape", sides, [batch, 4, bins, -1]), perm=[0, 2, 1, 3]), axis=1
            )
            sides = self("Reshape", self("Conv", odds, np.arange(float(bins)).reshape(1, -1, 1, 1)), [batch, 4, -1])
        before, after = self("Split", sides, [2, 2], axis=1, outputs=2)
        first, last = self("Sub", cells + 0.5, before), self("Add", cells + 0.5, after)
        box = (first, last) if corners else (self("Div", self("Add", first, last), 2.0), self("Sub", last, first))
        points = self("Reshape", points, [batch, *keypoints, -1])
        places = self(
            "Mul", self("Add", self("Mul", self("Slice", points, [0], [2], [2]), gain), cells + shift), strides
        )
        seen = [self("Sigmoid", self("Slice", points, [2], [3], [2]))] if keypoints[1] == 3 else []
        points = self("Reshape", self("Concat", places, *seen, axis=2), [batch, widths[2], -1])
        return self(
            "Concat", self("Mul", self("Concat", *box, axis=1), strides), self("Sigmoid", logits), points, axis=1
        )

    def best_rows(self, cells, classes, width, count=12):
        boxes, scores, points = self(
            "Split", self("Transpose", cells, perm=[0, 2, 1]), [4, classes, width], axis=2, outputs=3
        )
        best, label = self("ReduceMax", scores, axes=[2]), self("Cast", self("ArgMax", scores, axis=2), to=1)
        order = self("TopK", best, [count], axis=1, outputs=2)[1]
        rows = self("Concat", boxes, best, label, points, axis=2)
        return self("GatherElements", rows, self("Expand", order, [1, 1, 6 + width]), axis=1)

    def save(self, path, output, shape, **metadata):
        image = helper.make_tensor_value_info("images", onnx.TensorProto.FLOAT, shape)
        result = helper.make_tensor_value_info(output, onnx.TensorProto.FLOAT, None)
        graph = helper.make_graph(self.nodes, "pose", [image], [result], self.constants)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
        helper.set_model_props(model, {name: str(value) for name, value in metadata.items()})
        onnx.save(onnx.shape_inference.infer_shapes(model), path)
        return path


def write_random(
    path,
    size=(128, 128),
    *,
    batch=1,
    bins=16,
    classes=1,
    keypoints=(17, 3),
    rule=(2.0, 0),
    end="cells",
    odd=None,
    **more,
):
    """The weights do not depend on `size`. `end` is cells, rows or nms. `odd` is an operator that YOLO lacks."""
    b = Builder()
    x = b.conv(b.conv("images", 3, 16, stride=2), 16, 32, stride=2)
    kept, passed = b("Split", b.conv(x, 32, 32, 1), [16, 16], axis=1, outputs=2)
    inner = b("Add", passed, b.conv(b.conv(passed, 16, 8), 8, 16))
    fine = b.conv(b.conv(b("Concat", kept, passed, inner, axis=1), 48, 32, 1), 32, 32, stride=2)
    coarse = b("MaxPool", b.conv(fine, 32, 32, stride=2), kernel_shape=[5, 5], pads=[2] * 4)
    heads = b("Reshape", b.conv(coarse, 32, 64, 1, silu=False), [batch, 2, 32, -1])
    query, key, value = b("Split", heads, [8, 8, 16], axis=2, outputs=3)
    odds = b("Softmax", b("Mul", b("MatMul", b("Transpose", query, perm=[0, 1, 3, 2]), key), 0.1), axis=-1)
    mixed = b("MatMul", value, b("Transpose", odds, perm=[0, 1, 3, 2]))
    coarse = b("Add", coarse, b("Reshape", mixed, [batch, 32, size[0] // 16, size[1] // 16]))
    coarse = b(odd, coarse) if odd else coarse
    larger = b("Resize", coarse, "", [1.0, 1, 2, 2], coordinate_transformation_mode="asymmetric", nearest_mode="floor")
    fine, width = b.conv(b("Concat", larger, fine, axis=1), 64, 32, 1), keypoints[0] * keypoints[1]
    levels = [
        [stride]
        + [
            b.conv(b.conv(b.conv(x, 32, 32, group=group), 32, 16), 16, outputs, 1, silu=False)
            for outputs, group in ((4 * bins, 1), (classes, 32), (width, 1))
        ]
        for stride, x in ((8, fine), (16, coarse))
    ]
    output = b.decoded(levels, size, batch, bins, classes, keypoints, *rule, corners=end != "cells")
    if end == "nms":
        boxes = b("Transpose", b("Slice", output, [0], [4], [1]), perm=[0, 2, 1])
        kept = b("NonMaxSuppression", boxes, b("Slice", output, [4], [5], [1]), [3], [0.7], [0.99])
        output = b("Gather", output, b("Gather", kept, 2, axis=1), axis=2)
    output = b.best_rows(output, classes, width) if end == "rows" else output
    names = {number: f"class{number}" for number in range(classes)}
    metadata = {"task": "pose", "imgsz": list(size), "names": names, "kpt_shape": list(keypoints)} | more
    return b.save(path, output, metadata.pop("shape", [batch, 3, *size]), **metadata)


def write_red_finder(path, size=(320, 320)):
    b, levels = Builder(), []
    red = b("Relu", b("Conv", "images", np.ones((1, 3, 8, 8)) * [[[1]], [[-1]], [[0]]] / 64, strides=[8, 8]))
    seen = np.where(np.arange(17) == HIDDEN, -3, 3)
    points = np.column_stack([OFFSETS, seen]).ravel()
    for stride, x, gain in ((8, red, 40), (16, b("MaxPool", red, kernel_shape=[2, 2], strides=[2, 2]), 0)):
        weights = np.outer(*[[0.5, 1, 1, 1, 1, 1, 0.5]] * 2)[None, None] * gain / 36
        score = b("Conv", x, weights, [-32.0], pads=[3] * 4)
        box, keypoints = (b("Conv", x, np.zeros((len(one), 1, 1, 1)), one) for one in ([SIDE / 8] * 4, points))
        levels.append((stride, box, score, keypoints))
    return b.save(path, b.decoded(levels, size, 1, 1, 1, (17, 3), 1.0, 0.5, corners=False), [1, 3, *size])
