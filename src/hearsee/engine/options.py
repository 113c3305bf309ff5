"""Options that every model's constructor takes, and the way that options are declared."""

from dataclasses import dataclass, field, fields
from typing import Any

from hearsee.errors import OptionError

_MOST_THREADS = 1024


def option(default: Any, help: str, *, short: str | None = None, choices: tuple[str, ...] = ()) -> Any:
    """A field of an options class. The command line builds its flag from it."""
    return field(default=default, metadata={"help": help, "short": short, "choices": choices})


@dataclass(frozen=True)
class Options:
    def __post_init__(self) -> None:
        for each in fields(self):
            value, choices = getattr(self, each.name), each.metadata["choices"]
            if choices and value not in choices:
                raise OptionError(f"{each.name} must be one of {', '.join(choices)}, not {value!r}")


@dataclass(frozen=True)
class EngineOptions(Options):
    device: str = option("auto", "Where to run: auto or cpu.")
    threads: int | None = option(None, "The most CPU cores to use.  [default: all]", short="-t")
    precision: str = option(
        "auto",
        "auto uses int8 wherever the model stays accurate in it. float32 is the slower reference.",
        choices=("auto", "float32"),
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.device not in ("auto", "cpu"):
            raise OptionError(f"device {self.device!r} is not available: this version runs on the CPU only")
        if self.threads is not None and not (isinstance(self.threads, int) and 1 <= self.threads <= _MOST_THREADS):
            raise OptionError(f"threads must be a whole number from 1 to {_MOST_THREADS}, not {self.threads!r}")
