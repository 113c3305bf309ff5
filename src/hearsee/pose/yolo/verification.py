"""Lets a user check a model on a photo of their own, beside its file run untouched."""

import tempfile
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from hearsee.engine.placement import Build
from hearsee.media.picture import Picture
from hearsee.pose.letterbox import Letterbox
from hearsee.pose.options import EstimateOptions
from hearsee.pose.overlaps import diagonals, distinct, iou, pose_distance
from hearsee.pose.yolo.compiler import run_untouched
from hearsee.pose.yolo.network import Network
from hearsee.pose.yolo.original import read_original
from hearsee.pose.yolo.sources import NetworkFile

# The mean distance of a person's keypoints over their box's diagonal, and the difference of their scores.
_EXACT, _HALF, _INT8 = (1e-3, 2e-3), (1e-2, 3e-2), (5e-2, 0.25)


@dataclass(frozen=True)
class Verification:
    reference: str  # what ran the file untouched
    people: int  # that it found
    pixels: float  # of the network's input: the largest mean distance between one person's keypoints in the two
    score: float  # the largest difference of a person's score
    passed: bool

    def __str__(self) -> str:
        if not self.people:
            return f"failed: {self.reference} finds nobody in this picture; try one that clearly shows a person"
        found = f"{self.reference} finds {self.people} {'person' if self.people == 1 else 'people'}"
        gaps = f"hearsee's keypoints are {self.pixels:.3f} pixels off at most, and its scores {self.score:.4f}"
        return f"{'passed' if self.passed else 'failed'}: {found}; {gaps}"


def verify(
    file: NetworkFile, network: Network, build: Build, picture: Picture, settings: EstimateOptions, threads: int
) -> Verification:
    """At the size that the file was exported at, where the two must agree."""
    about, (_, height, width) = network.about, network.about.exported
    canvas = Letterbox.of(picture.size, (width, height), None).filled(picture)
    with tempfile.TemporaryDirectory(prefix="hearsee-", ignore_cleanup_errors=True) as scratch:
        original = read_original(file, max(height, width), Path(scratch))
        if original.is_for_xnnpack and find_spec("executorch") and find_spec("torch"):
            from hearsee.programs.program import Program

            method = Program(file.path, engine="executorch", threads=threads)[original.method]
            runtime, outputs = "ExecuTorch's runtime", method(about.as_input(canvas))
            expected = about.from_outputs(outputs)
        else:
            runtime, expected = "the untouched graph", run_untouched(file, Path(scratch), about, canvas, threads)
    expected = expected[expected.scores > settings.threshold]
    expected = distinct(expected, settings.iou, settings.max_people, by_pose=about.is_nms_free)
    most_distance, most_score = _INT8 if build.precision == "auto" else _HALF if build.half else _EXACT
    found = network(canvas, settings.threshold / 4, height * width)
    if not (len(expected) and len(found)):
        return Verification(runtime, len(expected), np.inf, np.inf, False)
    sizes, gaps = diagonals(expected.boxes), []
    for box, points, score, size in zip(expected.boxes, expected.keypoints, expected.scores, sizes, strict=True):
        distances, differences = pose_distance(points, found.keypoints), np.abs(found.scores - score)
        nearest = np.argmin(distances / size + differences / 4 + 1 - iou(box, found.boxes))
        gaps.append((distances[nearest], differences[nearest]))
    pixels, scores = np.array(gaps).T
    passed = bool((pixels <= most_distance * sizes).all() and scores.max() <= most_score)
    return Verification(runtime, len(expected), float(pixels.max()), float(scores.max()), passed)
