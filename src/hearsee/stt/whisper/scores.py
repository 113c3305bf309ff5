"""What the decoder thinks of each token that could come next."""

from dataclasses import dataclass

import numpy as np

from hearsee.media.arrays import Floats, Ints


def log_sum_exp(logits: Floats) -> float:
    peak = logits.max(initial=-np.inf)
    return float(peak + np.log(np.exp(logits - peak).sum())) if peak > -np.inf else -np.inf


@dataclass(frozen=True)
class Scores:
    """Logits, which mean something only beside each other. They are valid until the decoder's next step."""

    words: Floats  # of text tokens that may be chosen: all of them, or a shortlist that has the best
    word_ids: Ints
    all_words: float  # the log of the sum over all of them, listed or not
    notes: Floats  # of the text tokens that the checkpoint suppresses: brackets, note signs and the like
    special: Floats  # of every token from the end token on
    query: Floats  # those of the alignment heads, end to end: where in the audio the decoder is looking

    def listed(self) -> Floats:
        """A copy of `words` and `special`, end to end."""
        return np.concatenate([self.words, self.special])

    def total(self, special: int | None = None) -> float:
        """The log of the sum over all text tokens, and the first few special tokens or all."""
        return float(np.logaddexp(self.all_words, log_sum_exp(np.concatenate([self.notes, self.special[:special]]))))
