"""`hearsee trace`."""

import sys

import click

from hearsee.cli.terminal import write_result
from hearsee.engine.options import TRACE_TOLERANCE
from hearsee.media.tables import table

_AROUND = 3  # rows shown on each side of the first divergence


@click.group()
def trace() -> None:
    """Look into the tensors that `--trace` has recorded."""


@trace.command()
@click.argument("file")
def show(file: str) -> None:
    """Sum up each tensor of a trace, or of any .npz FILE, in one line."""
    from hearsee.engine.trace import Trace

    write_result(f"{Trace.load(file)}\n")


@trace.command()
@click.argument("reference")
@click.argument("other")
@click.option("--tolerance", default=TRACE_TOLERANCE, show_default=True, help="The largest relative error that passes.")
@click.option("--all", "everything", is_flag=True, help="List every tensor, not only those near the divergence.")
def compare(reference: str, other: str, tolerance: float, everything: bool) -> None:
    """Name the first tensor in which two traces diverge, and exit with 1 if there is one."""
    from hearsee.engine.trace import Trace

    ours, theirs = Trace.load(reference), Trace.load(other)
    first, differences = ours.first_divergence(theirs, tolerance), ours.compare(theirs)
    worst = max(differences, key=lambda one: one.error)
    place = differences.index(first or worst)
    shown = differences if everything else differences[max(0, place - _AROUND) : place + _AROUND + 1]
    rows = [[one.name, one.note or f"{one.error:.2e}", f"{one.largest:.3g}"] for one in shown]
    write_result(table(["TENSOR", "RELATIVE ERROR", "LARGEST DIFFERENCE"], rows) + "\n")
    if first:
        write_result(f"First to diverge: {first.name} ({first.note or f'relative error {first.error:.2g}'})\n")
        sys.exit(1)
    write_result(f"All {len(differences)} shared tensors agree. The worst is {worst.name} ({worst.error:.2g}).\n")
