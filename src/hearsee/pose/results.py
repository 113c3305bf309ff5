"""What pose estimation gives."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from hearsee.errors import OptionError
from hearsee.media.arrays import Floats, Ints, Pixels
from hearsee.pose.skeleton import VISIBLE, Skeleton

if TYPE_CHECKING:
    from hearsee.media.picture import Picture


@dataclass(frozen=True, eq=False)
class People:
    """Everyone in one picture, the best score first. Index it as an array to get some of them.

    Coordinates are pixels of the picture as it is shown, from its top left corner.
    """

    boxes: Floats  # (n, 4): x1, y1, x2, y2
    scores: Floats  # (n,)
    keypoints: Floats  # (n, keypoints, 3): x, y and a score for being visible
    classes: Ints  # (n,), into `class_names`
    ids: Ints | None = None  # (n,), in a video
    skeleton: Skeleton = field(default=Skeleton(), repr=False)
    class_names: tuple[str, ...] = field(default=("person",), repr=False)

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, index: Any) -> "People":
        rows = np.atleast_1d(np.arange(len(self))[index])
        arrays = {name: getattr(self, name) for name in ("boxes", "scores", "keypoints", "classes", "ids")}
        return replace(self, **{name: array[rows] for name, array in arrays.items() if array is not None})

    def __iter__(self) -> Iterator["People"]:
        return map(self.__getitem__, range(len(self)))

    @property
    def keypoint_names(self) -> tuple[str, ...]:
        return self.skeleton.names

    def keypoint(self, name: str) -> Floats:
        """(n, 3): one keypoint of everyone."""
        if name not in self.keypoint_names:
            raise OptionError(f"there is no keypoint {name!r}; choose one of {', '.join(self.keypoint_names)}")
        return self.keypoints[:, self.keypoint_names.index(name)]

    @property
    def angles(self) -> dict[str, Floats]:
        """(n,) for each of the shoulders, elbows, hips and knees, as `angle` gives it."""
        points = self.keypoints[:, np.array(list(self.skeleton.angles.values()), int).reshape(-1, 3)]
        return dict(zip(self.skeleton.angles, _degrees(points).T, strict=True))

    def angle(self, first: str, vertex: str, second: str) -> Floats:
        """(n,) degrees in the plane of the picture, 180 for a straight limb. NaN where a keypoint is hidden."""
        return _degrees(np.stack([self.keypoint(name) for name in (first, vertex, second)], 1))


def _degrees(points: Floats) -> Floats:
    """Of (..., 3, 3): three keypoints with the vertex in the middle."""
    x, y, scores = np.moveaxis(points, -1, 0)
    first, second = ((x[..., end] - x[..., 1]) + 1j * (y[..., end] - y[..., 1]) for end in (0, 2))
    turn = first * second.conj()
    is_known = (scores.min(-1) >= VISIBLE) & (turn != 0)
    return np.where(is_known, np.abs(np.angle(turn, deg=True)), np.nan).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Frame:
    """One photo, or one frame of a video or a camera."""

    source: str | None  # the path or the camera; None for pixels in memory
    index: int  # within its video, from 0; a camera's skipped frames count too. Pixels in memory count up
    time: float | None  # seconds on the video's clock; None for a photo
    width: int
    height: int
    people: People
    picture: "Picture | None" = field(default=None, repr=False)

    @property
    def image(self) -> Pixels:
        """(height, width, 3) RGB."""
        return self.kept_picture().pixels()

    def kept_picture(self) -> "Picture":
        if self.picture is None:
            raise OptionError("this frame has not kept its pixels; pass images=True to stream()")
        return self.picture
