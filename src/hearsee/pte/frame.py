"""What the translators of a method and of its delegates share."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from hearsee.graphs.demands import same
from hearsee.graphs.movement import reshape
from hearsee.graphs.sizes import product
from hearsee.graphs.tensor import Tensor, cast, working
from hearsee.media.arrays import Array
from hearsee.pte.file import Declared, PteFile


@dataclass
class Buffer:
    """A tensor that keeps its values from one call to the next."""

    name: str  # of the graph's input. Methods share a buffer if its name starts with `shared`
    initial: Array | None  # zeros, if the file gives none
    before: Tensor
    after: Tensor


@dataclass(frozen=True)
class Step:
    """A result of one of the file's operators."""

    operator: str
    result: Tensor
    is_half: bool  # whether a phone holds it in float16


@dataclass
class Frame:
    file: PteFile
    buffers: list[Buffer] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)

    def buffer(self, name: str, declared: Declared, initial: Array | None) -> Buffer:
        before = Tensor("Input", (), working(declared.dtype), declared.shape, {"name": name})
        self.buffers.append(Buffer(name, initial, before, before))
        return self.buffers[-1]


def with_units(x: Tensor, bounds: Sequence[int]) -> Tensor:
    """An axis that is never larger than 1 is 1, whatever formula gave it. Only then can it broadcast or be squeezed."""
    return reshape(x, [same(size, 1) if bound == 1 else size for size, bound in zip(x.shape, bounds, strict=True)])


def as_declared(result: Any, declared: Declared, by: str) -> Tensor:
    """A result in its declared dtype. A shape other than the declared one is an error, in the file or in hearsee."""
    try:
        if result.rank != len(declared.shape) and product(declared.shape) == 1:  # delegates have no scalars
            result = reshape(result, declared.shape)
        for size, bound in zip(result.shape, declared.shape, strict=True):
            if declared.is_static or isinstance(size, int):
                same(size, bound)
        result = with_units(result, declared.shape)
    except (AttributeError, ValueError) as error:
        raise ValueError(
            f"{by} gives {getattr(result, 'shape', result)} for a tensor of shape {declared.shape}"
        ) from error
    return cast(result, declared.dtype)
