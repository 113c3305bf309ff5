"""What is in a bundle, as plain data and as text. No weights are read, and nothing need be runnable."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from hearsee.errors import ModelError
from hearsee.graphs.faults import blaming
from hearsee.media.tables import printable, size, table
from hearsee.programs.program import Program
from hearsee.programs.source import Source
from hearsee.pte import contents
from hearsee.pte.declarations import declared_signature
from hearsee.pte.file import PteFile, plain_value
from hearsee.pte.flat import Table
from hearsee.pte.signature import Signature
from hearsee.pte.support import missing

_LONGEST_VALUE = 60  # characters of a constant that the text shows


def description(program: Program) -> dict[str, Any]:
    bundle, variant = program.bundle, program.bundle.variant
    try:
        task = program.task
    except ModelError:  # its method shows the fault
        task = None
    return {
        "name": bundle.name,
        "model": variant and variant.manifest.model,
        "family": variant and variant.manifest.family,
        "task": task,
        "license": bundle.license,
        "variant": variant and str(variant),
        "variants": [str(one) for one in bundle.offered],
        "files": [_file(component, source) for component, source in program.sources.items()],
    }


def _file(component: str, source: Source) -> dict[str, Any]:
    file = PteFile(source.path)
    with blaming(source.path):
        return {
            "path": str(source.path),
            "component": component or None,
            "bytes": file.size,
            "bytes_by_use": _bytes_by_use(file),
            "external_weights": len(contents.external_keys(file)),
            "methods": [_method(file, name, plan) for name, plan in file.plans.items() if not file.is_constant(plan)],
            "constants": {name: _constants(plan) for name, plan in file.plans.items() if file.is_constant(plan)},
        }


def _constants(plan: Table) -> list[Any]:
    values = [plan.values[place].val for place in plan.outputs]
    return [f"tensor {one.sizes}" if one.kind == "Tensor" else plain_value(one) for one in values]


def _method(file: PteFile, name: str, plan: Table) -> dict[str, Any]:
    fault = None
    try:
        with blaming(file.path):
            signature = declared_signature(file, name)
    except ModelError as error:
        fault, signature = str(error), declared_signature(file, name, with_schema=False)
    delegates: dict[str, dict[str, Any]] = {}
    for one in plan.delegates:
        entry = delegates.setdefault(one.id, {"partitions": 0, "operators": Counter()})
        entry["partitions"] += 1
        entry["operators"] += contents.delegated_calls(file, one)
    return {
        "name": name,
        **_slots(signature),
        "constraints": [str(one) for one in signature.demands],
        "delegates": delegates,
        "portable_operators": contents.portable_calls(plan),
        "planned_bytes": sum(plan.non_const_buffer_sizes[1:]),
        "missing": missing(file, name),
        "fault": fault,
    }


def _slots(signature: Signature) -> dict[str, Any]:
    return {
        side: [{"text": str(slot), "dtype": slot.dtype, "shape": asdict(slot)["shape"]} for slot in slots]
        for side, slots in (("inputs", signature.inputs), ("outputs", signature.outputs))
    }


def _bytes_by_use(file: PteFile) -> dict[str, int]:
    """Data that methods share counts once."""
    program, uses = file.program, Counter[str]()
    seen: set[object] = set()
    for delegate in (one for plan in file.plans.values() for one in plan.delegates):
        if (place := (delegate.processed.location, delegate.processed.index)) in seen:
            continue
        seen.add(place)
        blob = len(file.blob(delegate))
        if delegate.id not in (contents.XNNPACK, contents.VULKAN):
            uses[f"{delegate.id} delegates"] += blob
            continue
        inside = len(contents.delegate_graph(file, delegate)[1])
        keys = {one.named_key for one in contents.delegate_constants(file, delegate)} & file.named.keys()
        segments = {id(file.named[key]): len(file.named[key]) for key in keys if id(file.named[key]) not in seen}
        seen |= segments.keys()
        uses[f"{delegate.id} weights"] += inside + sum(segments.values())
        uses[f"{delegate.id} graphs"] += blob - inside
    uses["other named data"] = sum({id(one): len(one) for one in file.named.values() if id(one) not in seen}.values())
    uses["portable weights"] = sum(len(one.storage) for one in program.constant_buffer)
    if program.constant_segment and program.constant_segment.offsets:
        uses["portable weights"] += len(file.segments[program.constant_segment.segment_index])
    uses["initial state"] = sum(len(file.segments[one.segment_index]) for one in program.mutable_data_segments)
    uses["instructions and padding"] = file.size - uses.total()
    return dict((+uses).most_common())


def as_text(described: dict[str, Any]) -> str:
    return printable("\n".join(_lines(described)) + "\n")


def _lines(bundle: dict[str, Any]) -> Iterator[str]:
    others = [one for one in bundle["variants"] if one != bundle["variant"]]
    variant = f"{bundle['variant']} (also {', '.join(others)})" if others else bundle["variant"]
    model = f"{bundle['model']} ({bundle['family']})" if bundle["family"] else bundle["model"]
    facts = {"Model": model, "Task": bundle["task"], "Licence": bundle["license"], "Variant": variant}
    if known := [f"{name + ':':9}{value}" for name, value in facts.items() if value]:
        yield from [*known, ""]
    for number, file in enumerate(bundle["files"]):
        yield "\n" * bool(number) + f"{file['path']} ({size(file['bytes'])})"
        for method in file["methods"]:
            yield f"\n  {method['name']}"
            yield from (f"    {label:11}{text}" for label, text in _method_rows(method))
        for index, (name, values) in enumerate(file["constants"].items()):
            shown = ", ".join(map(repr, values))
            yield "\n" * (not index) + f"  {name} = {shown[:_LONGEST_VALUE]}{'...' * (len(shown) > _LONGEST_VALUE)}"
        rows = [[use, size(count), f"{count / file['bytes']:.0%}"] for use, count in file["bytes_by_use"].items()]
        yield from ["", *(f"  {line}" for line in table(["BYTES", "", ""], rows).splitlines())]
        if count := file["external_weights"]:
            yield f"  and {count} weights in a .ptd file"


def _method_rows(method: dict[str, Any]) -> Iterator[tuple[str, str]]:
    def listed(calls: Counter[str]) -> str:
        stems = Counter[str]()
        for name, count in calls.items():
            stems[name.removeprefix("aten::").removeprefix("XNN").partition(".")[0]] += count
        return ", ".join(f"{name} {count}" for name, count in stems.most_common())

    for side in ("inputs", "outputs"):
        yield from ((f"{side[:-1]} {index}", slot["text"]) for index, slot in enumerate(method[side]))
    yield from (("requires", one) for one in method["constraints"])
    for backend, entry in method["delegates"].items():
        count, calls = entry["partitions"], entry["operators"]
        yield "delegate", f"{backend}, {count} partition{'s' * (count > 1)}" + f": {listed(calls)}" * bool(calls)
    yield "portable", listed(method["portable_operators"]) or "nothing"
    yield "memory", f"{size(method['planned_bytes'])} planned, besides the delegates' own"
    if method["missing"]:
        yield "cannot run", f"hearsee lacks {', '.join(method['missing'])}"
    if method["fault"]:
        yield "fault", method["fault"]
