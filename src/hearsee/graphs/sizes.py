"""Symbolic sizes: polynomials in the sizes of the inputs' axes, with bounds.

Their normal form makes `(n + 6) - 7 + 1` equal to `n`, so that a graph for dynamic inputs can be simplified like a
static one. A size that is known is a plain `int`.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np


@dataclass(frozen=True, order=True)
class Atom:
    """A factor that is no polynomial: an input's `axis`, a `value` that a graph computes, `//`, `min` or `max`."""

    text: str
    kind: str = field(compare=False)
    operands: tuple[Any, ...] = field(compare=False)
    low: float = field(compare=False)
    high: float = field(compare=False)

    def size(self) -> Size:
        return Size({(self,): 1})


class Size:
    def __init__(self, terms: Mapping[tuple[Atom, ...], int]) -> None:
        self.terms = dict(sorted(terms.items(), key=lambda term: (term[1] < 0, not term[0], term[0])))
        parts = [
            " * ".join([str(factor)] * (abs(factor) != 1 or not atoms) + [atom.text for atom in atoms])
            if factor != -1 or not atoms
            else "-" + " * ".join(atom.text for atom in atoms)
            for atoms, factor in self.terms.items()
        ]
        self.text = " + ".join(parts).replace("+ -", "- ")

    def __repr__(self) -> str:
        return self.text

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Size) and self.text == other.text

    def __hash__(self) -> int:
        return hash(self.text)

    def __add__(self, other: Dim) -> Dim:
        return _sum([*self.terms.items(), *_terms(other).items()])

    def __mul__(self, other: Dim) -> Dim:
        pairs = ((a, b) for a in self.terms.items() for b in _terms(other).items())
        return _sum((tuple(sorted(a[0] + b[0])), a[1] * b[1]) for a, b in pairs)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Dim:
        return self * -1

    def __sub__(self, other: Dim) -> Dim:
        return self + -other

    def __rsub__(self, other: Dim) -> Dim:
        return -self + other

    def __floordiv__(self, other: Dim) -> Dim:
        return _floor_divide(self, other)

    def __rfloordiv__(self, other: Dim) -> Dim:
        return _floor_divide(other, self)

    def __mod__(self, other: Dim) -> Dim:
        return self - other * (self // other)

    def __rmod__(self, other: Dim) -> Dim:
        return other - self * (other // self)


Dim: TypeAlias = int | Size


def axis(name: str, low: int, high: int) -> Size:
    return Atom(name, "axis", (), low, high).size()


def product(dims: Iterable[Dim]) -> Dim:
    result: Dim = 1
    for dim in dims:
        result = result * dim
    return result


def bounds(dim: Dim) -> tuple[float, float]:
    """The size lies within these, though it may not reach them."""
    low: float = 0
    high: float = 0
    for atoms, factor in _terms(dim).items():
        ends: list[float] = [factor]
        for atom in atoms:
            corners = [a and b and a * b for a in ends for b in (atom.low, atom.high)]  # 0 times infinity is 0
            ends = [min(corners), max(corners)]
        low, high = low + min(ends), high + max(ends)
    return low, high


def least(a: Dim, b: Dim) -> Dim:
    low, high = bounds(a - b)
    return a if high <= 0 else b if low >= 0 else _extreme("min", min, a, b)


def most(a: Dim, b: Dim) -> Dim:
    low, high = bounds(a - b)
    return b if high <= 0 else a if low >= 0 else _extreme("max", max, a, b)


def leaves(dim: Dim) -> Iterator[Atom]:
    """The axes and values that it depends on."""
    for atom in {atom for atoms in _terms(dim) for atom in atoms}:
        if atom.kind in _SYMBOLIC:
            for operand in atom.operands:
                yield from leaves(operand)
        else:
            yield atom


def evaluate(dim: Dim, values: Mapping[str, Any]) -> Any:
    """With these axes replaced by numbers or other sizes, or with all of them replaced by numbers and arrays."""

    def value_of(atom: Atom) -> Any:
        if atom.kind not in _SYMBOLIC:
            return values.get(atom.text, atom.size())
        a, b = (evaluate(operand, values) for operand in atom.operands)
        return (_ON_ARRAYS if np.ndarray in (type(a), type(b)) else _SYMBOLIC)[atom.kind](a, b)

    return sum(math.prod(map(value_of, atoms), start=factor) for atoms, factor in _terms(dim).items())


def to_json(dim: Dim) -> Any:
    """Of a size that depends only on axes."""

    def stored(atom: Atom) -> list[Any]:
        return [atom.kind, *([atom.text, atom.low, atom.high] if atom.kind == "axis" else map(to_json, atom.operands))]

    return [[factor, *map(stored, atoms)] for atoms, factor in _terms(dim).items()]


def from_json(terms: Any) -> Dim:
    def restored(kind: str, *parts: Any) -> Dim:
        return axis(*parts) if kind == "axis" else _SYMBOLIC[kind](*map(from_json, parts))

    return sum(factor * product(restored(*atom) for atom in atoms) for factor, *atoms in terms)


def _terms(dim: Dim) -> Mapping[tuple[Atom, ...], int]:
    if not isinstance(dim, Size | int):
        raise TypeError(f"a size is a {type(dim).__name__}")
    return dim.terms if isinstance(dim, Size) else {(): dim}


def _sum(terms: Iterable[tuple[tuple[Atom, ...], int]]) -> Dim:
    total: Counter[tuple[Atom, ...]] = Counter()
    for atoms, factor in terms:
        total[atoms] += factor
    kept = {atoms: factor for atoms, factor in total.items() if factor}
    return Size(kept) if any(kept) else kept.get((), 0)


def _extreme(kind: str, pick: Callable[[float, float], float], a: Dim, b: Dim) -> Dim:
    low, high = map(pick, bounds(a), bounds(b))
    return Atom(f"{kind}({a}, {b})", kind, (a, b), low, high).size()


def _floor_divide(a: Dim, b: Dim) -> Dim:
    (divisor, factor), *_ = _terms(b).items()
    whole = _sum(
        (tuple(sorted((Counter(atoms) - Counter(divisor)).elements())), times // factor)
        for atoms, times in _terms(a).items()
        if Counter(atoms) >= Counter(divisor) and (times % factor == 0 or not atoms)
    )
    rest = a - whole * b
    if rest == 0 or (bounds(rest)[0] >= 0 and bounds(b - rest)[0] > 0):
        return whole
    if isinstance(b, Size):
        whole, rest = 0, a
    low, high = -math.inf, math.inf
    if bounds(b)[0] > 0 and all(map(math.isfinite, [*bounds(rest), *bounds(b)])):
        corners = [x // y for x in bounds(rest) for y in bounds(b)]
        low, high = min(corners), max(corners)
    return whole + Atom(f"({_bracketed(rest)} // {_bracketed(b)})", "//", (rest, b), low, high).size()


def _bracketed(dim: Dim) -> str:
    return f"({dim})" if " " in str(dim) else str(dim)


_SYMBOLIC: dict[str, Callable[[Any, Any], Any]] = {"//": lambda a, b: a // b, "min": least, "max": most}
_ON_ARRAYS: dict[str, Callable[[Any, Any], Any]] = {"//": np.floor_divide, "min": np.minimum, "max": np.maximum}
