"""How alike two detections are, and which of those that show one person is kept."""

import numpy as np

from hearsee.media.arrays import Floats
from hearsee.pose.results import People

_SAME_POSE = 0.05  # of a box's diagonal, between keypoints on average; people side by side are further apart


def iou(a: Floats, b: Floats) -> Floats:
    """Intersection over union of (..., 4) boxes, which broadcast."""
    sides = np.maximum(np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2]), 0)
    shared = sides[..., 0] * sides[..., 1]
    return np.asarray(shared / np.maximum(_area(a) + _area(b) - shared, 1e-9), np.float32)


def _area(boxes: Floats) -> Floats:
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def diagonals(boxes: Floats) -> Floats:
    """At least a pixel, so that they can divide."""
    return np.asarray(np.hypot(boxes[..., 2] - boxes[..., 0], boxes[..., 3] - boxes[..., 1]).clip(1), np.float32)


def pose_distance(a: Floats, b: Floats) -> Floats:
    """Mean pixels between two (..., keypoints, 3) poses, weighted by how visible a keypoint is in both."""
    weights = a[..., 2] * b[..., 2] + 1e-3
    gaps = np.hypot(a[..., 0] - b[..., 0], a[..., 1] - b[..., 1])
    return np.asarray((gaps * weights).sum(-1) / weights.sum(-1), np.float32)


def distinct(people: People, overlap: float, most: int, *, by_pose: bool) -> People:
    """The best of each group of one class whose boxes overlap, in the order of their scores.

    An NMS-free head tells overlapping people apart and only now and then repeats one. For it, `by_pose` also demands
    the same keypoints.
    """
    kept: list[int] = []
    left = np.argsort(-people.scores, kind="stable")
    while len(left) and len(kept) < most:
        best, left = left[0], left[1:]
        kept.append(best)
        is_same = (iou(people.boxes[best], people.boxes[left]) > overlap) & (
            people.classes[left] == people.classes[best]
        )
        if by_pose and is_same.any():
            gaps = pose_distance(people.keypoints[best], people.keypoints[left])
            is_same &= gaps < _SAME_POSE * diagonals(people.boxes[best])
        left = left[~is_same]
    return people[np.array(kept, int)]
