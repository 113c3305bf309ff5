"""From a `.pte` file, a manifest, a folder or a hub id to the local files of a bundle's variants."""

import os
import re
from dataclasses import dataclass, field, replace
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING

from hearsee.errors import ModelError, cause
from hearsee.models.locate import Download, is_hub_id
from hearsee.models.options import VariantOptions

if TYPE_CHECKING:
    from hearsee.models.manifest import Variant

RUNNABLE_BACKENDS = ("xnnpack", "vulkan")  # in the order of preference
_CHOSEN = attrgetter("backend", "precision", "size", "revision")  # the name of a download's note depends on the order


@dataclass(frozen=True)
class Bundle:
    """One variant of a model. A `.pte` file on its own is a bundle without a manifest."""

    name: str  # a hub id or an absolute path
    root: Path
    files: dict[str, Path]  # by component; a model in one file has only ""
    variant: "Variant | None" = None
    offered: "list[Variant]" = field(default_factory=list)  # all variants, this one too
    card_license: str | None = None
    is_new: bool = False  # it has just been downloaded

    @property
    def license(self) -> str | None:
        return (self.variant and self.variant.manifest.license) or self.card_license


@dataclass(frozen=True)
class _Choice:
    options: VariantOptions
    only_best: bool
    word: str


def open_bundle(source: str | os.PathLike[str], options: VariantOptions, word: str = "") -> Bundle:
    """Of a bundle on the hub, only the chosen variant and its side files are downloaded.

    If some files have `word` in their path, as one file for each size of image has, the others do not count.
    """
    return _opened(source, _Choice(options, True, word))[0]


def open_variants(source: str | os.PathLike[str], options: VariantOptions) -> list[Bundle]:
    """All that the options allow, best first."""
    return _opened(source, _Choice(options, False, ""))


def _opened(source: str | os.PathLike[str], choice: _Choice) -> list[Bundle]:
    name, revision = os.path.expanduser(source), choice.options.revision  # noqa: PTH111  (Path's raises on ~nobody)
    if os.path.lexists(name):
        if revision:
            raise ModelError(f"{name}: is on this computer, and only a bundle on the hub has revisions")
        path = Path(os.path.abspath(name))  # noqa: PTH100  (not resolved: the hub's cache is made of links)
        return _local(str(path), path, choice)
    if not isinstance(source, str) or not is_hub_id(name) or name.endswith((".pte", ".json")):
        raise ModelError(f"{name}: no such file or folder, and not a hub id (owner/name)")
    note = Download.note_path(name, repr((*_CHOSEN(choice.options), choice.only_best)) + choice.word)
    if not (download := (known := Download.read(note))):
        from hearsee.models.bundle_download import download_bundle  # the hub client is slow to import

        def choose(folder: Path) -> "list[Variant]":
            offered = _offered(folder)[1]
            return offered and _chosen(name, offered, choice)

        download = download_bundle(name, revision, choose).noted(note)
    found = _local(name, Path(download.folder), choice)
    return [replace(one, card_license=download.license, is_new=not known) for one in found]


def _local(name: str, path: Path, choice: _Choice) -> list[Bundle]:
    if not path.is_dir() and path.suffix.lower() != ".json":
        _refuse_choice(name, choice.options)
        return [Bundle(name, path.parent, {"": path})]
    try:
        root, offered = _offered(path)
        folder = path if path.is_dir() else path.parent
        loose = [] if offered else sorted(folder.glob("*.pte")) or sorted(folder.glob("*/*.pte"))
    except OSError as error:
        raise ModelError(f"{name}: {cause(error)}") from error
    if not offered:
        _refuse_choice(name, choice.options)
        loose = [one for one in loose if _mentions(one.name, choice.word)] or loose
        return [Bundle(name, folder, {"": Path(_only_program(name, list(map(str, loose))))})]
    return [
        Bundle(name, root, {component: root / part.path for component, part in one.parts.items()}, one, offered)
        for one in _chosen(name, offered, choice)
    ]


def _mentions(path: str, word: str) -> bool:
    return bool(word) and word in re.split("[^0-9A-Za-z]", path)


def _offered(path: Path) -> tuple[Path, "list[Variant]"]:
    """The bundle's root, and the variants of the manifest at `path` or else of all those below it."""
    from hearsee.models.manifest import NAME, read_manifest, variants_of

    folder, own = (path, path / NAME) if path.is_dir() else (path.parent, path)
    if (own == path or own.exists()) and (manifest := read_manifest(own)):

        def is_root(one: Path) -> bool:
            return (one / NAME).is_file() and b'"modelName"' in (one / NAME).read_bytes()[:1024]

        # The layout is [size/]backend/config.json.
        root = folder.parent if folder.name == manifest.backend.lower() or is_root(folder.parent) else folder
        if root != folder and not is_root(root) and (root.name == str(manifest.size) or is_root(root.parent)):
            root = root.parent
        return root, variants_of(manifest, root, own.relative_to(root).as_posix())
    below = sorted([*folder.glob(f"[!.]*/{NAME}"), *folder.glob(f"[!.]*/*/{NAME}")])
    manifests = {one.relative_to(folder).as_posix(): read_manifest(one) for one in below}
    return folder, [
        one for place, manifest in manifests.items() if manifest for one in variants_of(manifest, folder, place)
    ]


def _chosen(name: str, offered: "list[Variant]", choice: _Choice) -> "list[Variant]":
    from hearsee.models.manifest import FLOATS, short_precision

    options, only_best = choice.options, choice.only_best
    parts = [{key: part for key, part in one.parts.items() if _mentions(part.path, choice.word)} for one in offered]
    offered = [replace(one, parts=its) for one, its in zip(offered, parts, strict=True) if its] or offered
    precision = None if options.precision == "auto" else short_precision(options.precision)
    for what, wanted in {"size": options.size, "backend": options.backend, "precision": precision}.items():
        present = sorted({getattr(one, what) for one in offered})
        if wanted and not (offered := [one for one in offered if getattr(one, what).lower() == wanted.lower()]):
            raise ModelError(f"{name}: has no variant of {what} {wanted}; it has {', '.join(present) or 'only one'}")
    if only_best and len(sizes := sorted({one.size for one in offered} - {""})) > 1:
        raise ModelError(f"{name}: has the sizes {', '.join(sizes)}; choose one with the size option")

    def rank(one: "Variant") -> tuple[int, ...]:
        backend, floats = [*RUNNABLE_BACKENDS, one.backend], [*FLOATS, one.precision]
        return (
            one.backend not in RUNNABLE_BACKENDS,
            one.is_quantised,
            backend.index(one.backend),
            not one.is_default,
            floats.index(one.precision),
        )

    return sorted(offered, key=rank)[: 1 if only_best else None]


def _refuse_choice(name: str, options: VariantOptions) -> None:
    """A file on its own is computed in float32, so that precision is no choice."""
    if options.backend or options.size or options.precision not in ("auto", "float32", "fp32"):
        raise ModelError(f"{name}: has no manifest, so there is no backend, precision or size to choose")


def _only_program(name: str, paths: list[str]) -> str:
    if len(paths) != 1:
        listed = ", ".join(Path(one).name for one in paths[:8])
        found = f"several .pte files ({listed}); name one" if paths else "no .pte file"
        raise ModelError(f"{name}: has no manifest (a config.json with variants), and {found}")
    return paths[0]
