"""Finds a network's head by its structure, and builds graphs that take any size of image and end at that head."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from hearsee.graphs import movement as move
from hearsee.graphs.demands import fixed
from hearsee.graphs.faults import UnsupportedError
from hearsee.graphs.regrid import regridded
from hearsee.graphs.rewrites.convolutions import is_plain_convolution
from hearsee.graphs.rewrites.sparse import Picker, all_rows
from hearsee.graphs.rewrites.walk import Outputs, rewrite
from hearsee.graphs.sizes import Dim, axis
from hearsee.graphs.tensor import FLOAT, LONG, Tensor, cast, constant, ordered
from hearsee.pose.yolo.original import Original

_ANY = 1 << 20  # an upper bound for sizes that have none


@dataclass(frozen=True)
class Level:
    """The convolutions that end the head's three branches on one grid."""

    stride: int
    box: Tensor
    score: Tensor
    keypoints: Tensor


def possible_heads(original: Original) -> Iterator[list[Level]]:
    """A head is three last convolutions on each of several grids. Their widths tell which is which, or nearly."""
    about, (_, height, width) = original.about, original.about.exported
    convolutions = [
        one
        for one in ordered(original.outputs)
        if one.kind == "Conv" and one.rank == 4 and height / fixed(one.shape[2]) == width / fixed(one.shape[3]) >= 1
    ]
    inner, ends = set(ordered(one[0] for one in convolutions)), defaultdict(list)
    for one in (one for one in convolutions if one not in inner):
        ends[height // fixed(one.shape[2])].append(one)
    if {len(its) for its in ends.values()} != {3}:
        return
    wanted = len(about.class_names), len(about.keypoint_names) * about.keypoint_values
    for order in itertools.permutations(range(3)):
        levels = [Level(stride, *(ends[stride][index] for index in order)) for stride in sorted(ends)]
        widths = {(one.box.shape[1], one.score.shape[1], one.keypoints.shape[1]) for one in levels}
        if len(widths) == 1 and (found := widths.pop())[1:] == wanted and found[0] % 4 == 0:
            yield levels


class Graphs:
    """The network on a canvas of bytes, (1, 3, height, width), whose sides are any multiples of the coarsest stride."""

    def __init__(self, original: Original, levels: Sequence[Level], dtype: type[np.generic]) -> None:
        step, exported = levels[-1].stride, original.image
        sides = [step * (axis(f"canvas.shape[{index}]", step, _ANY) // step) for index in (2, 3)]
        self._canvas = Tensor("Input", (), np.dtype(dtype), (1, 3, *sides), {"name": "canvas"})
        pixels = cast(self._canvas, FLOAT)
        ends = [end for one in levels for end in (one.box, one.score, one.keypoints)]
        ends = _without_scaling(regridded(ends, {exported: pixels / 255}))
        self._boxes, self._scores, self._keypoints = ends[::3], ends[1::3], ends[2::3]
        # The trunk is all that the scores need. The other two branches start from its features.
        trunk = set(ordered(self._scores))
        branches = ordered([*self._boxes, *self._keypoints], trunk)
        self._features = list(
            dict.fromkeys(one for user in branches for one in user.inputs if one in trunk and one and one.data is None)
        )
        if any(one.rank != 4 for one in self._features):
            raise UnsupportedError("a head whose branches start from images")

    def trunk(self) -> Outputs:
        """`logits`, (cells, classes), and the features with their channels last."""
        features = {f"features{index}": move.transpose(one, [0, 2, 3, 1]) for index, one in enumerate(self._features)}
        return {"logits": move.concat(list(map(all_rows, self._scores)), 0), **features}

    def whole(self) -> Outputs:
        """`logits` and the `rows` of all cells."""
        rows = [move.concat(list(map(all_rows, pair)), 1) for pair in zip(self._boxes, self._keypoints, strict=True)]
        return {"logits": self.trunk()["logits"], "rows": move.concat(rows, 0)}

    def branches(self, level: int, *, sparse: bool) -> Outputs:
        """The `rows` at one level's `cells`, from the features. If `sparse`, no others are computed."""
        features = {one: _feature_input(f"features{index}", one.shape[1]) for index, one in enumerate(self._features)}
        ends = regridded([self._boxes[level], self._keypoints[level]], features)
        picker = Picker(set(features.values() if sparse else ends))
        cells = Tensor("Input", (), LONG, (axis("cells.shape[0]", 1, _ANY),), {"name": "cells"})
        return {"rows": move.concat([picker.rows(end, cells) for end in ends], 1)}


def inputs_of(outputs: Mapping[str, Tensor]) -> list[Tensor]:
    return [one for one in ordered(outputs.values()) if one.kind == "Input"]


def _feature_input(name: str, channels: Dim) -> Tensor:
    shape = (1, axis(f"{name}.shape[1]", 1, _ANY), axis(f"{name}.shape[2]", 1, _ANY), channels)
    return move.transpose(Tensor("Input", (), FLOAT, shape, {"name": name}), [0, 3, 1, 2])


def _without_scaling(outputs: list[Tensor]) -> list[Tensor]:
    """The division of the pixels goes into the first weights."""

    def folded(x: Tensor) -> Tensor | None:
        if not is_plain_convolution(x) or x[0].kind != "Div" or x[0][1].rank or x[0][1].data is None:
            return None
        return replace(x, inputs=(x[0][0], constant(np.asarray(x[1].data, FLOAT) / x[0][1].data), *x.inputs[2:]))

    return list(rewrite({str(index): one for index, one in enumerate(outputs)}, [folded]).values())
