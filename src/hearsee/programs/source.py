"""One `.pte` file of a bundle, with its `.ptd` files. It is mapped only while it is read, so it may be replaced."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from hearsee.errors import ModelError, cause
from hearsee.graphs.faults import blaming
from hearsee.pte.contents import external_keys
from hearsee.pte.declarations import declared_signature, states_bounds
from hearsee.pte.file import PteFile
from hearsee.pte.signature import Signature


class Source:
    def __init__(self, path: Path, bundle_name: str) -> None:
        self.path, self.bundle_name = path, bundle_name
        self._stamps = {path: _stamp(path)}
        file = PteFile(path)
        with blaming(path):
            self.is_constant = {name: file.is_constant(plan) for name, plan in file.plans.items()}

    @property
    def has_schema(self) -> bool:
        """Whether it states the bounds of its axes."""
        return any(map(states_bounds, self.is_constant))

    @cached_property
    def data_paths(self) -> list[Path]:
        """The `.ptd` files beside it, if it needs any."""
        paths = sorted(self.path.parent.glob("*.ptd"))
        with blaming(self.path):
            needed = paths if paths and external_keys(PteFile(self.path)) else []
        self._stamps |= {one: _stamp(one) for one in needed}
        return needed

    @contextmanager
    def opened(self) -> Iterator[PteFile]:
        """Any fault of the file that shows meanwhile becomes a `ModelError`."""
        self.check_unchanged()
        with blaming(self.path):
            yield PteFile(self.path, self.data_paths)

    def check_unchanged(self) -> None:
        for path, stamp in self._stamps.items():
            if _stamp(path) != stamp:
                raise ModelError(f"{path}: has changed since it was opened; open it again")

    def declared(self, method: str) -> Signature:
        with self.opened() as file:
            return declared_signature(file, method)

    def constants(self, method: str) -> list[Any]:
        with self.opened() as file:
            return file.constant_results(file.plans[method])


def _stamp(path: Path) -> tuple[int, ...]:
    try:
        status = path.stat()
    except OSError as error:
        raise ModelError(f"{path}: {cause(error)}") from error
    return status.st_size, status.st_mtime_ns, status.st_ino
