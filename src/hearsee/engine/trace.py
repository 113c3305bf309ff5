"""Named intermediate tensors of a run, their file, and where two runs part ways."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hearsee.engine.options import TRACE_TOLERANCE
from hearsee.engine.views import describe
from hearsee.errors import MediaError, OptionError
from hearsee.media.arrays import Array
from hearsee.media.output import check_output
from hearsee.media.tensors import read_arrays, write_arrays


@dataclass(frozen=True)
class Difference:
    name: str
    error: float  # the norm of the difference over that of the reference; infinite if they cannot be compared
    largest: float  # absolute difference of one element
    note: str = ""  # why they cannot be compared


class Trace(Mapping[str, Array]):
    """Tensors by name, in the order that they were computed."""

    def __init__(self, tensors: Mapping[str, Array], source: Path | None = None) -> None:
        self._tensors, self._source = dict(tensors), source

    def __getitem__(self, name: str) -> Array:
        return self._tensors[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._tensors)

    def __len__(self) -> int:
        return len(self._tensors)

    def __repr__(self) -> str:
        width = max(map(len, self), default=0)
        return "\n".join(f"{name:{width}}  {describe(tensor)}" for name, tensor in self.items())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a NumPy `.npz` file."""
        check_output(Path(path), filter(None, [self._source]))
        write_arrays(Path(path), self._tensors)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Trace":
        """Read any `.npz` file of numbers."""
        return cls(read_arrays(path, "a trace (.npz)"))

    def compare(self, other: Mapping[str, Array]) -> list[Difference]:
        """How far each tensor of `other` is from this trace's. Names that only one of them has are left out."""
        return [_difference(name, tensor, other[name]) for name, tensor in self.items() if name in other]

    def first_divergence(self, other: Mapping[str, Array], tolerance: float = TRACE_TOLERANCE) -> Difference | None:
        """The first tensor whose relative error is over `tolerance`."""
        if not tolerance >= 0:
            raise OptionError(f"tolerance must be a number from 0 up, not {tolerance!r}")
        if not (differences := self.compare(other)):
            raise MediaError("the two traces have no tensor name in common")
        return next((one for one in differences if one.error > tolerance), None)


def _difference(name: str, reference: Array, other: Array) -> Difference:
    if reference.shape != other.shape:
        return Difference(name, np.inf, np.inf, f"shape {other.shape}, not {reference.shape}")
    ours, theirs = (np.asarray(each, np.float64).ravel() for each in (reference, other))
    finite = np.isfinite(ours) & np.isfinite(theirs)
    if not np.array_equal(ours[~finite], theirs[~finite], equal_nan=True):
        return Difference(name, np.inf, np.inf, "NaN or Inf in other places")
    gaps = np.abs(ours[finite] - theirs[finite])
    largest = float(gaps.max(initial=0))
    if largest and reference.dtype.kind != "f":  # token 441 is no nearer to 440 than any other
        return Difference(name, np.inf, largest, "other integers")
    size = float(np.linalg.norm(ours[finite]))
    return Difference(name, float(np.linalg.norm(gaps)) / size if size else np.inf if largest else 0.0, largest)
