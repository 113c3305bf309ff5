"""What a compiled folder says of its network, and how the numbers that the network gives become people."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np

from hearsee.graphs import sizes
from hearsee.media.arrays import Array, Floats, Ints, Pixels
from hearsee.pose.letterbox import Letterbox
from hearsee.pose.options import USUAL_SIZE
from hearsee.pose.results import People
from hearsee.pose.skeleton import Skeleton

_FILE = "about.json"

# Of a file's outputs. "cells" is (batch, 4 + classes + keypoint values, cells), with centres and sizes for boxes, and
# "corners" the same with corners. "rows" is (batch, n, 6 + keypoint values). "bundle" is boxes, scores and keypoints.
Layout = Literal["cells", "corners", "rows", "bundle"]


@dataclass(frozen=True)
class Head:
    """The last layers. At each level they give every cell a row of box values and then keypoint values."""

    strides: Sequence[int]  # pixels between cells, the finest level first
    bins: int  # values for each side of a box: a distance in cells, or the logits of 0, 1, 2 and so on
    gain: float  # a keypoint lies at (cell + shift + gain * value) * stride
    shift: float

    def starts(self, height: int, width: int) -> Ints:
        """The number of each level's first cell, and then that of all cells."""
        return np.cumsum([0, *(height // stride * (width // stride) for stride in self.strides)])


@dataclass(frozen=True)
class About:
    exported: Sequence[int]  # batch, height and width of the file's own input
    layout: Layout
    class_names: Sequence[str]
    keypoint_names: Sequence[str]
    keypoint_values: int  # 2, or 3 with a score
    head: Head | None = None  # None where the untouched graph runs
    on_cpu: Sequence[str] = ()  # the nodes that a GPU must leave to the CPU
    large: Sequence[Any] = ()  # bytes of the tensors that may outgrow a GPU's buffers, as `sizes.to_json` gives them

    @property
    def is_nms_free(self) -> bool:
        return self.layout in ("rows", "bundle")

    @property
    def row_width(self) -> int:
        return 4 * (self.head.bins if self.head else 1) + len(self.keypoint_names) * self.keypoint_values

    @cached_property
    def skeleton(self) -> Skeleton:
        return Skeleton(tuple(self.keypoint_names))

    def limit(self, size: int | None) -> tuple[int, int]:
        """The width and height that pictures are fitted into. A size that the network cannot take is passed over."""
        if self.head and (size or self.layout == "bundle") and (size or USUAL_SIZE) % self.head.strides[-1] == 0:
            return (size or USUAL_SIZE,) * 2
        return self.exported[2], self.exported[1]

    def letterbox(self, source: tuple[int, int], limit: tuple[int, int]) -> Letterbox:
        return Letterbox.of(source, limit, self.head.strides[-1] if self.head else None)

    def as_input(self, canvas: Pixels) -> Floats:
        """For the untouched graph."""
        return np.repeat(np.divide(canvas[None], 255, dtype=np.float32), self.exported[0], 0)

    def bytes_needed(self, height: int, width: int) -> int:
        """For the largest tensor."""
        axes = {"canvas.shape[2]": height, "canvas.shape[3]": width}
        return max((sizes.evaluate(sizes.from_json(one), axes) for one in self.large), default=0)

    def save(self, folder: Path) -> None:
        (folder / _FILE).write_text(json.dumps(asdict(self)))

    @classmethod
    def read(cls, folder: Path) -> "About":
        stored = json.loads((folder / _FILE).read_bytes())
        return cls(**stored | {"head": stored["head"] and Head(**stored["head"])})

    def from_outputs(self, outputs: Sequence[Array]) -> People:
        """All that the untouched graph gives for its first picture."""
        if self.layout == "bundle":
            return self._people(outputs[0], outputs[1], np.zeros(len(outputs[1])), outputs[2])
        if self.layout == "rows":
            rows = outputs[0][0]
            return self._people(rows[:, :4], rows[:, 4], rows[:, 5], rows[:, 6:])
        boxes, scores, keypoints = np.split(outputs[0][0].T.astype(np.float32), [4, 4 + len(self.class_names)], 1)
        if self.layout == "cells":
            boxes = np.concatenate([boxes[:, :2] - boxes[:, 2:] / 2, boxes[:, :2] + boxes[:, 2:] / 2], 1)
        return self._people(boxes, scores.max(1), scores.argmax(1), keypoints)

    def from_cells(self, cells: Ints, logits: Floats, rows: Floats, height: int, width: int) -> People:
        """From the head's logits and rows at these cells of a canvas."""
        assert self.head
        head, starts = self.head, self.head.starts(height, width)
        levels = np.searchsorted(starts, cells, "right") - 1
        strides = np.array(head.strides)[levels]
        places = np.stack(np.divmod(cells - starts[levels], width // strides)[::-1], 1)[:, None]  # (n, 1, 2): x, y
        sides = rows[:, : 4 * head.bins].reshape(-1, 2, 2, head.bins)
        if head.bins > 1:
            weights = np.exp(sides - sides.max(-1, keepdims=True))
            sides = (weights * np.arange(head.bins, dtype=np.float32)).sum(-1) / weights.sum(-1)
        corners = (places + 0.5 + sides.reshape(-1, 2, 2) * [[-1], [1]]) * strides[:, None, None]
        values = rows[:, 4 * head.bins :].reshape(-1, len(self.keypoint_names), self.keypoint_values)
        points = (places + head.shift + head.gain * values[..., :2]) * strides[:, None, None]
        keypoints = np.concatenate([points, _sigmoid(values[..., 2:])], -1)
        return self._people(corners.reshape(-1, 4), _sigmoid(logits.max(1)), logits.argmax(1), keypoints)

    def _people(self, boxes: Array, scores: Array, classes: Array, values: Array) -> People:
        keypoints = np.ones((len(scores), len(self.keypoint_names), 3), np.float32)
        keypoints[..., : self.keypoint_values] = values.reshape(*keypoints.shape[:2], self.keypoint_values)
        numbers = boxes.astype(np.float32), scores.astype(np.float32), keypoints, classes.astype(np.int64)
        return People(*numbers, skeleton=self.skeleton, class_names=tuple(self.class_names))


def _sigmoid(x: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(-np.maximum(x, -80))), np.float32)
