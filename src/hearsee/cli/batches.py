"""What the commands that take many files share."""

import os
import sys
from collections.abc import Collection, Sequence

from hearsee.batch.options import BatchOptions
from hearsee.batch.runner import Batch
from hearsee.batch.work import Item, Work
from hearsee.cli.terminal import Status


def run_batch(work: Work, items: Sequence[Item], options: BatchOptions, line: Status, *, resume: bool = True) -> None:
    """The summary is the last line, and an error if any input failed."""
    summary = Batch(work, options, line, resume=resume).run(items)
    summary.check()
    if any(one.outputs for one in items):
        print(f"hearsee: {summary}", file=sys.stderr)


def from_anywhere(model: str, short_names: Collection[str], options: BatchOptions) -> str:
    """A cluster's workers have other working folders."""
    is_path = os.path.lexists(model) and model.strip().lower() not in short_names
    return os.path.abspath(model) if options.scheduler and is_path else model  # noqa: PTH100
