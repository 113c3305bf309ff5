"""Names each input's outputs after it, so that no two inputs share one."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, count, islice
from pathlib import Path

from hearsee.batch.ledger import entry_for
from hearsee.errors import MediaError, cause


def names_folder(path: str) -> bool:
    return path.endswith(("/", os.sep)) or os.path.isdir(path)  # noqa: PTH112  (Path's raises on a long name)


def output_paths(sources: Sequence[str], folder: Path | None, suffixes: Sequence[str]) -> list[Path]:
    """talk.mp4 gives talk.srt or, if another input has or needs that name, talk.mp4.srt, talk.mp4.2.srt and so on.

    They lie beside their inputs or, in `folder`, as the inputs do below their common one. Each source has a suffix.
    """
    places = _below(folder, sources) if folder else list(map(Path, sources))
    wanted = Counter(_key(name) for pair in zip(places, suffixes, strict=True) for name in islice(_names(*pair), 2))
    paths, taken = [], set[str]()
    for own, place, suffix in zip(map(os.path.abspath, sources), places, suffixes, strict=True):
        names = _names(place, suffix)
        short = next(names)
        longer = next(one for one in names if _owner(one) == own or not (_owner(one) or _key(one) in taken))
        is_free = not _owner(short) and wanted[_key(short)] == 1 and _owner(longer) != own
        paths.append(short if is_free or (_owner(short) == own and _key(short) not in taken) else longer)
        taken.add(_key(paths[-1]))
    return paths


def _names(place: Path, suffix: str) -> Iterator[Path]:
    stems = chain([place.stem, place.name], (f"{place.name}.{number}" for number in count(2)))
    return (place.parent / f"{stem}{suffix}" for stem in stems)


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
    """The input that an earlier run wrote it for, even if that is gone: the output may be all that is left of it."""
    entry = os.path.lexists(output) and entry_for(output)
    return entry.source if entry else None
