"""Sound on its way from a source's thread to the listener, with the pauses and resumes between it, in order."""

import threading
from collections import deque
from typing import Literal

import numpy as np

from hearsee.media.arrays import Floats

Signal = Literal["pause", "resume", "mute", "unmute", "end"]

_MOST_WAITING = 20  # seconds, past which a source that can wait does so
_MOST_KEPT = 300  # seconds, past which one that cannot loses what comes
_MOST_TAKEN = 5  # seconds at once, so that lines come out while a backlog is worked off


class Backlog:
    def __init__(self, sample_rate: int) -> None:
        self._rate, self._items, self._samples = sample_rate, deque[Floats | Signal | BaseException](), 0
        self._changed = threading.Condition()
        self._is_ended = False
        self.added = self.dropped = 0.0  # seconds

    @property
    def seconds(self) -> float:
        return self._samples / self._rate

    def add(self, samples: Floats, *, can_wait: bool) -> bool:
        """False once no more is wanted."""
        with self._changed:
            self._changed.wait_for(lambda: not can_wait or self.seconds < _MOST_WAITING or self._is_ended)
            if self._is_ended:
                return False
            if self.seconds >= _MOST_KEPT:
                self.dropped += len(samples) / self._rate
            else:
                self._items.append(samples)
                self._samples += len(samples)
                self.added += len(samples) / self._rate
            self._changed.notify_all()
            return True

    def signal(self, signal: Signal | BaseException) -> None:
        """An error ends the stream too, and is raised when its turn comes."""
        with self._changed:
            self._is_ended |= signal == "end" or isinstance(signal, BaseException)
            self._items.append(signal)
            self._changed.notify_all()

    def take(self, patience: float) -> Floats | Signal | BaseException | None:
        """The next signal, or the sound before it. None if nothing comes for so many seconds."""
        with self._changed:
            if not self._changed.wait_for(lambda: self._items, patience):
                return None
            blocks, count = list[Floats](), 0
            while self._items and isinstance(block := self._items[0], np.ndarray) and count < _MOST_TAKEN * self._rate:
                blocks.append(block)
                count += len(block)
                self._items.popleft()
            self._samples -= count
            self._changed.notify_all()
            return np.concatenate(blocks) if blocks else self._items.popleft()
