"""One pass of the decoder over a batch of encoded windows: their languages, then their tokens."""

from collections.abc import Generator, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass, field
from threading import Event

import numpy as np

from hearsee.media.arrays import Floats
from hearsee.stt.rules import Draft, banned_tokens, log_sum_exp
from hearsee.stt.whisper.model import Batch, Encoded, Whisper
from hearsee.stt.whisper.spec import FRAMES_PER_POSITION, Spec
from hearsee.stt.windows import LONGEST, Window

_PIECE = (800, 250)  # the longest and shortest stretch, in frames, whose language is asked for alone
_CLOSE = 1.0  # nats between two tokens that are both worth trying; wider costs more steps
_SURE_OF_PIECE = 0.8
_LEAST_SPEECH = 150  # frames in such a stretch; music passes for English
_SINK = 16  # frames at the end of the 30 s on which attention rests, whatever they hold
_WORD = 35  # frames


@dataclass
class Attempt:
    """What to decode, and then what came of it."""

    window: Window
    encoded: Encoded
    language: str | None  # None until detected
    temperature: float = 0.0
    look_ahead: bool = False
    faint: bool = False  # whether the encoder is in doubt that anyone speaks

    language_odds: dict[str, float] = field(default_factory=dict)  # empty if the language was given
    language_cut: int | None = None  # the frame at which the language changes; the draft is then left empty
    no_speech: float = 0.0  # the model's probability that the window holds no speech
    wordless: float = 0.0  # its probability of opening with a note such as [Music], which the rules forbid
    draft: Draft = field(init=False)


def decode(model: Whisper, attempts: Sequence[Attempt], stop: Event | None = None) -> None:
    """Fill in the results of `attempts`. Raises `CancelledError` soon after another thread sets `stop`."""
    spec, banned = model.spec, banned_tokens(model.spec)
    for attempt in attempts:
        attempt.draft = Draft(spec, banned, attempt.temperature, _last_words(attempt.window))
    with model.start([attempt.encoded for attempt in attempts]) as batch:
        logits = _open(batch, spec, attempts)
        searches = [_search(batch, index, attempt) for index, attempt in enumerate(attempts)]
        for search in searches:
            next(search)
        while not (stop and stop.is_set()):
            tokens, finished = {}, []
            for index, row in zip(batch.rows, logits, strict=True):
                try:
                    tokens[index] = searches[index].send(row)
                except StopIteration:
                    finished.append(index)
            batch.finish(finished)
            if not batch.rows:
                return
            logits = batch.step([tokens[index] for index in batch.rows])
        raise CancelledError


def _search(batch: Batch, index: int, attempt: Attempt) -> Generator[int, Floats, None]:
    """Fill in one draft. It is sent the logits after the prompt, and then those after each token that it yields.

    Looking ahead: where the second best token was close and the best one leads nowhere likely, the second is tried too,
    and the likelier pair of tokens wins. That is most of a beam's gain for about one step in twenty.
    """
    draft, spec = attempt.draft, attempt.draft.spec
    choice = draft.choose((yield spec.start))
    while attempt.language_cut is None:
        draft.add(choice)
        if draft.ended or draft.loops or batch.length(index) == spec.max_tokens:
            return
        logits = yield choice.token
        if len(draft.tokens) == 1:
            notes = logits[spec.suppressed]
            attempt.wordless = float(np.exp(log_sum_exp(notes) - log_sum_exp(logits[: spec.end + 1])))
        following, rival = draft.choose(logits), choice.rival
        pair = choice.log_prob + following.log_prob
        if attempt.look_ahead and rival and rival.log_prob > max(pair, choice.log_prob - _CLOSE):
            state = batch.take_back(index)
            draft.swap(rival)
            other = draft.choose((yield rival.token))
            if rival.log_prob + other.log_prob > pair:
                following = other
            else:
                draft.swap(choice)
                batch.put_back(index, state)
        choice = following


def _open(batch: Batch, spec: Spec, attempts: Sequence[Attempt]) -> Floats:
    """Feed the prompt, and give the logits after it. Those after its first token tell the language and silence."""
    if any(attempt.language is None for attempt in attempts):
        piece_odds = _listen_to_pieces(batch, spec, attempts)
        first = batch.step([spec.start] * len(attempts)).copy()
        for attempt, row, pieces in zip(attempts, first, piece_odds, strict=True):
            if attempt.language is None:
                attempt.language_odds = _language_odds(row, spec)
                attempt.language = _likeliest(attempt.language_odds)
                attempt.language_cut = _language_cut(attempt.language, pieces)
        logits = [first, *batch.prompt([spec.prompt(str(attempt.language))[1:] for attempt in attempts])]
    else:
        logits = batch.prompt([spec.prompt(str(attempt.language)) for attempt in attempts])
    for attempt, row in zip(attempts, logits[0], strict=True):
        attempt.no_speech = float(np.exp(row[spec.no_speech] - log_sum_exp(row)))
    return logits[-1]


def _last_words(window: Window) -> int:
    """The timestamp step before which a word or more is still to come."""
    spoken = np.flatnonzero(window.speech)
    return int(spoken[-_WORD]) // FRAMES_PER_POSITION if len(spoken) >= _WORD else 0


_Piece = tuple[int, dict[str, float]]  # its first frame, and the odds of each language


def _spoken_pieces(window: Window) -> list[tuple[int, int]]:
    pieces = [
        (first, last) for first, last in window.pieces(*_PIECE) if window.speech[first:last].sum() >= _LEAST_SPEECH
    ]
    return pieces if len(pieces) > 1 else []


def _listen_to_pieces(batch: Batch, spec: Spec, attempts: Sequence[Attempt]) -> list[list[_Piece]]:
    """The language of each few seconds. Each costs one decoder step, which sees only that part of the encoding."""
    ranges = [_spoken_pieces(attempt.window) if attempt.language is None else [] for attempt in attempts]
    found: list[list[_Piece]] = [[] for _ in attempts]
    for turn in range(max(map(len, ranges))):
        rows = [row for row, each in enumerate(ranges) if turn < len(each)]
        for row in rows:
            first, last = ranges[row][turn]
            frames = attempts[row].encoded["cross_positions"] * FRAMES_PER_POSITION
            is_padding = frames >= min(len(attempts[row].window), LONGEST - _SINK)
            batch.show_only(row, (first <= frames) & (frames < last) | is_padding)
        logits = batch.step([spec.start] * len(attempts))
        for row in rows:
            found[row].append((ranges[row][turn][0], _language_odds(logits[row], spec)))
        batch.restart()
    return found


def _language_cut(language: str, pieces: Sequence[_Piece]) -> int | None:
    """A border of the first piece that is surely not in the window's language."""
    for index, (_, odds) in enumerate(pieces):
        if (other := _likeliest(odds)) != language and odds[other] > _SURE_OF_PIECE:
            if index:
                return pieces[index][0]
            return next((first for first, later in pieces if _likeliest(later) != other), pieces[-1][0])
    return None


def _language_odds(logits: Floats, spec: Spec) -> dict[str, float]:
    scores = logits[list(spec.languages.values())]
    return dict(zip(spec.languages, np.exp(scores - log_sum_exp(scores)).tolist(), strict=True))


def _likeliest(odds: dict[str, float]) -> str:
    return max(odds, key=odds.__getitem__)
