"""A photo or a frame, as it is shown."""

from dataclasses import dataclass, field
from fractions import Fraction

from hearsee.errors import MediaError
from hearsee.media.arrays import Pixels
from hearsee.media.scaling import scale_bilinear

MOST_PIXELS = 178_000_000  # Pillow's own limit; a phone's 108 megapixels fit


@dataclass
class Timing:
    """Of a whole video. Its reader adds to it as it goes."""

    rate: Fraction  # frames a second, on average
    duration: float | None  # seconds; it may be an estimate
    origins: list[float] = field(default_factory=list)  # the file's clock at time 0, and again after each restart
    frames: int | None = None  # once all have been read


class Picture:
    """Several threads may read it."""

    source: str | None = None  # the path or the camera
    index = 0
    time: float | None = None
    timing: Timing | None = None  # None for a photo
    profile: bytes | None = None  # a photo's ICC profile
    states_colours = False  # whether a video says how its colours are stored; if not, players guess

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
