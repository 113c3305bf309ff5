"""The compile cache: folders of graphs, keyed by source content, options and compiler. It is always safe to delete."""

import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import platformdirs

from hearsee.errors import CacheError, MediaError, ModelError, cause
from hearsee.media.output import write_atomically

_RECORD = "entry.json"


def cache_folder() -> Path:
    return Path(os.environ.get("HEARSEE_CACHE") or platformdirs.user_cache_dir("hearsee", appauthor=False)).expanduser()


@dataclass(frozen=True)
class Entry:
    folder: Path
    source: str  # the hub id or folder that it was first compiled from; empty for the engine's own
    options: dict[str, str]
    sizes: dict[str, int]  # bytes of each file

    @classmethod
    def read(cls, folder: Path) -> "Entry | None":
        """None unless the entry is whole: cleaning tools delete single files, and a power cut can empty them."""
        try:
            entry = cls(folder, **json.loads((folder / _RECORD).read_bytes()))
            return entry if all((folder / name).stat().st_size == size for name, size in entry.sizes.items()) else None
        except (OSError, ValueError, TypeError):
            return None


def compiled(
    source: str,
    files: Sequence[Path],
    compiler: Sequence[Path],
    options: Mapping[str, str],
    build: Callable[[Path], None],
) -> Path:
    """The folder that `build` fills for these source files and options. It is built once, by one process.

    `compiler` lists the code that decides what is built. Its content stands in for a version number, which nobody
    then has to remember to raise.
    """
    try:
        recipe = [{path.name: _file_digest(path) for path in files}, _code_digest(tuple(compiler)), dict(options)]
    except OSError as error:
        raise ModelError(f"{error.filename}: {cause(error)}") from error
    folder = cache_folder() / "compiled" / _digest(json.dumps(recipe, sort_keys=True).encode())
    if Entry.read(folder):
        return folder
    from filelock import FileLock  # a warm start needs no lock

    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            if not Entry.read(folder):
                _build(folder, source, options, build)
    except OSError as error:
        advice = "set HEARSEE_CACHE to a writable folder with room"
        raise CacheError(f"{cache_folder()}: cannot store the compiled model: {cause(error)}; {advice}") from error
    return folder


def entries() -> Iterator[Entry]:
    return filter(None, map(Entry.read, sorted(cache_folder().glob("compiled/*/"))))


def _build(folder: Path, source: str, options: Mapping[str, str], build: Callable[[Path], None]) -> None:
    for leftover in [folder, *folder.parent.glob(f"{folder.name}.draft*")]:  # of a run that was killed
        shutil.rmtree(leftover, ignore_errors=True)
    with tempfile.TemporaryDirectory("", f"{folder.name}.draft", folder.parent, ignore_cleanup_errors=True) as scratch:
        draft = Path(scratch, "entry")
        draft.mkdir()
        build(draft)
        sizes = {path.name: path.stat().st_size for path in draft.iterdir()}
        (draft / _RECORD).write_text(json.dumps({"source": source, "options": dict(options), "sizes": sizes}))
        for path in draft.iterdir():  # or a power cut could leave files of the right size full of zeros
            with path.open("r+b") as file:
                os.fsync(file.fileno())
        draft.rename(folder)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


@cache
def _code_digest(paths: tuple[Path, ...]) -> str:
    return _digest(b"".join(path.read_bytes() for path in paths))


def _file_digest(path: Path) -> str:
    """Hashing weights takes longer than a short job, so a digest is remembered until the file is touched."""
    status = path.stat()
    stamp = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino} "
    memo = cache_folder() / "digests" / _digest(os.fsencode(path.resolve()))
    with suppress(OSError, ValueError):
        if (remembered := memo.read_text()).startswith(stamp):
            return remembered.removeprefix(stamp)
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    with suppress(OSError, MediaError):  # a read-only cache still serves what it holds
        memo.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(memo, (stamp + digest).encode())
    return digest
