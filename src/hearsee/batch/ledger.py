"""Remembers which outputs hearsee wrote, and from what. Without it, they count as someone else's."""

import hashlib
import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path

from hearsee.engine.cache import cache_folder


@dataclass(frozen=True)
class Entry:
    source: str  # an absolute path
    recipe: str  # a digest of the input, the model and the options
    digest: str  # of the output
    replaced: str  # the digest of the file before it, which is still there if the run was killed in between


def stamp(path: str | Path) -> tuple[object, ...]:
    """It changes when the file does. That of a pipe, a device or nothing is never the same twice."""
    if not os.path.isfile(path):  # noqa: PTH113  (Path's raises on a long name)
        return (os.urandom(16),)
    status = Path(path).stat()
    return os.path.realpath(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns


def digest_of(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:32]


def content_digest(path: Path) -> str:
    """Empty if there is no file to lose."""
    try:
        if not path.is_file():
            return "not a file" * os.path.lexists(path)
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return "unreadable"


def entry_for(output: Path) -> Entry | None:
    try:
        return Entry(**json.loads(_note(output).read_bytes()))
    except (OSError, ValueError, TypeError):
        return None


def record(output: Path, entry: Entry) -> bool:
    """Whether it could be. A note that is missing or torn only keeps the output from being replaced."""
    try:
        (note := _note(output)).parent.mkdir(0o700, parents=True, exist_ok=True)
        note.write_text(json.dumps(asdict(entry)))
    except OSError:
        return False
    return True


def _note(output: Path) -> Path:
    return cache_folder() / "outputs" / digest_of(os.path.realpath(output))
