"""Follows people from frame to frame, so that each keeps an id, and steadies their keypoints."""

import itertools
import math
from dataclasses import dataclass, field, replace

import numpy as np

from hearsee.media.arrays import Floats
from hearsee.pose.overlaps import diagonals, iou, pose_distance
from hearsee.pose.results import People

_MEMORY = 2.0  # seconds for which someone who is hidden keeps their id; longer hands it to strangers
_NEWCOMER_MEMORY = 0.5  # the same for someone seen once, who is often a false detection
_SLACK = 0.25  # of a box's sides, added all round before boxes are compared, for moves that were not foreseen
_LEAST_LIKENESS = 0.2  # of 2
_POSE_SCALE = 0.2  # of the diagonal: keypoints this far off count for a third
_INERTIA = 0.3  # seconds over which the velocity is averaged
# The One Euro filter (Casiez, Roussel and Vogel, 2012): hertz at rest, hertz more for each diagonal a second, and the
# hertz at which that speed is measured.
_CUTOFF, _CUTOFF_PER_SPEED, _SPEED_CUTOFF = 0.7, 10.0, 1.0


@dataclass
class _Track:
    id: int
    class_: int
    box: Floats
    keypoints: Floats
    time: float
    velocity: Floats | None = None  # of the box's centre, in pixels a second
    steadied: Floats = field(init=False)  # (2 + keypoints, 2): the corners and the keypoints
    speeds: Floats = field(init=False)  # of those

    def __post_init__(self) -> None:
        self.steadied = _points(self.box, self.keypoints)
        self.speeds = np.zeros_like(self.steadied)

    def is_lost(self, time: float) -> bool:
        return time - self.time > (_NEWCOMER_MEMORY if self.velocity is None else _MEMORY)

    def shift(self, time: float) -> Floats:
        """(2,): how far it should have moved by then."""
        return np.zeros(2, np.float32) if self.velocity is None else self.velocity * (time - self.time)

    def move(self, box: Floats, keypoints: Floats, time: float) -> None:
        seconds = max(time - self.time, 1e-3)
        # A side that is cut off or uncovered moves alone, so an axis goes as fast as the slower of its two sides.
        first, second = ((box - self.box) / seconds).reshape(2, 2)
        velocity = np.where(first * second > 0, np.where(abs(first) < abs(second), first, second), 0)
        weight = 1 if self.velocity is None else seconds / (seconds + _INERTIA)
        self.velocity = weight * velocity + (1 - weight) * (0 if self.velocity is None else self.velocity)
        self.box, self.keypoints, self.time = box, keypoints, time

    def steady(self, box: Floats, keypoints: Floats, time: float) -> Floats:
        """Call it before `move`."""
        seconds, gaps = max(time - self.time, 1e-3), _points(box, keypoints) - self.steadied
        self.speeds += (gaps / seconds - self.speeds) * -math.expm1(-math.tau * _SPEED_CUTOFF * seconds)
        cutoffs = _CUTOFF + _CUTOFF_PER_SPEED * np.hypot(*self.speeds.T)[:, None] / diagonals(box)
        self.steadied += gaps * -np.expm1(-math.tau * cutoffs * seconds)
        return self.steadied


class PoseTracker:
    """For one video. Ids count from 1 and are never used again."""

    def __init__(self, smooth: bool = False) -> None:
        self._smooth, self._ids, self._last_time = smooth, itertools.count(1), 0.0
        self._tracks: list[_Track] = []

    def follow(self, people: People, time: float) -> People:
        """The same people with their ids. `time` is in seconds, and rises from call to call."""
        # Whoever was in the last frame is still known, however slow the video.
        self._tracks = [one for one in self._tracks if one.time == self._last_time or not one.is_lost(time)]
        self._last_time, known = time, self._matches(people, time)
        ids, boxes, keypoints = np.zeros(len(people), np.int64), people.boxes.copy(), people.keypoints.copy()
        for row, seen in enumerate(zip(people.boxes.copy(), people.keypoints.copy(), strict=True)):
            if track := known.get(row):
                if self._smooth:
                    points = track.steady(*seen, time)
                    boxes[row], keypoints[row, :, :2] = points[:2].ravel(), points[2:]
                track.move(*seen, time)
            else:
                self._tracks.append(track := _Track(next(self._ids), int(people.classes[row]), *seen, time))
            ids[row] = track.id
        return replace(people, boxes=boxes, keypoints=keypoints, ids=ids)

    def _matches(self, people: People, time: float) -> dict[int, _Track]:
        """By row of `people`. The most alike pairs are taken first."""
        if not (self._tracks and len(people)):
            return {}
        shifts = np.stack([one.shift(time) for one in self._tracks])
        boxes = np.stack([one.box for one in self._tracks]) + np.tile(shifts, 2)
        poses = np.stack([one.keypoints for one in self._tracks])
        poses[..., :2] += shifts[:, None]
        overlaps = iou(_loosened(boxes)[:, None], _loosened(people.boxes))
        overlaps *= np.array([one.class_ for one in self._tracks])[:, None] == people.classes
        tracks, rows = np.nonzero(overlaps)
        gaps = pose_distance(poses[tracks], people.keypoints[rows]) / diagonals(people.boxes[rows])
        likeness = overlaps[tracks, rows] + np.exp(-gaps / _POSE_SCALE)
        ranks = likeness / (1 + time - np.array([one.time for one in self._tracks])[tracks])  # old guesses count less
        found: dict[int, int] = {}
        for pair in np.argsort(-ranks, kind="stable").tolist():
            if likeness[pair] >= _LEAST_LIKENESS and rows[pair] not in found and tracks[pair] not in found.values():
                found[int(rows[pair])] = int(tracks[pair])
        return {row: self._tracks[track] for row, track in found.items()}


def _points(box: Floats, keypoints: Floats) -> Floats:
    return np.concatenate([box.reshape(2, 2), keypoints[:, :2]])


def _loosened(boxes: Floats) -> Floats:
    margins = (boxes[:, 2:] - boxes[:, :2]) * _SLACK
    return np.concatenate([boxes[:, :2] - margins, boxes[:, 2:] + margins], 1)
