"""What hearsee keeps on disk for each model, and its removal."""

import shutil
from dataclasses import dataclass, field
from pathlib import Path

from hearsee.engine.cache import Entry, entries
from hearsee.errors import ModelError, cause
from hearsee.models.locate import Download, downloads


@dataclass
class StoredModel:
    name: str  # a hub id, or the user's own folder or file
    downloads: dict[Path, Download] = field(default_factory=dict)  # by the path of their note
    compiled: list[Entry] = field(default_factory=list)

    @property
    def license(self) -> str | None:
        return next((one.license for one in self.downloads.values() if one.license), None)

    @property
    def downloaded_bytes(self) -> int:
        return sum(
            path.stat().st_size for path in {path.resolve() for one in self.downloads.values() for path in one.paths}
        )

    @property
    def compiled_bytes(self) -> int:
        return sum(sum(entry.sizes.values()) for entry in self.compiled)

    def remove(self) -> None:
        """Delete the compiled graphs and the downloaded files. A user's own folder is never touched."""
        try:
            for entry in self.compiled:
                shutil.rmtree(entry.folder)
            for note, download in self.downloads.items():
                _remove_download(download)
                note.unlink()
        except OSError as error:
            raise ModelError(f"{self.name}: cannot be removed: {cause(error)}") from error


def stored_models() -> list[StoredModel]:
    models: dict[str, StoredModel] = {}
    for note, download in downloads().items():
        name = download.name or download.hub_id
        models.setdefault(name, StoredModel(name)).downloads[note] = download
    for entry in (entry for entry in entries() if entry.source):
        models.setdefault(entry.source, StoredModel(entry.source)).compiled.append(entry)
    return sorted(models.values(), key=lambda model: model.name)


def _remove_download(download: Download) -> None:
    """What other programs use stays: other files of the repository, and content that any other file shares.

    A snapshot holds links to the repository's blobs, which may be links into a store of the whole cache.
    """
    repository = Path(download.folder).parents[1]
    contents = {path.resolve() for path in download.paths}
    for path in download.paths:
        path.unlink(missing_ok=True)  # another variant of a bundle may have had it too
    contents -= {path.resolve() for path in repository.glob("snapshots/**/*")}
    for blob in [one for one in repository.glob("blobs/*") if one.resolve() in contents]:
        blob.unlink()
    for content in contents - {path.resolve() for path in repository.parent.glob("*--*/blobs/*")}:
        content.unlink(missing_ok=True)
