"""Chooses one token after another for a window, within Whisper's rules."""

from dataclasses import dataclass, field

import numpy as np

from hearsee.media.arrays import Floats, Ints
from hearsee.stt.whisper.spec import Spec

_LATEST_START = 50  # timestamp steps: the first segment begins within a second
_GRAM = 4
_LOOP = 16  # this many tokens in a row, each ending a run of _GRAM that came before, make a loop


def banned_tokens(spec: Spec) -> Ints:
    """What the checkpoint suppresses (brackets, note signs and the like), and every control token but the end."""
    return np.union1d(np.array(spec.suppressed, np.int64), np.arange(spec.end + 1, spec.first_timestamp))


def log_sum_exp(logits: Floats) -> float:
    peak = logits.max()
    return float(peak + np.log(np.exp(logits - peak).sum())) if peak > -np.inf else -np.inf


@dataclass
class Draft:
    """The tokens of one attempt at a window, after the prompt. Greedy unless `temperature` is above 0."""

    spec: Spec
    banned: Ints
    temperature: float = 0.0
    last_words: int = 0  # a segment that opens before this timestamp step may not be left empty
    tokens: list[int] = field(default_factory=list)  # without the end token
    log_probs: list[float] = field(default_factory=list)  # one for each
    ended: bool = False

    def __post_init__(self) -> None:
        self._earliest = self.spec.first_timestamp  # time never runs backward
        self._text: list[int] = []
        self._grams: set[tuple[int, ...]] = set()
        self._repeats = 0
        # A fixed seed: the same input gives the same text.
        self._random = np.random.default_rng(round(self.temperature * 100)) if self.temperature else None

    @property
    def loops(self) -> bool:
        return self._repeats >= _LOOP

    @property
    def mean_log_prob(self) -> float:
        """Of the text. A timestamp is always unsure, which would count against short windows."""
        text = [value for token, value in zip(self.tokens, self.log_probs, strict=True) if token < self.spec.end]
        return sum(text) / len(text) if text else -np.inf

    def advance(self, logits: Floats) -> int:
        """Choose and record the next token. `logits` is overwritten."""
        logits[self.banned] = -np.inf
        low, high = self._allowed(logits)
        boundary = self.spec.first_timestamp
        total = log_sum_exp(logits[max(low, boundary) : high]) if high > max(low, boundary) else -np.inf
        if low < boundary:
            words = logits[low:boundary]
            if total > words.max():  # timestamps share their probability among many neighbours
                low = boundary
            else:
                total = float(np.logaddexp(total, log_sum_exp(words)))
        scores = logits[low:high]
        if self._random is not None:
            scores = scores / self.temperature + self._random.gumbel(size=len(scores))
        token = low + int(scores.argmax())
        self._record(token, float(logits[token]) - total)
        return token

    def without_loop(self) -> list[int]:
        """The tokens before the repetition began."""
        if not self.loops:
            return self.tokens
        places = [place for place, token in enumerate(self.tokens) if token < self.spec.end]
        return self.tokens[: places[-(self._repeats + _GRAM - 1)]]

    def _allowed(self, logits: Floats) -> tuple[int, int]:
        """The range of ids that keeps to the form `<start> text <end> <start> text <end>`."""
        boundary, tokens = self.spec.first_timestamp, self.tokens
        if not tokens:
            return boundary, boundary + _LATEST_START + 1
        if tokens[-1] >= boundary and (len(tokens) == 1 or tokens[-2] >= boundary):  # a segment has just opened
            # Ending here is how Whisper leaves a sentence to the next window. Ours end at pauses, so none is left.
            if len(tokens) > 1 and tokens[-1] - boundary < self.last_words:
                logits[self.spec.end] = -np.inf
            return 0, boundary
        if tokens[-1] >= boundary:  # one has just closed: the next opens no earlier, or the window ends
            logits[boundary : self._earliest] = -np.inf
            return self.spec.end, len(logits)
        logits[boundary : self._earliest + 1] = -np.inf
        return 0, len(logits)

    def _record(self, token: int, log_prob: float) -> None:
        if token == self.spec.end:
            self.ended = True
            return
        self.tokens.append(token)
        self.log_probs.append(log_prob)
        if token >= self.spec.first_timestamp:
            self._earliest = token
            return
        self._text.append(token)
        gram = tuple(self._text[-_GRAM:])
        self._repeats = self._repeats + 1 if gram in self._grams else 0
        self._grams.add(gram)
