"""Names each input's outputs after it, so that no two inputs share one."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from hearsee.batch.ledger import entry_for
from hearsee.errors import MediaError, cause


def names_folder(path: str) -> bool:
    return path.endswith(("/", os.sep)) or os.path.isdir(path)  # noqa: PTH112  (Path's raises on a long name)


def output_paths(sources: Sequence[str], folder: Path | None, suffixes: Sequence[str]) -> list[Path]:
    """talk.mp4 gives talk.srt, or talk.mp4.srt if talk.wav needs that name too. There is a suffix for each source.

    They lie beside their inputs or, in `folder`, as the inputs do below their common one.
    """
    places = _below(folder, sources) if folder else list(map(Path, sources))
    short = [place.parent / f"{place.stem}{suffix}" for place, suffix in zip(places, suffixes, strict=True)]
    long = [place.parent / f"{place.name}{suffix}" for place, suffix in zip(places, suffixes, strict=True)]
    wanted = Counter(map(_key, [*short, *long]))
    return [
        first if wanted[_key(first)] == 1 and _owner(first) in (None, own) and _owner(second) != own else second
        for own, first, second in zip(map(os.path.abspath, sources), short, long, strict=True)
    ]


def _below(folder: Path, sources: Sequence[str]) -> list[Path]:
    paths = [Path(os.path.abspath(one)) for one in sources]  # noqa: PTH100  (links keep their names)
    try:
        root = os.path.commonpath([one.parent for one in paths])
    except ValueError as error:
        raise MediaError(f"{folder}: cannot mirror these inputs: {cause(error)}") from error
    return [folder / one.relative_to(root) for one in paths]


def _key(path: Path) -> str:
    """Many file systems ignore case."""
    return os.path.abspath(path).casefold()  # noqa: PTH100


def _owner(output: Path) -> str | None:
    """The input that an earlier run wrote it for, while both are there."""
    entry = os.path.lexists(output) and entry_for(output)
    return entry.source if entry and os.path.lexists(entry.source) else None
