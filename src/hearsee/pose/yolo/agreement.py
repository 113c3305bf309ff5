"""Whether two ways of running a network find the same."""

from dataclasses import dataclass

import numpy as np

from hearsee.media.arrays import Floats, Pixels
from hearsee.pose.results import People

COMPARED = 32  # of the best detections


@dataclass(frozen=True)
class Gap:
    """The largest differences between matching detections."""

    pixels: float
    score: float  # of a person or of a keypoint

    def is_within(self, size: int) -> bool:
        """Sums in another order stay thirty times closer, and a wrong head is a hundred times further off."""
        return self.pixels <= 1.5e-3 * size and self.score <= 2e-3


def gap_between(reference: People, found: People) -> Gap:
    """From the best of `reference` to whichever of `found` is nearest to each."""
    reference = reference[np.argsort(-reference.scores, kind="stable")]
    firsts = np.unique(_coordinates(reference), axis=0, return_index=True)[1]  # a cell may return for other classes
    reference = reference[np.sort(firsts)[:COMPARED]]
    if not (len(reference) and len(found)):
        return Gap(np.inf, np.inf)
    theirs, ours = _coordinates(reference), _coordinates(found)
    nearest = found[np.array([np.abs(ours - one).max(1).argmin() for one in theirs])]
    scores = [nearest.scores - reference.scores, nearest.keypoints[..., 2] - reference.keypoints[..., 2]]
    return Gap(
        float(np.abs(_coordinates(nearest) - theirs).max()), float(np.max([np.abs(one).max() for one in scores]))
    )


def _coordinates(people: People) -> Floats:
    return np.concatenate([people.boxes, people.keypoints[..., 0], people.keypoints[..., 1]], 1)


def trial_canvas(height: int, width: int) -> Pixels:
    """Blocks of several sizes, so that every level of a network has something to see."""
    random, rows, columns = np.random.default_rng(0), np.arange(height)[:, None], np.arange(width)
    layers = [random.integers(0, 64, (3, height, width))[:, rows // side, columns // side] for side in (1, 5, 23, 90)]
    return np.asarray(sum(layers), np.uint8)
