"""Downloads from the Hugging Face hub. Nothing else in hearsee uses the network."""

import glob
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

from huggingface_hub import HfApi, constants, errors, snapshot_download, try_to_load_from_cache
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
        self._commit, self.names = about.sha, [file.rfilename for file in about.siblings or []]

    def fetch(self, names: list[str]) -> Path:
        """The folder that then holds them."""
        patterns = [glob.escape(name) for name in [*names, _CARD]]
        with _explained(self._hub_id):
            found = snapshot_download(
                self._hub_id, revision=self._commit, allow_patterns=patterns, tqdm_class=_TerminalBar
            )
        self.license = _license(Path(found))
        return Path(found)


def _download(hub_id: str, choose: "Chooser") -> Path:
    """By branch, so that the hub's cache records where it points and other programs find the files."""
    wanted = [*choose(Snapshot(hub_id).names, hub_id), _CARD]
    with _explained(hub_id):
        return Path(snapshot_download(hub_id, allow_patterns=wanted, tqdm_class=_TerminalBar))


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
