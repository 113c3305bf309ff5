"""What operators demand of the inputs' sizes, and what follows from it.

A file marks a whole tensor as dynamic, and gives only its largest shape. Which axes really vary, which are equal, and
their smallest sizes and steps, all come from the demands of the operators that use it.
"""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

import numpy as np

from hearsee.graphs.faults import UnsupportedError
from hearsee.graphs.sizes import Atom, Dim, Size, axis, bounds, evaluate, leaves

_MOST_TRIED = 1 << 20  # sizes of one axis; any others are checked at each call

_noted: ContextVar[dict["Demand", None]] = ContextVar("demands")


@dataclass(frozen=True)
class Demand:
    size: Dim
    exact: bool  # that it is 0; otherwise, that it is not negative

    def __str__(self) -> str:
        terms = self.size.terms if isinstance(self.size, Size) else {(): self.size}
        left = Size({atoms: factor for atoms, factor in terms.items() if factor > 0}).text or 0
        right = Size({atoms: -factor for atoms, factor in terms.items() if factor < 0}).text or 0
        return f"{left} {'==' if self.exact else '>='} {right}"

    def holds(self, values: Mapping[str, object]) -> object:
        result = evaluate(self.size, values)
        return result == 0 if self.exact else result >= 0


@contextmanager
def noting() -> Iterator[dict[Demand, None]]:
    token = _noted.set({})
    try:
        yield _noted.get()
    finally:
        _noted.reset(token)


def same(a: Dim, b: Dim) -> Dim:
    """The simpler of two sizes that must be equal."""
    if a != b:
        low, high = bounds(a - b)
        if not low <= 0 <= high:
            raise ValueError(f"the sizes {a} and {b} should be equal")
        _note(Demand(a - b, True))
    return min(a, b, key=lambda dim: (not is_of_axes(dim), isinstance(dim, Size), len(str(dim))))


def at_least(size: Dim, low: Dim) -> None:
    smallest, greatest = bounds(size - low)
    if greatest < 0:
        raise ValueError(f"the size {size} should be at least {low}")
    if smallest < 0:
        _note(Demand(size - low, False))


def fixed(size: Dim) -> int:
    """For an operator that needs a number: the size at the inputs' largest, which calls must then keep to."""
    if not is_of_axes(size):
        raise UnsupportedError("a size that depends on a tensor's values")
    same(size, largest(size))
    return largest(size)


def largest(size: Dim) -> int:
    """When all axes are at their largest."""
    return int(evaluate(size, {atom.text: int(atom.high) for atom in leaves(size)}))


def is_of_axes(size: Dim) -> bool:
    return all(atom.kind == "axis" for atom in leaves(size))


def conclusion(demands: list[Demand]) -> dict[str, Dim]:
    """One axis that the demands narrow, fix or tie to others, and what it then is; or nothing."""
    for demand in demands:
        atoms = sorted(set(leaves(demand.size)), reverse=True)  # so that later inputs follow earlier ones
        for atom in atoms:
            if len(atoms) == 1 and (found := _sole_axis(atom, demand)) is not None:
                return {atom.text: found}
            if len(atoms) > 1 and demand.exact and (found := _tied(atom, demand, atoms)) is not None:
                return {atom.text: found}
    return {}


def allowed_sizes(atom: Atom, demands: list[Demand], others: Mapping[str, int] = {}) -> list[int]:
    sizes = np.arange(atom.low, min(atom.high, atom.low + _MOST_TRIED) + 1, dtype=np.int64)
    with np.errstate(divide="ignore"):
        for demand in demands:
            sizes = sizes[np.broadcast_to(np.asarray(demand.holds({**others, atom.text: sizes})), sizes.shape)]
    return sizes.tolist()


def _note(demand: Demand) -> None:
    if is_of_axes(demand.size):  # the runtime checks the rest
        _noted.get()[demand] = None


def _sole_axis(atom: Atom, demand: Demand) -> Dim | None:
    is_whole = atom.high - atom.low <= _MOST_TRIED
    if not (sizes := allowed_sizes(atom, [demand])):
        if is_whole:
            raise ValueError(f"no size of {atom.text} suits every operator")
        return int(atom.high) if demand.exact and demand.holds({atom.text: int(atom.high)}) else None
    low, high = sizes[0], sizes[-1] if is_whole else int(atom.high)
    if (low, high) == (atom.low, atom.high):
        return None
    return low if low == high else axis(atom.text, low, high)


def _tied(atom: Atom, demand: Demand, atoms: list[Atom]) -> Dim | None:
    assert isinstance(demand.size, Size)
    factor = demand.size.terms.get((atom,), 0)
    rest = demand.size - factor * atom.size()
    if factor and atom not in leaves(rest) and abs(factor) == math.gcd(*demand.size.terms.values()):
        return rest // -factor
    # In `channels * (n + 6) == 384 * (n + 6)`, the other axes make no difference.
    trials = [{one.text: int(max(one.low, one.high - 7 * less)) for one in atoms} for less in range(2)]
    return int(atom.high) if all(allowed_sizes(atom, [demand], trial) == [atom.high] for trial in trials) else None
