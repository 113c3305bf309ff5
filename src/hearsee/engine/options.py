"""Options that every model's constructor takes, and the way that options are declared."""

import re
from dataclasses import Field, dataclass, field, fields
from numbers import Integral, Real
from typing import Any, get_args

from hearsee.errors import OptionError

TRACE_TOLERANCE = 0.01  # the relative error at which two traces count as diverged
_MOST_THREADS = 1024


def option(
    default: Any,
    help: str,
    *,
    short: str | None = None,
    choices: tuple[str, ...] = (),
    within: tuple[float, float] | None = None,
    metavar: str | None = None,
) -> Any:
    """A field of an options class. The command line builds its flag from it. `within` bounds a number."""
    about = {"help": help, "short": short, "choices": choices, "within": within, "metavar": metavar}
    return field(default=default, metadata=about)


def kind_of(each: Field[Any]) -> Any:
    """int, of `int | None`."""
    return (get_args(each.type) or [each.type])[0]


@dataclass(frozen=True)
class Options:
    def __post_init__(self) -> None:
        for each in fields(self):
            value, choices = getattr(self, each.name), each.metadata["choices"]
            if choices and value not in choices:
                raise OptionError(f"{each.name} must be one of {', '.join(choices)}, not {value!r}")
            if each.metadata["within"] and value is not each.default:
                (low, high), is_whole = each.metadata["within"], kind_of(each) is int
                if not (isinstance(value, Integral if is_whole else Real) and low <= value <= high):
                    kind = "a whole number" if is_whole else "a number"
                    raise OptionError(f"{each.name} must be {kind} from {low:.10g} to {high:.10g}, not {value!r}")


@dataclass(frozen=True)
class DeviceOptions(Options):
    device: str = option("auto", "Where to run: auto, cpu, gpu or gpu:N. `hearsee devices` lists them.")
    threads: int | None = option(
        None, "The most CPU cores to use.  [default: all]", short="-t", within=(1, _MOST_THREADS)
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (isinstance(self.device, str) and re.fullmatch("auto|cpu|gpu(:[0-9]{1,4})?", self.device)):
            raise OptionError(f"device must be auto, cpu, gpu or gpu:N, not {self.device!r}")


@dataclass(frozen=True)
class EngineOptions(DeviceOptions):
    precision: str = option(
        "auto",
        "auto is the fastest that stays accurate. int8 takes least memory on a GPU. float32 is the slower reference.",
        choices=("auto", "int8", "float16", "float32"),
    )
