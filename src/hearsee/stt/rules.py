"""Which token may come next in a window, by Whisper's rules, and which is best."""

from collections import Counter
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
    peak = logits.max(initial=-np.inf)
    return float(peak + np.log(np.exp(logits - peak).sum())) if peak > -np.inf else -np.inf


@dataclass(frozen=True)
class Choice:
    token: int
    log_prob: float  # for a timestamp, that of all timestamps: neighbours share it, and any of them would do
    rival: "Choice | None" = None  # for a greedy text token, the second best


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
        self._grams: Counter[tuple[int, ...]] = Counter()
        self._repeats = [0]  # after each text token
        # A fixed seed: the same input gives the same text.
        self._random = np.random.default_rng(round(self.temperature * 100)) if self.temperature else None

    @property
    def loops(self) -> bool:
        return self._repeats[-1] >= _LOOP

    @property
    def mean_log_prob(self) -> float:
        """Of the text alone."""
        text = [value for token, value in zip(self.tokens, self.log_probs, strict=True) if token < self.spec.end]
        return sum(text) / len(text) if text else -np.inf

    def choose(self, logits: Floats) -> Choice:
        """The next token, which is not yet added. `logits` is overwritten."""
        logits[self.banned] = -np.inf
        low, high = self._allowed(logits)
        boundary, end = self.spec.first_timestamp, self.spec.end
        words, times = logits[low:boundary], log_sum_exp(logits[boundary:high])
        total = float(np.logaddexp(times, log_sum_exp(words)))
        if times > words.max(initial=-np.inf):
            low = boundary
        scores = logits[low:high]
        if self._random is not None:
            scores = scores / self.temperature + self._random.gumbel(size=len(scores))
        token = low + int(scores.argmax())
        log_prob = (times if token >= boundary else float(logits[token])) - total
        if token >= end or self._random is not None:
            return Choice(token, log_prob)
        logits[token] = -np.inf
        second = int(logits[:end].argmax())
        return Choice(token, log_prob, Choice(second, float(logits[second]) - total))

    def add(self, choice: Choice) -> None:
        if choice.token == self.spec.end:
            self.ended = True
            return
        self.tokens.append(choice.token)
        self.log_probs.append(choice.log_prob)
        if choice.token >= self.spec.first_timestamp:
            self._earliest = choice.token
            return
        self._text.append(choice.token)
        gram = tuple(self._text[-_GRAM:])
        self._repeats.append(self._repeats[-1] + 1 if self._grams[gram] else 0)
        self._grams[gram] += 1

    def swap(self, choice: Choice) -> None:
        """Replace the last token, which is text, by another text token."""
        self._grams[tuple(self._text[-_GRAM:])] -= 1
        del self.tokens[-1], self.log_probs[-1], self._text[-1], self._repeats[-1]
        self.add(choice)

    def without_loop(self) -> list[int]:
        """The tokens before the repetition began."""
        if not self.loops:
            return self.tokens
        places = [place for place, token in enumerate(self.tokens) if token < self.spec.end]
        return self.tokens[: places[-(self._repeats[-1] + _GRAM - 1)]]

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
