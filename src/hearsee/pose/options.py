"""The options of `PoseEstimator` and of its calls."""

from dataclasses import dataclass

from hearsee.engine.options import EngineOptions, Options, option
from hearsee.errors import OptionError
from hearsee.models.options import ReleaseOptions

DEFAULT_MODEL = "yolo26n-pose"
USUAL_SIZE = 640
_SIZE_STEP, _LARGEST_SIZE = 32, 4096  # pixels; attention grows with the fourth power of the size


@dataclass(frozen=True)
class ModelOptions(ReleaseOptions, EngineOptions):
    precision: str = option(
        "auto",
        "auto is float32 on the CPU and float16 on a GPU. int8 is faster on the CPU, and needs calibration.",
        choices=("auto", "int8", "float16", "float32"),
    )
    size: int | None = option(
        None, "Pixels that the longer side is scaled to.  [default: 640, or the size of an Ultralytics export]"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.size is not None and not (
            isinstance(self.size, int) and _SIZE_STEP <= self.size <= _LARGEST_SIZE and self.size % _SIZE_STEP == 0
        ):
            raise OptionError(f"size must be a multiple of {_SIZE_STEP} up to {_LARGEST_SIZE}, not {self.size!r}")
        if self.precision == "int8" and self.device.startswith("gpu"):
            raise OptionError("int8 poses run only on the CPU; on a GPU, leave the precision at auto")


@dataclass(frozen=True)
class EstimateOptions(Options):
    threshold: float = option(0.25, "The score that a person must exceed, from 0 to 1.", within=(0, 1))
    iou: float = option(0.7, "Boxes that overlap by more than this may be one person, from 0 to 1.", within=(0, 1))
    max_people: int = option(300, "The most people in one picture.", within=(1, 1_000_000))


@dataclass(frozen=True)
class StreamOptions(EstimateOptions):
    smooth: bool = option(False, "Steady the keypoints and boxes of a video. Fast moves lag a little.")
