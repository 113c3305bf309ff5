"""Spreads a batch over a Dask cluster whose workers see the same files. They write only drafts."""

import logging
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from pathlib import Path
from threading import Lock
from typing import Any

from hearsee.batch.runner import Outcome
from hearsee.batch.work import Item, Work
from hearsee.errors import HearseeWarning, MediaError, OptionError, cause, extra

_MOST_FILES, _MOST_BYTES = 16, 8 << 20  # in one task: enough to share batches, and little to redo
_TASKS_FOR_A_WORKER = 3  # at the least, so that they end together
_PATIENCE = 10  # seconds to reach the scheduler

_turn = Lock()  # a task uses all of its worker's threads
_loaded: dict[str, Any] = {}  # on a worker: the model of the last batch, by that batch's folder of drafts


def on_cluster(
    address: str, work: Work, items: Sequence[Item], folder: str, notify: Callable[[str], None]
) -> Iterator[Outcome]:
    """In the order in which they finish. Dask gives the task of a worker that dies to another."""
    try:
        from distributed import Client, KilledWorker, as_completed
    except ModuleNotFoundError as error:
        raise OptionError(f"a scheduler needs {extra('dask')}") from error
    logging.getLogger("distributed").setLevel(logging.CRITICAL)  # it would log a traceback before each of our messages
    try:
        client = Client(address, timeout=_PATIENCE, set_as_default=False)
    except (OSError, ValueError) as error:
        raise OptionError(f"{address}: no Dask scheduler answers there: {cause(error)}") from error
    placed = [one.from_anywhere() for one in items]
    with client:
        workers = len(client.nthreads())
        if not workers:
            warnings.warn(f"{address}: has no workers yet, so this waits for one", HearseeWarning, stacklevel=2)
        notify("Working on the cluster")
        numbers_of, running = {}, as_completed(loop=client.loop)

        def submit(numbers: range) -> None:
            task = client.submit(_on_worker, work, placed[numbers.start : numbers.stop], folder, pure=False)
            numbers_of[task] = numbers
            running.add(task)

        for numbers in _tasks(placed, max(len(items) // (_TASKS_FOR_A_WORKER * workers or 1), 1)):
            submit(numbers)
        for task in running:
            numbers = numbers_of.pop(task)
            try:
                outcomes, notes = task.result()
            except KilledWorker:
                for number in numbers:  # one by one, so that a file that kills workers takes no other with it
                    if len(numbers) > 1:
                        submit(range(number, number + 1))
                    else:
                        yield number, MediaError(f"{items[number].source}: every worker that took it died")
                continue
            except (OSError, CancelledError) as error:
                raise OptionError(
                    f"{address}: the cluster went away: {cause(error)}; run this again to go on"
                ) from error
            for note in notes:
                warnings.warn(note, HearseeWarning, stacklevel=2)
            yield from zip(numbers, outcomes, strict=True)


def _tasks(items: Sequence[Item], most: int) -> Iterator[range]:
    first = size = 0
    for number, item in enumerate(items, 1):
        with suppress(OSError, ValueError):
            size += Path(item.source).stat().st_size
        if number - first == min(most, _MOST_FILES) or size >= _MOST_BYTES or number == len(items):
            yield range(first, number)
            first, size = number, 0


def _on_worker(work: Work, items: Sequence[Item], folder: str) -> tuple[list[Item | MediaError], list[str]]:
    """Each attempt has drafts of its own, since a worker that is thought dead may still be writing."""
    from distributed import get_worker

    drafts = [one.drafted(folder) for one in items]
    if not all(path.parent.is_dir() for one in drafts for path in one.outputs.values()):
        raise OptionError("a worker does not see the folder of the outputs; all need the same files at the same paths")
    with _turn, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", HearseeWarning)
        if folder not in _loaded:
            _loaded.clear()
            _loaded[folder] = work.load(lambda stage: None, get_worker().state.nthreads)
        errors = list(work.run(_loaded[folder], drafts, lambda seconds, total: None))
    notes = [str(one.message) for one in caught if one.category is HearseeWarning]
    return [error or draft for error, draft in zip(errors, drafts, strict=True)], notes
