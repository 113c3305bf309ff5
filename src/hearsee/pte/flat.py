"""Reads FlatBuffers tables by the field names of ExecuTorch's schemas. A field is decoded when it is first used."""

import json
import struct
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from flatbuffers import number_types
from flatbuffers.table import Table as RawTable

from hearsee.graphs.faults import UnsupportedError

_READS_PER_BYTE = 2  # tables may share vectors, so a small file could otherwise unfold without end


@dataclass
class _Source:
    content: memoryview
    layout: dict[str, Any]
    reads_left: int

    def spend(self, reads: int) -> None:
        self.reads_left -= reads
        if self.reads_left < 0:
            raise ValueError("its tables hold more than their bytes can")


class Table:
    """Absent tables are None, and absent vectors and strings are empty. An enum is its name.

    A union is the member's table, whose `kind` is the member's name. A vector of bytes is not copied.
    """

    def __init__(self, source: _Source, position: int, table: str, kind: str = "") -> None:
        self._source, self._raw = source, RawTable(source.content, position)
        self._fields, self.kind = source.layout["tables"][table], kind or table

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in self._fields:
            raise AttributeError(f"a {self.kind} has no {name}")
        value = self.__dict__[name] = self._read(*self._fields[name])
        return value

    def has(self, name: str) -> bool:
        return bool(self._raw.Offset(self._fields[name][0]))

    def _read(self, slot: int, kind: str, default: int) -> Any:
        raw, layout = self._raw, self._source.layout
        offset = raw.Offset(slot)
        if kind == "string":
            return str(self._vector(offset, "uint8"), "utf-8") if offset else ""
        if kind.startswith("["):
            return self._vector(offset, kind[1:]) if offset else []
        if enum := layout["enums"].get(kind):
            number = self._read(slot, enum["type"], default)
            return enum["names"].get(str(number), f"{kind} {number}")
        if kind in layout["tables"]:
            return Table(self._source, raw.Indirect(raw.Pos + offset), kind) if offset else None
        if members := layout["unions"].get(kind):
            number = self._read(slot - 2, "uint8", 0)
            if not (number and offset):
                return None
            if number > len(members):
                raise UnsupportedError(f"{kind} {number}, which is newer than ExecuTorch 1.6")
            name, table = members[number - 1]
            return Table(self._source, raw.Indirect(raw.Pos + offset), table, name)
        return raw.Get(_flags(kind), raw.Pos + offset) if offset else _flags(kind).py_type(default)

    def _vector(self, offset: int, kind: str) -> Any:
        raw, source = self._raw, self._source
        start, length = raw.Vector(offset), raw.VectorLen(offset)
        is_table = kind in source.layout["tables"]
        if start + length * (4 if is_table else _flags(kind).bytewidth) > len(source.content):
            raise ValueError("a list runs past the end of its table")
        if kind == "uint8":
            return source.content[start : start + length]
        source.spend(length)
        if is_table:
            return [Table(source, raw.Indirect(start + 4 * index), kind) for index in range(length)]
        return raw.GetVectorAsNumpy(_flags(kind), offset).tolist()


def root(content: memoryview, schema: str) -> Table:
    layout = _layouts()[schema]
    source = _Source(content, layout, _READS_PER_BYTE * len(content))
    return Table(source, RawTable(content, 0).Indirect(0), layout["root"])


def part(content: memoryview, start: int, size: int, what: str) -> memoryview:
    """Unlike a slice, this is never cut short."""
    if start + size > len(content):
        raise ValueError(f"{what} ends at byte {start + size:,}, past the {len(content):,} that there are")
    return content[start : start + size]


def delegate_parts(blob: memoryview, magic: bytes, schema: str) -> tuple[Table, memoryview]:
    """The graph and the constants of an XNNPACK or Vulkan delegate, whose headers are alike."""
    if blob[4:8] != magic:
        raise ValueError(f"a delegate lacks its {magic.decode()} header")
    graph_start, graph_size, data_start, data_size = struct.unpack_from("<IIIQ", blob, 10)
    graph = part(blob, graph_start, graph_size, "a delegate's graph")
    return root(graph, schema), part(blob, data_start, data_size, "a delegate's data")


@cache
def _flags(kind: str) -> Any:
    return getattr(number_types, f"{kind.capitalize()}Flags")


@cache
def _layouts() -> Any:
    return json.loads((Path(__file__).parent / "generated" / "layouts.json").read_bytes())
