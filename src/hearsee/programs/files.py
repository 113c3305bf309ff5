"""The arguments and results of a method as `.npy` and `.npz` files."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from hearsee.errors import MediaError
from hearsee.media.arrays import Array
from hearsee.media.tensors import read_arrays, write_arrays
from hearsee.pte.file import dtype_named
from hearsee.pte.signature import Signature


def read_arguments(paths: Sequence[Path]) -> list[Array]:
    """In the order of the files, and within an `.npz` in its own, unless its names are numbered as `input0` is."""
    arguments: list[Array] = []
    for path in paths:
        arrays = read_arrays(path, "an .npy or .npz file")
        numbers = {name: re.fullmatch("(?:input|output|arr)?_?([0-9]{1,6})", name) for name in arrays}
        by_number = {int(found[1]): arrays[name] for name, found in numbers.items() if found}
        arguments += [by_number[one] for one in sorted(by_number)] if len(by_number) == len(arrays) else arrays.values()
    return arguments


def with_bfloat16(arguments: list[Array], signature: Signature) -> list[Array]:
    """NumPy's formats have no bfloat16, so float32 stands for it."""
    halved = {index for index, slot in enumerate(signature.inputs) if slot.dtype == "bfloat16"}
    return [
        one.astype(dtype_named("bfloat16")) if index in halved and one.dtype == np.float32 else one
        for index, one in enumerate(arguments)
    ]


def check_results_fit(path: Path, signature: Signature | None = None) -> None:
    if path.suffix.lower() not in (".npy", ".npz"):
        raise MediaError(f"{path}: must end in .npy or .npz")
    if signature and path.suffix.lower() == ".npy" and (count := len(signature.outputs)) != 1:
        raise MediaError(f"{path}: holds one array, and the method gives {count}; name an .npz file")


def write_results(path: Path, results: Sequence[Any]) -> None:
    arrays = {f"output{index}": np.asarray(one) for index, one in enumerate(results) if one is not None}
    arrays = {name: one.astype(np.float32) if one.dtype.name == "bfloat16" else one for name, one in arrays.items()}
    write_arrays(path, arrays.get("output0", np.zeros(0)) if path.suffix.lower() == ".npy" else arrays)
