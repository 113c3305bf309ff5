"""Runs a stream of windows through the model on worker threads, and gives their segments back in order."""

from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import pairwise
from threading import Event, Semaphore

import numpy as np

from hearsee.engine.profile import stage
from hearsee.stt.decoding import Attempt
from hearsee.stt.job import Job
from hearsee.stt.languages import is_sure, yields_to
from hearsee.stt.review import Reviewer
from hearsee.stt.segments import Segment
from hearsee.stt.windows import LONGEST, Window

Piece = tuple[Job, Window]
Result = tuple[Job, int, list[Segment]]  # with the frame up to which that job is done


@dataclass(frozen=True)
class _Outcome:
    job: Job
    window: Window
    language: str | None
    language_odds: dict[str, float]
    segments: list[Segment]


class Pipeline:
    """It runs once. Batches depend only on the audio and `workers`, so results repeat. They may span recordings."""

    def __init__(self, reviewer: Reviewer, workers: int, cores: int, language: str | None) -> None:
        """Reading the audio takes one of the `cores` too, so that `threads` caps all the work."""
        self._workers, self._language, self._is_over = workers, language, (is_over := Event())

        def check() -> None:
            if is_over.is_set():
                raise CancelledError
            reviewer.check()

        self._reviewer = replace(reviewer, check=check)
        self._cores, self._pool = Semaphore(cores), ThreadPoolExecutor(workers, "hearsee")
        self._group: list[Window] = []  # that are being encoded, and wait for their batch
        self._encodings: list[Future[tuple[Job, Attempt]]] = []
        self._running: deque[Future[list[_Outcome]]] = deque()

    def run(self, pieces: Iterator[Piece]) -> Iterator[Result]:
        last_job, waited = None, 0  # frames read since the group's first window
        try:
            while piece := self._read(pieces):
                job, window = piece
                waited = waited * bool(self._group) + len(window)
                if window.speech.any():
                    if job is last_job and job.is_chained:
                        yield from self._drain()
                    self._group.append(window)
                    self._encodings.append(self._pool.submit(self._encode, job, window, job.earlier))
                    last_job = job
                elif not self._group and not self._running:
                    yield job, window.end, []
                if self._group and self._is_ready(waited):
                    self._start_group()
                while self._running and (self._running[0].done() or len(self._running) > self._workers):
                    yield from self._deliver(self._running.popleft().result())
            yield from self._drain()
        finally:
            self._is_over.set()  # after Ctrl-C, or when the caller stops iterating
            self._pool.shutdown(cancel_futures=True)

    def _start_group(self) -> None:
        batches = self._batches(self._group)
        self._running.extend(self._pool.submit(self._decode, self._encodings[batch]) for batch in batches)
        self._group, self._encodings = [], []

    def _drain(self) -> Iterator[Result]:
        self._start_group()
        while self._running:
            yield from self._deliver(self._running.popleft().result())

    def _is_ready(self, waited: int) -> bool:
        """Whether there is a batch for every worker. They start together, so that the last ones also end together."""
        model, group = self._reviewer.model, self._group
        rows, frames = self._workers * model.batch_rows, self._workers * model.batch_frames
        is_full = len(group) >= rows or sum(map(len, group)) > frames - LONGEST
        return is_full or waited > 2 * frames  # a long silence must not hold it back

    def _batches(self, group: Sequence[Window]) -> list[slice]:
        """Runs of windows with about the same amount of speech, one for each worker."""
        speech = np.array([window.speech.sum() for window in group])
        owners = (speech.cumsum() - speech / 2) * self._workers // speech.sum()
        borders = np.searchsorted(owners, range(self._workers + 1)).tolist()
        return [slice(first, last) for first, last in pairwise(borders) if first < last]

    def _read(self, pieces: Iterator[Piece]) -> Piece | None:
        self._reviewer.check()
        with self._cores, stage("read audio"):
            return next(pieces, None)

    def _encode(self, job: Job, window: Window, earlier: Sequence[int]) -> tuple[Job, Attempt]:
        with self._cores:
            return job, self._reviewer.prepare(window, self._language, earlier)

    def _decode(self, encodings: Sequence[Future[tuple[Job, Attempt]]]) -> list[_Outcome]:
        jobs, attempts = zip(*(one.result() for one in encodings), strict=True)  # queued earlier, so already started
        with self._cores:
            results = self._reviewer.finish(attempts)
        return [
            _Outcome(job, one.window, one.language, one.language_odds if one.language_cut is None else {}, segments)
            for job, one, segments in zip(jobs, attempts, results, strict=True)
        ]

    def _deliver(self, outcomes: Sequence[_Outcome]) -> Iterator[Result]:
        for outcome in outcomes:
            job, segments = outcome.job, outcome.segments
            odds, usual = outcome.language_odds, job.usual_language
            if segments and is_sure(odds):
                job.usual_language = segments[-1].language
            elif segments and usual != outcome.language and yields_to(odds, usual):
                with self._cores:
                    segments = self._reviewer.transcribe(outcome.window, usual)
            yield job, outcome.window.end, job.finished(segments)
