"""Which token may come next in a window, by Whisper's rules, and which is best."""

import copy
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from hearsee.media.arrays import Floats
from hearsee.stt.whisper.scores import Scores, log_sum_exp
from hearsee.stt.whisper.spec import Spec

_LATEST_START = 50  # timestamp steps: the first segment begins within a second
_GRAM = 4
_LOOP = 16  # this many tokens in a row, each ending a run of _GRAM that came before, make a loop


@dataclass(frozen=True)
class Choice:
    token: int
    log_prob: float  # for a timestamp, that of all timestamps: neighbours share it, and any of them would do
    query: Floats  # as in `Scores`
    rival: "Choice | None" = None  # for a greedy text token, the second best


@dataclass
class Draft:
    """The tokens of one attempt at a window, after the prompt. Greedy unless `temperature` is above 0."""

    spec: Spec
    temperature: float = 0.0
    last_words: int = 0  # a segment that opens before this timestamp step may not be left empty
    origin: int = 0  # the timestamp step at which the window begins
    tokens: list[int] = field(default_factory=list)  # without the end token
    log_probs: list[float] = field(default_factory=list)  # one for each
    queries: list[Floats] = field(default_factory=list)  # the same
    log_prob: float = 0.0  # of all of it, with the end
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

    def _odds(self, scores: Scores) -> tuple[bool, bool, range, float, float, bool]:
        """As `_allowed`; the logs of the sums over the timestamps and over all that may come; whether time wins."""
        may_speak, may_end, timestamps = self._allowed()
        all_times = log_sum_exp(scores.special[timestamps.start - self.spec.end : timestamps.stop - self.spec.end])
        ending = float(scores.special[0]) if may_end else -np.inf
        best_word = float(scores.words.max()) if may_speak else -np.inf
        total = float(np.logaddexp.reduce([all_times, ending, scores.all_words if may_speak else -np.inf]))
        return may_speak, may_end, timestamps, all_times, total, all_times > max(best_word, ending)

    def choices(self, scores: Scores, most: int, spread: float) -> list[Choice]:
        """The likeliest next tokens, within so many nats of the best. All timestamps count as one, their best."""
        may_speak, may_end, timestamps, all_times, total, is_time = self._odds(scores)
        time, _ = self._draw(scores.special[timestamps.start - self.spec.end : timestamps.stop - self.spec.end])
        found = [(timestamps[time], all_times)] if timestamps else []
        found += [(self.spec.end, float(scores.special[0]))] * (may_end and not is_time)
        if may_speak and not is_time:
            near = np.flatnonzero(scores.words >= scores.words.max() - spread)
            found += [
                (int(scores.word_ids[one]), float(scores.words[one]))
                for one in near[np.argsort(-scores.words[near])[:most]]
            ]
        query = scores.query.copy()
        return [Choice(token, logit - total, query) for token, logit in found]

    def followed_by(self, choice: Choice) -> "Draft":
        other = copy.copy(self)
        vars(other).update({name: one.copy() for name, one in vars(self).items() if isinstance(one, list | Counter)})
        other.add(choice)
        return other

    def choose(self, scores: Scores) -> Choice:
        """The next token, which is not yet added. `scores.words` is overwritten."""
        end, words, query = self.spec.end, scores.words, scores.query.copy()
        may_speak, may_end, timestamps, all_times, total, is_time = self._odds(scores)
        times = scores.special[timestamps.start - end : timestamps.stop - end]
        word, word_merit = self._draw(words if may_speak and not is_time else words[:0])
        _, end_merit = self._draw(scores.special[: int(may_end and not is_time)])
        time, time_merit = self._draw(times)
        if time_merit > max(word_merit, end_merit):
            return Choice(timestamps[time], all_times - total, query)
        if end_merit > word_merit:
            return Choice(end, float(scores.special[0]) - total, query)
        token, log_prob = int(scores.word_ids[word]), float(words[word]) - total
        if self._random is not None:
            return Choice(token, log_prob, query)
        words[word] = -np.inf
        second = int(words.argmax())
        return Choice(token, log_prob, query, Choice(int(scores.word_ids[second]), float(words[second]) - total, query))

    def add(self, choice: Choice) -> None:
        self.log_prob += choice.log_prob
        if choice.token == self.spec.end:
            self.ended = True
            return
        self.tokens.append(choice.token)
        self.log_probs.append(choice.log_prob)
        self.queries.append(choice.query)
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
        self.log_prob -= self.log_probs.pop()
        del self.tokens[-1], self.queries[-1], self._text[-1], self._repeats[-1]
        self.add(choice)

    def without_loop(self) -> list[int]:
        """The tokens before the repetition began."""
        if not self.loops:
            return self.tokens
        places = [place for place, token in enumerate(self.tokens) if token < self.spec.end]
        return self.tokens[: places[-(self._repeats[-1] + _GRAM - 1)]]

    def _draw(self, logits: Floats) -> tuple[int, float]:
        """The index of the best, and its merit. With Gumbel noise added, the best of all is a sample."""
        if not len(logits):
            return 0, -np.inf
        if self._random is not None:
            logits = logits / self.temperature + self._random.gumbel(size=len(logits))
        index = int(logits.argmax())
        return index, float(logits[index])

    def _allowed(self) -> tuple[bool, bool, range]:
        """Whether text may come, whether the end may, and which timestamps, for `<start> text <end> <start> ...`."""
        boundary, tokens = self.spec.first_timestamp, self.tokens
        if not tokens:
            first = boundary + self.origin
            return False, False, range(first, min(first + _LATEST_START + 1, self.spec.vocabulary_size))
        if tokens[-1] >= boundary and (len(tokens) == 1 or tokens[-2] >= boundary):  # a segment has just opened
            # Ending here is how Whisper leaves a sentence to the next window. Ours end at pauses, so none is left.
            may_end = len(tokens) == 1 or tokens[-1] - boundary - self.origin >= self.last_words
            return True, may_end, range(boundary, boundary)
        if tokens[-1] >= boundary:  # one has just closed: the next opens no earlier, or the window ends
            return False, True, range(self._earliest, self.spec.vocabulary_size)
        return True, True, range(self._earliest + 1, self.spec.vocabulary_size)
