"""Runs a stream of windows through the model on worker threads, and gives their segments back in order."""

from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import pairwise
from threading import Semaphore

import numpy as np

from hearsee.engine.profile import stage
from hearsee.stt.decoding import Attempt
from hearsee.stt.results import Segment
from hearsee.stt.review import Reviewer
from hearsee.stt.windows import LONGEST, Window

_DOUBTFUL = 0.8  # a detected language under this probability yields to the one before it...
_POSSIBLE = 0.02  # ...if that has at least this


@dataclass(frozen=True)
class _Outcome:
    window: Window
    language: str | None
    language_odds: dict[str, float]
    segments: list[Segment]


class Pipeline:
    """One recording's way through the model. Batches depend only on the audio and `workers`, so results repeat."""

    def __init__(self, reviewer: Reviewer, workers: int, cores: int, language: str | None) -> None:
        """Reading the audio takes one of the `cores` too, so that `threads` caps all the work."""
        self._reviewer, self._workers, self._language = reviewer, workers, language
        self._cores = Semaphore(cores)
        self._usual_language: str | None = None

    def run(self, windows: Iterator[Window]) -> Iterator[tuple[int, list[Segment]]]:
        """Segments, each list with the frame up to which the recording is done."""
        pool = ThreadPoolExecutor(self._workers, "hearsee")
        try:
            running: deque[Future[list[_Outcome]]] = deque()
            group: list[Window] = []
            encodings: list[Future[Attempt]] = []
            while (window := self._read(windows)) is not None:
                if window.speech.any():
                    group.append(window)
                    encodings.append(pool.submit(self._encode, window))
                elif not group and not running:
                    yield window.end, []
                if group and self._is_ready(group, window.end):
                    running.extend(pool.submit(self._decode, encodings[batch]) for batch in self._batches(group))
                    group, encodings = [], []
                while running and (running[0].done() or len(running) > self._workers):
                    yield from self._deliver(running.popleft().result())
            running.extend(pool.submit(self._decode, encodings[batch]) for batch in self._batches(group))
            while running:
                yield from self._deliver(running.popleft().result())
        finally:
            self._reviewer.stop.set()  # after Ctrl-C, or when the caller stops iterating
            pool.shutdown(cancel_futures=True)

    def _is_ready(self, group: Sequence[Window], frames_read: int) -> bool:
        """Whether there is a batch for every worker. They start together, so that the last ones also end together."""
        model = self._reviewer.model
        rows, frames = self._workers * model.batch_rows, self._workers * model.batch_frames
        is_full = len(group) >= rows or sum(map(len, group)) > frames - LONGEST
        return is_full or frames_read - group[0].start > 2 * frames  # a long silence must not hold it back

    def _batches(self, group: Sequence[Window]) -> list[slice]:
        """Runs of windows with about the same amount of speech, one for each worker."""
        speech = np.array([window.speech.sum() for window in group])
        owners = (speech.cumsum() - speech / 2) * self._workers // speech.sum()
        borders = np.searchsorted(owners, range(self._workers + 1)).tolist()
        return [slice(first, last) for first, last in pairwise(borders) if first < last]

    def _read(self, windows: Iterator[Window]) -> Window | None:
        with self._cores, stage("read audio"):
            return next(windows, None)

    def _encode(self, window: Window) -> Attempt:
        with self._cores:
            return self._reviewer.prepare(window, self._language)

    def _decode(self, encodings: Sequence[Future[Attempt]]) -> list[_Outcome]:
        attempts = [encoding.result() for encoding in encodings]  # queued before this task, so already started
        with self._cores:
            results = self._reviewer.finish(attempts)
        return [
            _Outcome(one.window, one.language, one.language_odds if one.language_cut is None else {}, segments)
            for one, segments in zip(attempts, results, strict=True)
        ]

    def _deliver(self, outcomes: Sequence[_Outcome]) -> Iterator[tuple[int, list[Segment]]]:
        for outcome in outcomes:
            segments, odds, usual = outcome.segments, outcome.language_odds, self._usual_language
            is_doubtful = max(odds.values(), default=1) < _DOUBTFUL  # a word or two is too little to tell by
            if segments and not is_doubtful:
                self._usual_language = segments[-1].language
            elif segments and usual and usual != outcome.language and odds[usual] > _POSSIBLE:
                with self._cores:
                    segments = self._reviewer.transcribe(outcome.window, usual)
            yield outcome.window.end, segments
