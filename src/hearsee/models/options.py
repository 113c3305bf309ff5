"""Which release and variant of a model to take."""

from dataclasses import dataclass

from hearsee.engine.options import Options, option
from hearsee.errors import OptionError


@dataclass(frozen=True)
class ReleaseOptions(Options):
    revision: str | None = option(None, "The tag, branch or commit of a bundle or a voice model on the hub.")

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_names("revision")

    def _require_names(self, *names: str) -> None:
        for name in names:
            value = getattr(self, name)
            if not (isinstance(value, str) and value) and value is not self.__dataclass_fields__[name].default:
                raise OptionError(f"{name} must be a name, not {value!r}")


@dataclass(frozen=True)
class BackendOptions(ReleaseOptions):
    backend: str | None = option(None, "The backend to take of a bundle. Of several, xnnpack is the first choice.")

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_names("backend")


@dataclass(frozen=True)
class VariantOptions(BackendOptions):
    precision: str = option(
        "auto", "The bundle's variant to take, such as fp32, fp16 or int8. Of several, floats come first."
    )
    size: str | None = option(None, "The model size to take, if the bundle has several.")

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_names("precision", "size")
