"""NumPy's `.npy` and `.npz` files. Nothing in them is ever unpickled."""

import io
import os
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from hearsee.errors import MediaError, cause
from hearsee.media.arrays import Array
from hearsee.media.output import write_atomically

_MOST_BYTES = 16 << 30  # a trace of the largest Whisper has under 2 GB


def read_arrays(path: str | os.PathLike[str], what: str) -> dict[str, Array]:
    """By name, in the file's order. `what` is what an error says that the file is not."""
    try:
        with Path(path).open("rb") as file:
            if file.peek(6).startswith(np.lib.format.MAGIC_PREFIX):
                arrays = {"array": np.lib.format.read_array(file, allow_pickle=False)}
            else:
                arrays = _unpacked(zipfile.ZipFile(file))
    except OSError as error:
        raise MediaError(f"{path}: {cause(error)}") from error
    except (ValueError, EOFError, MemoryError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise MediaError(f"{path}: not {what}: {cause(error)}") from error
    for name, array in arrays.items():
        if array.dtype.kind not in "biuf":
            raise MediaError(f"{path}: not {what}: {name!r} is not an array of real numbers")
    return arrays


def write_arrays(path: Path, arrays: Array | Mapping[str, Array]) -> None:
    """One array as `.npy`, or named ones as `.npz`."""
    content = io.BytesIO()
    if isinstance(arrays, Mapping):
        np.savez(content, allow_pickle=False, **arrays)
    else:
        np.save(content, arrays, allow_pickle=False)
    write_atomically(path, content.getvalue())


def _unpacked(archive: zipfile.ZipFile) -> dict[str, Array]:
    if sum(member.file_size for member in archive.infolist()) > _MOST_BYTES:
        raise ValueError(f"it unpacks to more than {_MOST_BYTES >> 30} GB")
    return {
        name.removesuffix(".npy"): np.lib.format.read_array(archive.open(name), allow_pickle=False)
        for name in archive.namelist()
    }
