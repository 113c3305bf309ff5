"""What can be wrong with a model's file, and the error that says so."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hearsee.errors import HearseeError, ModelError, cause
from hearsee.media.tables import printable

_FAULTS = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)


class UnsupportedError(Exception):
    """A valid file needs something that hearsee lacks. The message names it."""


@contextmanager
def blaming(path: Path | str) -> Iterator[None]:
    """Whatever a wrong index, size or type in the file makes Python raise becomes a `ModelError`."""
    try:
        yield
    except HearseeError:
        raise
    except UnsupportedError as error:
        raise ModelError(f"{path}: cannot be run: hearsee lacks {_one_line(str(error))}") from error
    except (*_FAULTS, MemoryError, RecursionError, struct.error) as error:
        where = "".join(f"{note}: " for note in reversed(getattr(error, "__notes__", [])))
        raise ModelError(f"{path}: is damaged or inconsistent: {_one_line(where)}{cause(error)}") from error


def _one_line(text: str) -> str:
    """Of text with names from a file in it."""
    return printable(text).replace("\n", r"\n")
