"""Plain-text tables, and the figures in them."""

from collections.abc import Sequence
from itertools import zip_longest


def table(header: Sequence[str], rows: Sequence[Sequence[str]], *, left: int = 1) -> str:
    """The first `left` columns are set flush left, and the others flush right."""
    widths = [max(map(len, column)) for column in zip_longest(header, *rows, fillvalue="")]
    lines = (
        "  ".join(f"{cell:{'<' if index < left else '>'}{widths[index]}}" for index, cell in enumerate(row))
        for row in [header, *rows]
    )
    return "".join(f"{line.rstrip()}\n" for line in lines)


def printable(text: str) -> str:
    """With escapes for whatever could steer a terminal, as a name from someone else's file might."""
    return "".join(one if one.isprintable() or one == "\n" else ascii(one)[1:-1] for one in text)


def duration(seconds: float) -> str:
    return _scaled(seconds, {"s": 1, "ms": 1e-3, "µs": 1e-6})


def size(count: float) -> str:
    """Of bytes."""
    return _scaled(count, {"GB": 1e9, "MB": 1e6, "kB": 1e3, "B": 1})


def _scaled(value: float, units: dict[str, float]) -> str:
    unit = next((unit for unit, factor in units.items() if value >= factor), list(units)[-1])
    number = value / units[unit]
    return f"{number:,.0f} {unit}" if number >= 100 else f"{number:.3g} {unit}"
