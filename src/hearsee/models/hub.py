"""Downloads from the Hugging Face hub. Nothing else in hearsee uses the network."""

import errno
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from hearsee.errors import ModelError, cause

if TYPE_CHECKING:
    from hearsee.models.locate import Chooser

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
os.environ.setdefault("HF_HUB_DISABLE_SYMLINKS_WARNING", "1")  # on Windows, copies serve as well

from huggingface_hub import HfApi, constants, errors, hf_hub_download, try_to_load_from_cache
from huggingface_hub.file_download import repo_folder_name
from huggingface_hub.utils.tqdm import tqdm

constants.HF_HUB_DISABLE_TELEMETRY = True  # covers a program that imported the client before hearsee

_CARD = "README.md"


def fetch(hub_id: str, choose: "Chooser") -> tuple[Path, list[str], str | None]:
    """The snapshot folder, the chosen files (all from one commit) and the licence."""
    folder = _already_here(hub_id, choose) or _download(hub_id, choose)
    return folder, choose(_names_in(folder), hub_id), _license(folder)


def _names_in(folder: Path) -> list[str]:
    return [path.name for path in folder.iterdir() if path.is_file()]


def _already_here(hub_id: str, choose: "Chooser") -> Path | None:
    """A whole checkpoint that any program left in the hub's cache."""
    config = try_to_load_from_cache(hub_id, "config.json")
    if not isinstance(config, str):
        return None
    folder = Path(config).parent
    try:
        choose(_names_in(folder), hub_id)
    except ModelError:
        return None
    return folder


class Snapshot:
    """One commit of a repository, so that files fetched in several steps belong together."""

    def __init__(self, hub_id: str, revision: str | None = None) -> None:
        self._hub_id = hub_id
        self.license: str | None = None
        with _explained(hub_id):
            about = HfApi().model_info(hub_id, revision=revision)
        self._commit, self.names = str(about.sha), [file.rfilename for file in about.siblings or []]

    def fetch(self, names: list[str]) -> Path:
        """The folder that then holds them. They come one by one, since Ctrl-C would not stop a pool of threads."""
        with _explained(self._hub_id):
            for name in [*names, *[_CARD] * (_CARD in self.names)]:
                hf_hub_download(self._hub_id, name, revision=self._commit, tqdm_class=_TerminalBar)
        repository = repo_folder_name(repo_id=self._hub_id, repo_type="model")
        folder = Path(constants.HF_HUB_CACHE, repository, "snapshots", self._commit).expanduser().resolve()
        self.license = _license(folder)
        return folder


def _download(hub_id: str, choose: "Chooser") -> Path:
    snapshot = Snapshot(hub_id)
    folder = snapshot.fetch(names := choose(snapshot.names, hub_id))
    with _explained(hub_id):  # by branch, so that the cache records where that points and other programs find the files
        hf_hub_download(hub_id, names[0], tqdm_class=_TerminalBar)
    return folder


@contextmanager
def _explained(hub_id: str) -> Iterator[None]:
    advice = "or pass a local folder as the model"
    try:
        yield
    except errors.RevisionNotFoundError as error:
        raise ModelError(f"{hub_id}: has no such tag, branch or commit") from error
    except errors.GatedRepoError as error:
        raise ModelError(f"{hub_id}: is gated; accept its terms on the hub and set HF_TOKEN, {advice}") from error
    except errors.RepositoryNotFoundError as error:
        raise ModelError(f"{hub_id}: no such folder, and no public model of that name on the hub") from error
    except errors.HfHubHTTPError as error:
        status = error.response.status_code
        raise ModelError(f"{hub_id}: the hub refused with HTTP {status}; try again later, {advice}") from error
    except Exception as error:  # the client passes on whatever its HTTP library and the disk raise
        if getattr(error, "errno", None) in (errno.ENOSPC, errno.EROFS, errno.EACCES):
            place = f"{constants.HF_HUB_CACHE}: {cause(error)}; set HF_HOME to a writable folder with room"
            raise ModelError(f"{hub_id}: cannot be stored in {place}") from error
        raise ModelError(
            f"{hub_id}: is not cached, and the download failed ({cause(error)}); retry, {advice}"
        ) from error


def _license(folder: Path) -> str | None:
    card = folder / _CARD
    found = re.search(rb"^license:\s*['\"]?([\w.+-]+)", card.read_bytes(), re.MULTILINE) if card.is_file() else None
    return found[1].decode() if found else None


class _TerminalBar(tqdm):
    def __init__(self, *args: object, **settings: object) -> None:
        settings |= {"disable": not (sys.stderr and sys.stderr.isatty()), "leave": False}
        super().__init__(*args, **settings)  # type: ignore[no-untyped-call]
