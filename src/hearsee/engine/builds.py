"""The cache entry of one build of a model whose graphs the runtime's optimiser has seen."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import cache
from pathlib import Path

from hearsee.engine.cache import compiled
from hearsee.engine.devices import CPU
from hearsee.engine.placement import Build
from hearsee.engine.runtime import RUNTIME_VERSION, cpu_features

_PACKAGE = Path(__file__).parents[1]


def compiled_for(
    build: Build,
    name: str,
    files: Sequence[Path],
    code: tuple[str, ...],
    fill: Callable[[Path], None],
    **options: object,
) -> Path:
    """`code` names the folders and files of hearsee that decide what is built."""
    options |= asdict(build) | {"runtime": RUNTIME_VERSION, "cpu": (CPU.name, cpu_features())}
    return compiled(name, files, _paths(code), {key: str(value) for key, value in options.items()}, fill)


@cache
def _paths(code: tuple[str, ...]) -> list[Path]:
    places = [_PACKAGE / one for one in (*code, "engine/graph.py", "engine/optimiser.py")]
    found = (path for one in places for path in (sorted(one.rglob("*.*")) if one.is_dir() else [one]))
    return [path for path in found if path.suffix in (".py", ".json")]
