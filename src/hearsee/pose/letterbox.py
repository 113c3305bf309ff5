"""Fits a picture into a network's input as Ultralytics does, and maps the results back."""

from dataclasses import dataclass, replace

import numpy as np

from hearsee.media.arrays import Pixels
from hearsee.media.picture import Picture
from hearsee.pose.results import People

_GREY = 114  # what the networks were trained with


@dataclass(frozen=True)
class Letterbox:
    """Sizes are (width, height)."""

    source: tuple[int, int]
    scaled: tuple[int, int]
    canvas: tuple[int, int]

    @classmethod
    def of(cls, source: tuple[int, int], limit: tuple[int, int], step: int | None) -> "Letterbox":
        """With a `step`, the canvas is the smallest multiple of it that holds the picture. Otherwise it is `limit`."""
        ratio = min(limit[0] / source[0], limit[1] / source[1])
        width, height = (max(round(side * ratio), 1) for side in source)
        return cls(source, (width, height), (width + -width % step, height + -height % step) if step else limit)

    @property
    def offset(self) -> tuple[int, int]:
        return (self.canvas[0] - self.scaled[0]) // 2, (self.canvas[1] - self.scaled[1]) // 2

    def filled(self, picture: Picture) -> Pixels:
        """(3, height, width)."""
        (left, top), (width, height) = self.offset, self.scaled
        canvas = np.full((3, *self.canvas[::-1]), _GREY, np.uint8)
        picture.scale_into(canvas[:, top : top + height, left : left + width])
        return canvas

    def restored(self, people: People) -> People:
        """From pixels of the canvas to those of the picture, and within it."""
        size, offset = np.array(self.source, np.float32), np.array(self.offset, np.float32)
        factor = size / np.array(self.scaled, np.float32)
        corners, keypoints = people.boxes.reshape(-1, 2, 2).copy(), people.keypoints.copy()
        for points in (corners, keypoints[..., :2]):
            points[:] = np.minimum(np.maximum((points - offset) * factor, 0), size)
        return replace(people, boxes=corners.reshape(-1, 4), keypoints=keypoints)
