"""What crosses from the GPU after a step, in place of 52,000 logits.

The text tokens are dealt into groups, and each group reports its best token and its sum. So the best token and every
probability are exact. The second best is too, unless it is in the best one's group, which happens once in `GROUPS`.
"""

import numpy as np

from hearsee.media.arrays import Floats
from hearsee.stt.whisper.scores import Scores
from hearsee.stt.whisper.spec import Spec

GROUPS = 256  # also the number of threads that search them


class Shortlist:
    """A row is each group's best logit, its place in it, the log of its sum over the best; the rest; the query."""

    def __init__(self, spec: Spec) -> None:
        notes = np.unique(np.array(spec.suppressed, np.int64))
        words = np.delete(np.arange(spec.end), notes)
        count = len(words) // GROUPS * GROUPS
        self.grouped = words[:count].reshape(-1, GROUPS).T  # token ids; alike ones are often neighbours
        self._ungrouped = words[count:]
        self.rest = np.concatenate([self._ungrouped, notes, np.arange(spec.end, spec.vocabulary_size)])  # sent whole
        self.width = 3 * GROUPS + len(self.rest) + spec.query_width
        self._borders = np.cumsum(
            [GROUPS, GROUPS, GROUPS, len(self._ungrouped), len(notes), spec.vocabulary_size - spec.end]
        ).tolist()

    def scores(self, rows: Floats) -> list[Scores]:
        best, places, sums, ungrouped, notes, special, queries = np.split(rows, self._borders, axis=1)
        words = np.concatenate([best, ungrouped], axis=1)
        places = places.clip(0, self.grouped.shape[1] - 1)  # from a faulty driver, which the probe then finds out
        ids = np.empty(words.shape, np.int64)
        ids[:, :GROUPS], ids[:, GROUPS:] = self.grouped[np.arange(GROUPS), places.astype(np.int64)], self._ungrouped
        totals = np.log(np.exp(np.concatenate([best + sums, ungrouped], axis=1), dtype=np.float64).sum(axis=1)).tolist()
        return list(map(Scores, words, ids, totals, notes, special, queries))
