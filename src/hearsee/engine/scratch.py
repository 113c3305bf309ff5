"""Large working arrays that are used again. Fresh memory costs a page fault for each page, 2 ms a megabyte in a VM."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
from numpy.typing import DTypeLike

from hearsee.media.arrays import Array

Allocate = Callable[[tuple[int, ...], DTypeLike], Array]


class Scratch:
    """Holds as many sets of buffers as were ever in use at once. Safe to share between threads."""

    def __init__(self) -> None:
        self._idle: list[list[Array]] = []

    @contextmanager
    def borrow(self) -> Iterator[Allocate]:
        """A stand-in for `np.empty`, whose n-th array reuses the memory of an earlier borrower's n-th."""
        try:
            spare = self._idle.pop()
        except IndexError:
            spare = []
        used: list[Array] = []

        def allocate(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
            size = math.prod(shape) * np.dtype(dtype).itemsize
            buffer = spare.pop(0) if spare else np.empty(0, np.uint8)
            used.append(buffer if len(buffer) >= size else np.empty(size, np.uint8))
            return used[-1][:size].view(dtype).reshape(shape)

        try:
            yield allocate
        finally:
            self._idle.append(used)
