"""The options of `Program`."""

from dataclasses import dataclass

from hearsee.engine.options import DeviceOptions, option
from hearsee.errors import OptionError
from hearsee.models.options import VariantOptions


@dataclass(frozen=True)
class ProgramOptions(DeviceOptions, VariantOptions):
    engine: str = option(
        "hearsee",
        "executorch runs XNNPACK files on ExecuTorch's own runtime, and needs that extra.",
        choices=("hearsee", "executorch"),
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.engine == "executorch" and self.device.startswith("gpu"):
            raise OptionError("the executorch engine runs only on the CPU")


@dataclass(frozen=True)
class CheckOptions(DeviceOptions):
    method: str | None = option(None, "Check only this method.")
    tolerance: float | None = option(None, "The largest relative error between variants.  [default: by precision]")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.tolerance is not None and not self.tolerance > 0:
            raise OptionError(f"tolerance must be above 0, not {self.tolerance}")
