"""A graph as tensors that know how they are computed. Whatever no output needs simply drops out of it."""

from __future__ import annotations

import itertools
import math
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from hearsee.graphs.demands import same
from hearsee.graphs.faults import UnsupportedError
from hearsee.graphs.sizes import Atom, Dim, Size, leaves
from hearsee.media.arrays import Array

Shape: TypeAlias = tuple[Dim, ...]

FLOAT, DOUBLE, LONG, BOOL = (np.dtype(name) for name in ("float32", "float64", "int64", "bool"))
_LONGEST_FORMULA = 600  # characters; past it a size is measured at run time, or formulas could double at each step
_MOST_BYTES = 4 << 30
MOST_FOLDED = 1 << 16  # values
_ON_POSITIONS: dict[str, Any] = {"Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Abs": np.abs, "Clip": np.clip}
_serial = itertools.count()


@dataclass(eq=False, repr=False)
class Tensor:
    """`kind` is an ONNX operator, `Input`, `Constant`, `Sizes` (a vector of them) or `Second` (output of a node)."""

    kind: str
    inputs: tuple[Tensor | None, ...]
    dtype: np.dtype[Any]
    shape: Shape
    attributes: dict[str, Any] = field(default_factory=dict)
    data: Array | None = None  # of a constant, which may still be in the dtype and axis order of the file

    def __post_init__(self) -> None:
        known = [dim for dim in self.shape if isinstance(dim, int)]
        if min(known, default=0) < 0:
            raise ValueError(f"a tensor has the shape {list(self.shape)}")
        if math.prod(known) * self.dtype.itemsize > _MOST_BYTES:
            raise UnsupportedError(f"room for a tensor of shape {list(self.shape)}, which is over 4 GiB")
        if any(isinstance(dim, Size) and len(dim.text) > _LONGEST_FORMULA for dim in self.shape):
            self.measure(axis for axis, dim in enumerate(self.shape) if isinstance(dim, Size))

    def __repr__(self) -> str:
        return f"{self.kind}{list(self.shape)}"

    def __getitem__(self, index: int) -> Tensor:
        """An input of the node."""
        if (operand := self.inputs[index]) is None:
            raise LookupError(f"{self.kind} lacks its operand {index}")
        return operand

    @property
    def rank(self) -> int:
        return len(self.shape)

    def axis(self, index: int) -> int:
        """Counted from the front."""
        return range(max(self.rank, 1))[index]

    def measure(self, axes: Iterable[int]) -> Tensor:
        """Declare that these sizes are known only once the tensor has been computed."""
        shape = list(self.shape)
        for index in list(axes):
            shape[index] = size_in(Tensor("Shape", (self,), LONG, (1,), {"start": index, "end": index + 1}), low=0)
        self.shape = tuple(shape)
        return self

    def __add__(self, other: Operand) -> Tensor:
        return apply("Add", self, other)

    def __sub__(self, other: Operand) -> Tensor:
        return apply("Sub", self, other)

    def __rsub__(self, other: Operand) -> Tensor:
        return apply("Sub", other, self)

    def __mul__(self, other: Operand) -> Tensor:
        return apply("Mul", self, other)

    def __truediv__(self, other: Operand) -> Tensor:
        return apply("Div", self, other)

    def __neg__(self) -> Tensor:
        return apply("Neg", self) if self.dtype.kind == "f" else 0 - self


Operand: TypeAlias = Tensor | Dim | float


def working(dtype: DTypeLike) -> np.dtype[Any]:
    """Half precision is computed in float32: CPUs are no faster in it, and nothing then overflows."""
    return FLOAT if np.dtype(dtype).name in ("float16", "bfloat16") else np.dtype(dtype)


def node(
    kind: str, inputs: Sequence[Tensor | None], shape: Sequence[Dim], dtype: DTypeLike | None = None, **attributes: Any
) -> Tensor:
    """Of the first input's dtype, unless one is given."""
    first = next(one for one in inputs if one)
    return Tensor(kind, tuple(inputs), first.dtype if dtype is None else np.dtype(dtype), tuple(shape), attributes)


def constant(values: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
    data = np.asarray(values)
    if dtype is not None:
        with np.errstate(all="ignore"):
            data = data.astype(dtype, copy=False)
    return Tensor("Constant", (), working(data.dtype), data.shape, data=data)


def sizes(dims: Sequence[Dim]) -> Tensor:
    """An int64 vector."""
    if all(isinstance(dim, int) for dim in dims):
        return constant(np.array(dims, np.int64))
    sources = {atom: atom.operands[0] for dim in dims for atom in leaves(dim) if atom.kind == "value"}
    return Tensor("Sizes", tuple(sources.values()), LONG, (len(dims),), {"dims": tuple(dims), "atoms": tuple(sources)})


def size_in(x: Tensor, low: float = -math.inf) -> Dim:
    """The one integer in a tensor."""
    if x.data is not None:
        return int(x.data.item())
    vector = x if x.rank == 1 else node("Reshape", [x, sizes([1])], [1])
    return Atom(f"value{next(_serial)}", "value", (cast(vector, LONG),), low, math.inf).size()


def tensor(x: Operand, dtype: DTypeLike) -> Tensor:
    if isinstance(x, Size):
        x = node("Reshape", [sizes([x]), sizes([])], [])
    if not isinstance(x, Tensor | int | float):
        raise TypeError(f"an operand is a {type(x).__name__}")
    return cast(x, dtype) if isinstance(x, Tensor) else constant(x, working(dtype))


def cast(x: Tensor, dtype: DTypeLike) -> Tensor:
    if x.dtype == (dtype := working(dtype)):
        return x
    return node("Cast", [x], x.shape, dtype) if x.data is None else constant(x.data, dtype)


def broadcast(*shapes: Shape) -> Shape:
    """PyTorch exports no graph in which a dynamic axis is broadcast, so such an axis equals the others."""
    result: list[Dim] = []
    for dims in itertools.zip_longest(*map(reversed, shapes), fillvalue=1):
        size, *others = [dim for dim in dims if dim != 1] or [1]
        for other in others:
            size = same(size, other)
        result.insert(0, size)
    return tuple(result)


def widened(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Most of the runtime's kernels take no integers narrower than int32. Casting back wraps as they would."""
    return dtype if dtype.kind == "f" or dtype == LONG else np.dtype(np.int64 if dtype == np.uint32 else np.int32)


def apply(kind: str, *operands: Operand, **attributes: Any) -> Tensor:
    """An elementwise operator, in the dtype of the first tensor among the operands."""
    dtype = next(one.dtype for one in operands if isinstance(one, Tensor))
    inner = dtype if kind in ("And", "Or", "Xor", "Not") else widened(dtype)
    inputs = [tensor(one, inner) for one in operands]
    return cast(folded(node(kind, inputs, broadcast(*(one.shape for one in inputs)), **attributes)), dtype)


def folded(x: Tensor) -> Tensor:
    """Short vectors of positions are worked out at once, since they tell how long the axis must be that they index."""
    values = [one.data for one in x.inputs if one and one.data is not None and one.data.size <= MOST_FOLDED]
    if x.kind not in _ON_POSITIONS or x.dtype.kind != "i" or x.rank > 1 or len(values) < len(x.inputs):
        return x
    with np.errstate(over="ignore"):
        return constant(_ON_POSITIONS[x.kind](*values), x.dtype)


def compare(kind: str, a: Operand, b: Operand) -> Tensor:
    """In a dtype that holds both."""
    dtypes = [widened(one.dtype) if isinstance(one, Tensor) else _holding(one) for one in (a, b)]
    dtype = np.result_type(*([one for one in dtypes if one.kind == "f"] or dtypes))
    x, y = tensor(a, dtype), tensor(b, dtype)
    return node(kind, [x, y], broadcast(x.shape, y.shape), BOOL)


def _holding(number: Dim | float) -> np.dtype[Any]:
    is_short = isinstance(number, int) and abs(number) < 1 << 31
    return FLOAT if isinstance(number, float) else np.dtype(np.int32) if is_short else LONG


def where(condition: Tensor, a: Operand, b: Operand) -> Tensor:
    dtype = next(one.dtype for one in (a, b) if isinstance(one, Tensor))
    inputs = [cast(condition, BOOL), tensor(a, widened(dtype)), tensor(b, widened(dtype))]
    return cast(node("Where", inputs, broadcast(*(one.shape for one in inputs)), widened(dtype)), dtype)


def ordered(outputs: Iterable[Tensor], known: Container[Tensor] = ()) -> list[Tensor]:
    """All that the outputs need, each after its inputs, without the `known` tensors and what only those need."""
    done: dict[Tensor, None] = {}
    pending = [one for one in outputs if one not in known][::-1]
    while pending:
        if waiting := [one for one in pending[-1].inputs if one and one not in done and one not in known]:
            pending += reversed(waiting)
        else:
            done[pending.pop()] = None
    return list(done)
