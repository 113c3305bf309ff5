"""Which variant of a bundle to take."""

from dataclasses import dataclass

from hearsee.engine.options import Options, option
from hearsee.errors import OptionError


@dataclass(frozen=True)
class VariantOptions(Options):
    backend: str | None = option(None, "The bundle's backend to take. Of several, xnnpack is the first choice.")
    precision: str = option(
        "auto", "The bundle's variant to take, such as fp32, fp16 or int8. Of several, floats come first."
    )
    size: str | None = option(None, "The model size to take, if the bundle has several.")
    revision: str | None = option(None, "The tag, branch or commit of a bundle on the hub.  [default: main]")

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("backend", "precision", "size", "revision"):
            value = getattr(self, name)
            if not (isinstance(value, str) and value) and (value is not None or name == "precision"):
                raise OptionError(f"{name} must be a name, not {value!r}")
