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
