"""Runs a batch. Only this process ever puts an output in its place, so nothing is half-written or doubled."""

import os
import shutil
import time
import warnings
from collections.abc import Generator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

from hearsee.batch import ledger
from hearsee.batch.drafts import draft_folders
from hearsee.batch.options import BatchOptions
from hearsee.batch.work import Item, Work
from hearsee.engine.cache import cache_folder
from hearsee.errors import HearseeWarning, MediaError, cause
from hearsee.media.output import OutputGuard

Outcome = tuple[int, Item | MediaError]  # an item's number, and its drafts


class Display(Protocol):
    def begin(self, stage: str) -> None: ...

    def count(self, done: float, total: int) -> None: ...

    def report(self, error: MediaError) -> None: ...


@dataclass
class Summary:
    done: int = 0
    unchanged: int = 0
    failed: int = 0
    seconds: float = 0

    def __str__(self) -> str:
        counts = {name: getattr(self, name) for name in ("done", "unchanged", "failed")}
        total, parts = sum(counts.values()), [f"{count} {name}" for name, count in counts.items() if count]
        return f"{total} input{'s' * (total > 1)}: {', '.join(parts)}, in {self.seconds:.1f} s"

    def check(self) -> None:
        if self.failed:
            raise MediaError(str(self))


class Batch:
    """With `resume` off, inputs are worked on even where their outputs are up to date."""

    def __init__(self, work: Work, options: BatchOptions, display: Display, *, resume: bool = True) -> None:
        self._work, self._options, self._display, self._resume = work, options, display, resume
        self._summary = Summary()

    def run(self, items: Sequence[Item]) -> Summary:
        began, (settings, files) = time.monotonic(), self._work.recipe()
        shared = settings, list(map(ledger.stamp, files))
        guard = OutputGuard([*(one.source for one in items), *files])
        todo, recipes = [], []
        for item in items:
            recipe = ledger.digest_of((shared, ledger.stamp(item.source)))
            try:
                if due := self._due(item, recipe, guard):
                    todo.append(due)
                    recipes.append(recipe)
                self._summary.unchanged += not due
            except MediaError as error:
                self._fail(error, items)
        with (
            draft_folders(path for one in todo for path in one.outputs.values()) as folder,
            closing(self._outcomes(todo, folder)) as outcomes,
        ):
            for count, (number, outcome) in enumerate(outcomes, 1):
                try:
                    if isinstance(outcome, MediaError):
                        raise MediaError(todo[number].without_drafts(str(outcome), folder)) from outcome
                    self._put_in_place(todo[number], outcome, recipes[number])
                    self._summary.done += 1
                except MediaError as error:
                    self._fail(error, items)
                self._display.count(count, len(todo))
        self._summary.seconds = time.monotonic() - began
        return self._summary

    def _due(self, item: Item, recipe: str, guard: OutputGuard) -> Item | None:
        """The item with only the outputs that are to be written, or None if it needs no work."""
        due = {}
        for kind, path in item.outputs.items():
            entry, digest = ledger.entry_for(path), ledger.content_digest(path)
            is_current = entry and digest and entry.recipe == f"{kind} {recipe}"
            is_edited = entry and digest not in (entry.digest, entry.replaced)
            if not (entry and is_current and (digest == entry.digest or (is_edited and not self._options.overwrite))):
                with suppress(OSError):  # the guard names the cause
                    path.parent.mkdir(parents=True, exist_ok=True)
                guard.check(path)
                self._replaceable(path)
                due[kind] = path
        return Item(item.source, due) if due or not (item.outputs and self._resume) else None

    def _replaceable(self, path: Path) -> str:
        """The digest of the file that is there, unless it is not hearsee's to replace."""
        entry, digest = ledger.entry_for(path), ledger.content_digest(path)
        if digest and not self._options.overwrite and not (entry and digest in (entry.digest, entry.replaced)):
            reason = "has been edited since hearsee wrote it" if entry else "is there already"
            raise MediaError(f"{path}: {reason}; move it, or pass --overwrite")
        return digest

    def _outcomes(self, items: Sequence[Item], folder: str) -> Generator[Outcome]:
        if not items:
            return
        if self._options.scheduler:
            from hearsee.batch.cluster import on_cluster

            yield from on_cluster(self._options.scheduler, self._work, items, folder, self._display.begin)
            return
        model, drafts, number = self._work.load(self._display.begin), [one.drafted(folder) for one in items], 0
        self._display.begin("Working")

        def progress(seconds: float, total: float | None) -> None:
            self._display.count(number + min(seconds / total if total else 0, 0.999), len(items))

        for error in self._work.run(model, drafts, progress):
            yield number, error or drafts[number]
            number += 1

    def _put_in_place(self, item: Item, drafts: Item, recipe: str) -> None:
        for kind, path in item.outputs.items():
            draft, replaced = drafts.outputs[kind], self._replaceable(path)  # it may have been edited meanwhile
            source = os.path.abspath(item.source)  # noqa: PTH100
            entry = ledger.Entry(source, f"{kind} {recipe}", ledger.content_digest(draft), replaced)
            if not ledger.record(path, entry) and not self._summary.done:
                problem = "cannot be written, so a second run will not know these outputs; set HEARSEE_CACHE"
                warnings.warn(f"{cache_folder()}: {problem}", HearseeWarning, stacklevel=2)
            try:
                if path.exists():
                    shutil.copymode(path, draft)
                draft.replace(path.resolve())
            except OSError as error:
                raise MediaError(f"{path}: cannot be written: {cause(error)}") from error
            if replaced:
                ledger.record(path, replace(entry, replaced=""))

    def _fail(self, error: MediaError, items: Sequence[Item]) -> None:
        if len(items) == 1:
            raise error
        self._summary.failed += 1
        self._display.report(error)
