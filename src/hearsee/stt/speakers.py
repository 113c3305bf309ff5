"""Tells speakers apart by the channel that each is loudest in, as in a recorded call or a two-microphone interview."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

import numpy as np

from hearsee.media.arrays import Floats
from hearsee.stt.features import FRAME_RATE, HOP
from hearsee.stt.segments import Segment, Word

_LOUDER = 1.1  # times the magnitude of any other channel
_SHORTEST_TURN = 0.4  # seconds; a shorter one within a segment is a cough or a word that is timed badly


class Speakers:
    def __init__(self, channels: int) -> None:
        self._levels: list[Floats] = []  # each (channels, frames): summed magnitudes, from frame `_first` on
        self._first, self._rest = 0, np.zeros((channels, 0), np.float32)

    def hear(self, channels: Floats) -> None:
        """(channels, samples). Where their number changes in mid-file, they are repeated or left out."""
        samples = np.abs(channels - channels.mean(axis=1, keepdims=True))[np.arange(len(self._rest)) % len(channels)]
        samples = np.concatenate([self._rest, samples], axis=1)
        whole = samples.shape[1] // HOP * HOP
        self._levels.append(samples[:, :whole].reshape(len(samples), -1, HOP).sum(axis=2))
        self._rest = samples[:, whole:]

    def turns(self, segment: Segment) -> Iterator[Segment]:
        """The segment, labelled, and cut where the speaker changes. Segments must come in order."""
        done = max(round(segment.start * FRAME_RATE) - self._first, 0)
        self._levels, self._first = [np.concatenate(self._levels, axis=1)[:, done:]], self._first + done
        turns: list[list[Word]] = []
        for speaker, group in groupby(segment.words or (), lambda word: self._loudest(word.start, word.end)):
            words = list(group)
            is_turn = speaker is not None and words[-1].end - words[0].start >= _SHORTEST_TURN
            if not turns or (is_turn and self._is_another(turns[-1], speaker)):
                turns.append([])
            turns[-1] += words
        for one in map(segment.of_words, turns) if turns else [segment]:
            yield replace(one, speaker=self._loudest(one.start, one.end))

    def _is_another(self, turn: list[Word], speaker: int | None) -> bool:
        start, end = turn[0].start, turn[-1].end
        return end - start >= _SHORTEST_TURN / 2 and self._loudest(start, end) not in (None, speaker)

    def _loudest(self, start: float, end: float) -> int | None:
        first, last = (max(round(one * FRAME_RATE) - self._first, 0) for one in (start, end))
        sums = self._levels[0][:, first:last].sum(axis=1)
        second, best = np.sort(sums)[-2:]
        return int(sums.argmax()) if best > _LOUDER * second else None
