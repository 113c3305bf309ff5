"""A `.pte` file and the `.ptd` files that hold its weights. Both are mapped, so weights are read only when used."""

import math
import mmap
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from hearsee.errors import ModelError, cause
from hearsee.graphs.faults import UnsupportedError, blaming
from hearsee.media.arrays import Array
from hearsee.pte.flat import Table, part, root

_MOST_AXES = 16  # as in ExecuTorch
_DTYPES = {
    **{"BYTE": "uint8", "CHAR": "int8", "SHORT": "int16", "INT": "int32", "LONG": "int64", "BOOL": "bool"},
    **{"HALF": "float16", "FLOAT": "float32", "DOUBLE": "float64", "BFLOAT16": "bfloat16"},
    **{"QINT8": "int8", "QUINT8": "uint8", "QINT32": "int32", "UINT16": "uint16", "UINT32": "uint32"},
}
_PLAIN_FIELDS = {"Int": "int_val", "Bool": "bool_val", "Double": "double_val", "String": "string_val"}
_PLAIN_FIELDS |= {"DoubleList": "items", "BoolList": "items"}


@dataclass(frozen=True)
class Declared:
    """What the file says of a tensor."""

    dtype_name: str
    shape: tuple[int, ...]  # upper bounds, unless it is static
    is_static: bool = True
    order: tuple[int, ...] = ()  # its axes in memory, outermost first, if they are not in their usual order

    @classmethod
    def of(cls, tensor: Table) -> "Declared":
        order = tuple(tensor.dim_order)
        usual = order == tuple(range(len(order)))
        name = _DTYPES.get(tensor.scalar_type, tensor.scalar_type.lower())
        return cls(name, tuple(tensor.sizes), tensor.shape_dynamism == "STATIC", () if usual else order)

    def __post_init__(self) -> None:
        if len(self.shape) > _MOST_AXES or min(self.shape, default=0) < 0:
            raise ValueError(f"a tensor has the shape {list(self.shape[: _MOST_AXES + 1])}")
        if self.order and sorted(self.order) != list(range(len(self.shape))):
            raise ValueError(f"a tensor of {len(self.shape)} axes has the axis order {list(self.order)}")

    @property
    def dtype(self) -> np.dtype[Any]:
        return dtype_named(self.dtype_name)

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def array(self, content: memoryview) -> Array:
        flat = np.frombuffer(part(content, 0, self.nbytes, "a constant"), self.dtype)
        order = self.order or range(len(self.shape))
        return flat.reshape([self.shape[axis] for axis in order]).transpose(np.argsort(order))


def dtype_named(name: str) -> np.dtype[Any]:
    if name not in _DTYPES.values():
        raise UnsupportedError(f"the dtype {name}")
    if name == "bfloat16":
        import ml_dtypes  # noqa: F401  (importing it teaches NumPy the name)
    return np.dtype(name)


def plain_value(value: Table) -> Any:
    """A number, string or None. Programs and Vulkan delegates store these alike."""
    return None if value.kind == "Null" else getattr(value, _PLAIN_FIELDS[value.kind])


def is_external(tensor: Table) -> bool:
    return bool(tensor.extra_tensor_info and tensor.extra_tensor_info.location == "EXTERNAL")


class PteFile:
    """Opening it checks that every segment lies within the file."""

    def __init__(self, path: Path, data_paths: Sequence[Path] = ()) -> None:
        self.path, self._data_paths = path, data_paths
        content = _mapped(path, b"ET", "an ExecuTorch program")
        if bytes(content[4:8]) != b"ET12":
            raise ModelError(f"{path}: has the format {bytes(content[4:8])!r}, and hearsee reads only ET12")
        with blaming(path):
            size, start = struct.unpack_from("<QQ", content, 16) if bytes(content[8:10]) == b"eh" else (len(content), 0)
            self.size, self.program = len(content), root(_within(path, content, 0, size), "program")
            self.segments = [_within(path, content, start + one.offset, one.size) for one in self.program.segments]
            self.plans: dict[str, Table] = {plan.name: plan for plan in self.program.execution_plan}
            self.named: dict[str, memoryview] = {
                one.key: self.segments[one.segment_index] for one in self.program.named_data
            }
        if not self.plans:
            raise ModelError(f"{path}: holds no method")

    def blob(self, delegate: Table) -> memoryview:
        place = delegate.processed
        if place.location == "SEGMENT":
            return self.segments[place.index]  # type: ignore[no-any-return]
        return memoryview(self.program.backend_delegate_data[place.index].data or b"")

    def data(self, key: str) -> memoryview:
        """Named data, from this file or a `.ptd` file."""
        if key in self.named:
            return self.named[key]
        holders = {path: content[key] for path, content in self._external.items() if key in content}
        own = [content for path, content in holders.items() if path.stem == self.path.stem]
        if not holders:
            advice = "put its .ptd file in the same folder"
            raise ModelError(f"{self.path}: needs the weights {key[:80]!r} from a separate file; {advice}")
        first, *others = own or holders.values()
        if any(other != first for other in others):
            names, advice = " and ".join(path.name for path in holders), f"rename its own to {self.path.stem}.ptd"
            raise ModelError(f"{self.path}: {names} hold different weights named {key[:80]!r}; {advice}")
        return first

    def stored(self, tensor: Table) -> Array | None:
        """The values of a constant, or the initial ones of a buffer, if the file has any."""
        program, extra, index = self.program, tensor.extra_tensor_info, tensor.data_buffer_idx
        if is_external(tensor):
            content = self.data(extra.fully_qualified_name)
        elif not index:
            return None
        elif tensor.allocation_info:
            content = self._from(program.mutable_data_segments[extra.mutable_data_segments_idx if extra else 0], index)
        elif program.constant_segment and program.constant_segment.offsets:
            content = self._from(program.constant_segment, index)
        else:
            content = memoryview(program.constant_buffer[index].storage or b"")
        return Declared.of(tensor).array(content)

    @staticmethod
    def is_constant(plan: Table) -> bool:
        """Whether the method takes nothing and computes nothing, as `get_model_schema` does."""
        return not plan.inputs and not any(chain.instructions for chain in plan.chains)

    def constant_results(self, plan: Table) -> list[Any]:
        """Empty unless the method is constant."""
        values = [plan.values[index].val for index in plan.outputs] if self.is_constant(plan) else []
        results = [self.stored(one) if one.kind == "Tensor" else plain_value(one) for one in values]
        return [one.copy() if isinstance(one, np.ndarray) else one for one in results]

    def _from(self, place: Table, index: int) -> memoryview:
        segment: memoryview = self.segments[place.segment_index]
        return segment[place.offsets[index] :]

    @cached_property
    def _external(self) -> dict[Path, dict[str, memoryview]]:
        return {path: _read_data(path) for path in self._data_paths}


def _read_data(path: Path) -> dict[str, memoryview]:
    content = _mapped(path, b"FT", "a file of ExecuTorch weights")
    with blaming(path):
        start: int = struct.unpack_from("<Q", content, 32)[0]
        early = root(content, "early_data")
        table = early if early.has("segments") else root(content, "data")
        segments = [_within(path, content, start + one.offset, one.size) for one in table.segments]
        found = {one.key: segments[one.segment_index] for one in table.named_data}
        for one in table.tensors if table is early else []:
            found[one.fully_qualified_name] = segments[one.segment_index][one.offset :]
        return found


def _within(path: Path, content: memoryview, start: int, size: int) -> memoryview:
    if size and start + size > len(content):
        cut = f"it has {len(content):,} bytes, and refers to byte {start + size:,}"
        raise ModelError(f"{path}: is cut short or damaged: {cut}; copy or download it again")
    return content[start : start + size]


def _mapped(path: Path, identifier: bytes, what: str) -> memoryview:
    try:
        if path.exists() and not path.is_file():
            raise ModelError(f"{path}: is not a file")
        with path.open("rb") as file:
            head = file.read(64)
            if head[4:6] == identifier:
                return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    except OSError as error:
        raise ModelError(f"{path}: {cause(error)}") from error
    if head.startswith(b"version https://git-lfs"):
        raise ModelError(f"{path}: is a Git LFS pointer, not {what}; run `git lfs pull`")
    raise ModelError(f"{path}: is not {what}" if head else f"{path}: is empty")
