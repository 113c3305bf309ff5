"""Downloads what some variants of a bundle need from the hub, all from one commit."""

from collections.abc import Callable, Collection
from pathlib import Path, PurePosixPath

from hearsee.errors import ModelError
from hearsee.models.hub import Snapshot
from hearsee.models.locate import Download
from hearsee.models.manifest import NAME, Variant

_SIDE_SUFFIXES = (".json", ".txt", ".model", ".yaml")  # tokenizers, voices and labels, which manifests leave out


def download_bundle(hub_id: str, revision: str | None, choose: Callable[[Path], list[Variant]]) -> Download:
    """`choose` picks variants from a folder that holds only the manifests. Without any, all `.pte` files count."""
    snapshot = Snapshot(hub_id, revision)
    manifests = [one for one in snapshot.names if PurePosixPath(one).name == NAME and one.count("/") <= 2]
    chosen = choose(snapshot.fetch(manifests))
    programs = [part.path for variant in chosen for part in variant.parts.values()]
    if absent := [one for one in programs if one not in snapshot.names]:
        raise ModelError(f"{hub_id}: its manifest names {absent[0]}, which is not in the repository")
    if not chosen and len(programs := [one for one in snapshot.names if one.endswith(".pte")]) != 1:
        raise ModelError(f"{hub_id}: has no manifest, and {len(programs)} .pte files; download one and name that")
    named = [path for variant in chosen for path in variant.side_files]
    wanted = [*manifests, *programs, *named, *_side_files(snapshot.names, programs, manifests)]
    files = [one for one in dict.fromkeys(wanted) if one in snapshot.names]
    license = next((one.manifest.license for one in chosen if one.manifest.license), snapshot.license)
    return Download(hub_id, str(snapshot.fetch(files)), files, license)


def _side_files(names: Collection[str], programs: list[str], manifests: list[str]) -> list[str]:
    """Weights beside the programs, and small files that lie in no folder of another backend or size."""
    own = {folder for one in programs for folder in PurePosixPath(one).parents}
    others = {folder for one in manifests for folder in PurePosixPath(one).parents} - own
    stems = {PurePosixPath(one).stem for one in names if one.endswith(".pte") and one not in programs}
    return [
        name
        for name, path in zip(names, map(PurePosixPath, names), strict=True)
        if (path.suffix in _SIDE_SUFFIXES and others.isdisjoint(path.parents))
        or (path.suffix == ".ptd" and path.parent in own and path.stem not in stems)
    ]
