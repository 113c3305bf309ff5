"""From a hub id, folder or file to a local folder. A model that was fetched once is found again without the network."""

import hashlib
import json
import os
import re
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from hearsee.engine.cache import cache_folder
from hearsee.errors import MediaError, ModelError
from hearsee.media.output import write_atomically

# Picks the files that a model needs from the names on offer, or raises a ModelError that mentions the second argument.
Chooser = Callable[[Collection[str], str], list[str]]

_HUB_ID = re.compile(r"(?!.*(--|\.\.|\.git$))\w[\w.-]*/\w([\w.-]{0,94}\w)?", re.ASCII)


@dataclass(frozen=True)
class Download:
    """A note of files that hearsee uses in the Hugging Face cache, which other programs share."""

    hub_id: str
    folder: str  # a snapshot, named after its commit
    files: list[str]
    license: str | None
    name: str = ""  # of one model, in a repository of many

    @property
    def paths(self) -> list[Path]:
        return [Path(self.folder, name) for name in self.files]

    @staticmethod
    def note_path(hub_id: str, choice: str = "") -> Path:
        """`choice` tells apart several downloads from one repository."""
        ending = f"--{hashlib.sha256(choice.encode(errors='replace')).hexdigest()[:16]}" if choice else ""
        return cache_folder() / "downloads" / f"{hub_id.replace('/', '--')}{ending}.json"

    def noted(self, note: Path) -> "Download":
        with suppress(OSError, MediaError):  # without the note, the next start is only slower
            note.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(note, json.dumps(asdict(self)).encode())
        return self

    @classmethod
    def read(cls, note: Path) -> "Download | None":
        try:
            download = cls(**json.loads(note.read_bytes()))
        except (OSError, ValueError, TypeError):
            return None
        return download if all(path.is_file() for path in download.paths) else None


def is_hub_id(name: str) -> bool:
    return bool(_HUB_ID.fullmatch(name))


def full_name(model: str | os.PathLike[str], short_names: Mapping[str, str]) -> str:
    """A hub id or an absolute path. A short name wins over a folder of that name, which `./` reaches."""
    if isinstance(model, str) and model.strip().lower() in short_names:
        return short_names[model.strip().lower()]
    path = os.path.expanduser(model)  # noqa: PTH111  (Path's raises on an unknown ~user)
    return os.path.realpath(path) if os.path.isdir(path) else path  # noqa: PTH112  (Path's raises on a long name)


def locate(model: str | os.PathLike[str], short_names: Mapping[str, str], choose: Chooser) -> tuple[str, Path]:
    """The model's full name and its folder."""
    name = full_name(model, short_names)
    if os.path.exists(name):  # noqa: PTH110
        folder = Path(name) if Path(name).is_dir() else _folder_of(Path(name), choose)
        return str(folder), folder
    if not isinstance(model, str) or not is_hub_id(name):
        known = ", ".join(short_names)
        raise ModelError(f"{name}: no such folder, and not a hub id (owner/name) or one of: {known}")
    download = Download.read(Download.note_path(name)) or _fetch(name, choose)
    return name, Path(download.folder)


def fetch_files(
    hub_id: str, revision: str | None, choose: Callable[[Collection[str]], list[str]], name: str = ""
) -> tuple[Download, bool]:
    """The files that `choose` picks by name, all from one commit, and whether they have only now been downloaded."""
    note = Download.note_path(hub_id, repr((revision, name)))
    if download := Download.read(note):
        return download, False
    from hearsee.models.hub import Snapshot  # the hub client takes longer to import than a short job takes

    snapshot = Snapshot(hub_id, revision)
    folder = snapshot.fetch(files := choose(snapshot.names))
    license = "its own; see its model card" if name else snapshot.license
    return Download(hub_id, str(folder), files, license, name).noted(note), True


def downloads() -> dict[Path, Download]:
    """By the path of their note."""
    notes = sorted(cache_folder().glob("downloads/*.json"))
    return {note: download for note in notes if (download := Download.read(note))}


def _folder_of(file: Path, choose: Chooser) -> Path:
    folder = file.absolute().parent  # not resolved: in the hub's cache the file is a link out of its folder
    if file.suffix == ".safetensors" and file.name not in choose([one.name for one in folder.iterdir()], str(folder)):
        raise ModelError(f"{file}: is not the checkpoint of its folder, whose weights are named model*.safetensors")
    return folder.resolve()


def _fetch(hub_id: str, choose: Chooser) -> Download:
    from hearsee.models import hub  # the hub client takes longer to import than a short job takes

    folder, files, license = hub.fetch(hub_id, choose)
    return Download(hub_id, str(folder), files, license).noted(Download.note_path(hub_id))
