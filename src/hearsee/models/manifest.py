"""The `config.json` of a bundle, in every form that has been published."""

import json
import posixpath
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path, PurePosixPath
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from hearsee.errors import ModelError, cause

NAME = "config.json"
FLOATS = ("fp32", "fp16", "bf16")  # in the order of preference
_OTHER_NAMES = {"float32": "fp32", "float16": "fp16", "bfloat16": "bf16"}
_MOST_BYTES = 4 << 20  # published manifests have under 10 kB


class _Entry(BaseModel):
    file: str | None = None
    components: dict[str, str] | None = None
    precision: str = "fp32"
    quantized: bool | None = None
    default: bool | None = None
    size_bytes: int | None = None
    methods: Any = None  # only `hearsee check` reads it, since the file itself is what counts


class Manifest(BaseModel):
    model: str = ""
    family: str = ""
    size: str | int | None = None
    capabilities: list[str] = []
    backend: str = ""
    license: str | None = None
    tokenizer: str | None = None
    tokenizer_config: str | None = None
    variants: list[_Entry] = Field(min_length=1)


@dataclass(frozen=True)
class Part:
    """One `.pte` file of a variant."""

    path: str  # from the bundle's root
    methods: Any  # as the manifest states them
    size_bytes: int | None


@dataclass(frozen=True)
class Variant:
    """All the files that make up the model in one backend and precision."""

    manifest: Manifest
    place: str  # of the manifest, from the bundle's root
    precision: str
    is_quantised: bool
    is_default: bool
    parts: dict[str, Part]  # by component; a model in one file has only ""
    side_files: tuple[str, ...]  # those that the manifest names

    @property
    def backend(self) -> str:
        return self.manifest.backend.lower() or PurePosixPath(self.place).parent.name

    @property
    def size(self) -> str:
        return str(self.manifest.size or PurePosixPath(self.place).parent.parent.name)

    @property
    def paths(self) -> list[str]:
        return [self.place, *(part.path for part in self.parts.values()), *self.side_files]

    def __str__(self) -> str:
        return f"{self.backend} {self.precision}".strip()


def short_precision(name: str) -> str:
    return _OTHER_NAMES.get(name.lower(), name.lower())


def read_manifest(path: Path) -> Manifest | None:
    """None for the stub at a bundle's root, or any other JSON object without variants."""
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise ModelError(f"{path}: is over {_MOST_BYTES >> 20} MB, too large for a manifest")
        content = json.loads(path.read_bytes(), object_pairs_hook=_without_repeats)
        return None if isinstance(content, dict) and "variants" not in content else Manifest.model_validate(content)
    except OSError as error:
        raise ModelError(f"{path}: {cause(error)}") from error
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "its top level"
        wanted = "should be an object" if first["type"] == "model_type" else first["msg"]
        raise ModelError(f"{path}: is not a manifest: {place}: {wanted}") from error
    except (ValueError, RecursionError) as error:
        raise ModelError(f"{path}: is not valid JSON: {cause(error)}") from error


def variants_of(manifest: Manifest, root: Path, place: str) -> list[Variant]:
    """Entries of one file each may be the components of one variant, as in some Supertonic manifests."""

    def inside(path: str) -> str:
        joined = posixpath.normpath(posixpath.join(posixpath.dirname(place), path.replace("\\", "/")))
        if re.search(r"^(/|\.\.(/|$))|[:\0]", joined):
            raise ModelError(f"{root / place}: the path {path!r} leaves the bundle")
        return joined

    entries = [(entry, dict(_files(entry, manifest, root / place))) for entry in manifest.variants]
    named = [inside(one) for one in (manifest.tokenizer, manifest.tokenizer_config) if one]
    by_component = _are_components([(entry, files) for entry, files in entries if entry.file])
    groups: dict[object, Variant] = {}
    for number, (entry, files) in enumerate(entries):
        precision, joins = short_precision(entry.precision), by_component and not entry.components
        parts = {
            (name if joins or entry.components else ""): Part(
                inside(path), _methods(entry, name), entry.size_bytes if entry.file else None
            )
            for name, path in files.items()
            if entry.file or path.endswith(".pte")
        }
        others = [inside(path) for path in files.values() if not (entry.file or path.endswith(".pte"))]
        is_quantised = precision not in FLOATS if entry.quantized is None else entry.quantized
        variant = Variant(manifest, place, precision, is_quantised, entry.default is not False, {}, (*named, *others))
        is_component = joins and not (precision in groups and groups[precision].parts.keys() & parts.keys())
        groups.setdefault(precision if is_component else number, variant).parts.update(parts)
    if by_component:  # a quantised variant may replace only some components
        whole = max(groups.values(), key=lambda one: (len(one.parts), not one.is_quantised))
        for variant in groups.values():
            if variant.parts.keys() < whole.parts.keys():
                variant.parts.update(whole.parts | variant.parts)
    return list(groups.values())


def _are_components(entries: list[tuple[_Entry, dict[str, str]]]) -> bool:
    """Whether one precision has files of several names, and the others have no further names."""
    names: dict[str, set[str]] = {}
    for entry, files in entries:
        names.setdefault(entry.precision, set()).update(files)
    defaults = Counter(entry.precision for entry, _ in entries if entry.default is not False)
    everything = set().union(*names.values())
    return any(
        len(everything) > 1 and defaults[precision] > 1 and own == everything for precision, own in names.items()
    )


def _files(entry: _Entry, manifest: Manifest, path: Path) -> Iterator[tuple[str, str]]:
    """Each file with its component, which for a single file is its name up to the backend or precision."""
    if entry.file:
        words = PurePosixPath(entry.file).stem.split("_")
        yield "_".join(takewhile(lambda word: word not in (manifest.backend, entry.precision), words)), entry.file
    elif any(one.endswith(".pte") for one in (entry.components or {}).values()):
        yield from (entry.components or {}).items()
    else:
        raise ModelError(f"{path}: its {entry.precision} variant names no .pte file")


def _methods(entry: _Entry, component: str) -> Any:
    return entry.methods.get(component) if not entry.file and isinstance(entry.methods, dict) else entry.methods


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """And without nulls, which stand for a field that is left out."""
    content = dict(pairs)
    for key, value in pairs:
        if content[key] != value:
            raise ValueError(f"the key {key!r} has two different values")
    return {key: value for key, value in content.items() if value is not None}
