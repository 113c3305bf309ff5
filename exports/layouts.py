"""Writes `src/hearsee/pte/generated/layouts.json` from the FlatBuffers schemas in ExecuTorch's wheels."""

import json
import re
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

NEWEST = "1.6.0"
SCHEMAS = {
    "program": (NEWEST, "exir/_serialize/program.fbs"),
    "xnnpack": (NEWEST, "backends/xnnpack/serialization/schema.fbs"),
    "vulkan": (NEWEST, "backends/vulkan/serialization/schema.fbs"),
    "data": (NEWEST, "extension/flat_tensor/serialize/flat_tensor.fbs"),
    "early_data": ("0.6.0", "extension/flat_tensor/serialize/flat_tensor.fbs"),  # replaced in 0.7, incompatibly
}
ALIASES = {"byte": "int8", "ubyte": "uint8", "short": "int16", "ushort": "uint16", "int": "int32", "uint": "uint32"}
ALIASES |= {"long": "int64", "ulong": "uint64", "float": "float32", "double": "float64"}
TARGET = Path(__file__).parents[1] / "src/hearsee/pte/generated/layouts.json"


def source(path):
    text = re.sub("//.*", "", path.read_text())
    return re.sub(r'include "(.*)";', lambda match: source(path.with_name(match[1])), text)


def layout(text):
    """Each table's fields as (vtable slot, type, default), each enum's names, and each union's (name, table) pairs."""
    unions = {
        name: [[member, table or member] for member, table in re.findall(r"(\w+)(?:\s*:\s*(\w+))?", body)]
        for name, body in re.findall(r"union (\w+)\s*{(.*?)}", text, re.DOTALL)
    }
    enums = {
        name: {"type": ALIASES.get(kind, kind), "names": {n: one for one, n in re.findall(r"(\w+) = (\d+)", body)}}
        for name, kind, body in re.findall(r"enum (\w+)\s*:\s*(\w+)\s*{(.*?)}", text, re.DOTALL)
    }
    tables = {}
    for name, body in re.findall(r"table (\w+)\s*{(.*?)}", text, re.DOTALL):
        tables[name], slot = {}, 2
        for field, vector, kind, default in re.findall(r"(\w+)\s*:\s*(\[?)(?:\w+\.)?(\w+)]?(?: = (\w+))?[^;]*;", body):
            slot += 4 if kind in unions else 2  # a union's type takes the slot before it
            numbers = {one: n for n, one in enums.get(kind, {}).get("names", {}).items()}
            tables[name][field] = [slot, vector + ALIASES.get(kind, kind), int(numbers.get(default, default or 0))]
    return {"root": re.search(r"root_type (\w+)", text)[1], "tables": tables, "enums": enums, "unions": unions}


def main():
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        for name, (version, schema) in SCHEMAS.items():
            if not (folder := Path(scratch, version)).exists():
                download = [sys.executable, "-m", "pip", "download", "-q", "--no-deps", f"executorch=={version}"]
                subprocess.run([*download, "-d", folder], check=True)
                zipfile.ZipFile(next(folder.glob("*.whl"))).extractall(folder)
            rows.append(f"{json.dumps(name)}: {json.dumps(layout(source(folder / 'executorch' / schema)))}")
    TARGET.write_text("{\n" + ",\n".join(rows) + "\n}\n")


if __name__ == "__main__":
    main()
