"""A photo or a frame, as it is shown."""

from dataclasses import dataclass
from fractions import Fraction

from hearsee.errors import MediaError
from hearsee.media.arrays import Pixels
from hearsee.media.scaling import scale_bilinear

MOST_PIXELS = 178_000_000  # Pillow's own limit; a phone's 108 megapixels fit


@dataclass(frozen=True)
class Timing:
    """Of a whole video."""

    rate: Fraction  # frames a second, on average
    duration: float | None  # seconds; it may be an estimate


class Picture:
    """Several threads may read it."""

    source: str | None = None  # the path or the camera
    index = 0
    time: float | None = None
    timing: Timing | None = None  # None for a photo

    @property
    def size(self) -> tuple[int, int]:
        """Width and height."""
        height, width, _ = self.pixels().shape
        return width, height

    def pixels(self) -> Pixels:
        """(height, width, 3) RGB."""
        raise NotImplementedError

    def scale_into(self, planes: Pixels) -> None:
        """Fill (3, height, width) planes with the whole picture."""
        scale_bilinear(self.pixels(), planes)


def check_size(name: str, width: int, height: int) -> None:
    if not 0 < width * height <= MOST_PIXELS:
        raise MediaError(f"{name}: is {width} x {height} pixels, and the limit is 1 to {MOST_PIXELS:,} in all")
