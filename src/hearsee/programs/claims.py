"""Compares what a manifest claims with the files themselves."""

from collections.abc import Iterator, Mapping
from typing import Any

from hearsee.graphs.faults import blaming
from hearsee.models.bundle import Bundle
from hearsee.programs.source import Source
from hearsee.pte.file import PteFile
from hearsee.pte.signature import Axis, Signature, Slot, axis_name


def absent_files(bundle: Bundle) -> Iterator[str]:
    named = bundle.variant.paths if bundle.variant else []
    return (f"the manifest names {one}, which does not exist" for one in named if not (bundle.root / one).exists())


def with_stated_axes(signature: Signature, stated: Any) -> Signature:
    """A manifest that marks a tensor's dynamic axes tells that its others are fixed, which the file may leave open."""
    listed = stated.get("inputs") if isinstance(stated, dict) else None
    if not isinstance(listed, list) or len(listed) != len(signature.inputs):
        return signature
    axes = signature.axes
    for index, (slot, entry) in enumerate(zip(signature.inputs, listed, strict=True)):
        shape = entry.get("shape") if isinstance(entry, dict) else None
        if isinstance(shape, list) and _fits(slot, shape) and (-1 in shape or None in shape):
            axes |= {
                axis_name(index, axis): Axis(size, size) for axis, size in enumerate(shape) if size not in (-1, None)
            }
    return signature.with_axes(axes)


def false_claims(bundle: Bundle, sources: Mapping[str, Source]) -> Iterator[str]:
    variant = bundle.variant
    for component, part in variant.parts.items() if variant else ():
        source, file = sources[component], PteFile(sources[component].path)
        name = source.path.name
        if part.size_bytes not in (None, file.size):
            yield f"{name} has {file.size:,} bytes, but the manifest says {part.size_bytes:,}"
        with blaming(source.path):
            backends = sorted({one.id for plan in file.plans.values() for one in plan.delegates})
        if variant and backends and not any(variant.backend in one.lower() for one in backends):
            yield f"{name} uses {', '.join(backends)}, but the manifest says {variant.backend}"
        if part.methods is None:
            continue
        if not isinstance(part.methods, dict):
            yield f"the manifest's methods for {name} are not an object"
            continue
        for method in [one for one, is_constant in source.is_constant.items() if not is_constant]:
            if method not in part.methods:
                yield f"{name} has the method {method}, which the manifest leaves out"
        for method, stated in part.methods.items():
            if method not in source.is_constant:
                yield f"{name} has no method {method}, which the manifest lists"
                continue
            signature = source.declared(method)
            for side, slots in (("input", signature.inputs), ("output", signature.outputs)):
                listed = stated.get(f"{side}s") if isinstance(stated, dict) else None
                yield from (f"{name}: {method}: {one}" for one in _differences(side, slots, listed))


def _differences(side: str, slots: tuple[Slot, ...], stated: Any) -> Iterator[str]:
    if not isinstance(stated, list) or not all(isinstance(one, dict) for one in stated):
        yield f"the manifest has no list of its {side}s"
        return
    numbered = [
        (index, slot) for index, slot in enumerate(slots) if slot.shape is not None or len(stated) == len(slots)
    ]
    if len(numbered) != len(stated):
        yield f"it has {len(slots)} {side}s, but the manifest lists {len(stated)}"
        return
    for (index, slot), entry in zip(numbered, stated, strict=True):
        shape, dtype = entry.get("shape"), entry.get("dtype")
        if slot.shape is not None and not (dtype == slot.dtype and _fits(slot, shape)):
            yield f"{side} {index} is {slot}, but the manifest says {dtype} {shape}"


def _fits(slot: Slot, shape: Any) -> bool:
    """A dynamic axis may be given as -1, as null, or as its largest size."""
    axes = slot.shape or ()
    if not isinstance(shape, list) or len(shape) != len(axes):
        return False
    return all(
        size == axis.high or (size in (-1, None) and axis.low < axis.high)
        for axis, size in zip(axes, shape, strict=True)
    )
