"""One pass of the decoder over a batch of encoded windows: their languages, then their tokens."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, field
from typing import cast

import numpy as np

from hearsee.engine.profile import stage
from hearsee.stt.beams import beam_search
from hearsee.stt.languages import Piece, change_of_language, likeliest, odds_of_languages, spoken_pieces, yields_to
from hearsee.stt.prompts import Lead, Request
from hearsee.stt.rules import Draft
from hearsee.stt.whisper.model import Batch, Encoded, Whisper
from hearsee.stt.whisper.scores import Scores, log_sum_exp
from hearsee.stt.whisper.spec import FRAMES_PER_POSITION, Spec
from hearsee.stt.windows import LONGEST, Window

_CLOSE = 1.0  # nats between two tokens that are both worth trying; wider costs more steps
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
    request: Request = field(default_factory=Request)
    lead: Lead = field(default_factory=Lead)
    most_tokens: int | None = None  # of a greedy search that only wants its start
    usual_language: str | None = None  # if it is known before this window is decoded
    one_language: bool = False  # do not look for a change of language

    language_odds: dict[str, float] = field(default_factory=dict)  # empty if the language was given
    language_cut: int | None = None  # the frame at which the language changes; the draft is then left empty
    no_speech: float = 0.0  # the model's probability that the window holds no speech
    wordless: float = 0.0  # its probability of opening with a note such as [Music], which the rules forbid
    draft: Draft = field(init=False)


def decode(model: Whisper, attempts: Sequence[Attempt], check: Callable[[], None] = lambda: None) -> None:
    """Fill in the results of `attempts`. `check` is called before each step."""
    batches: dict[object, list[Attempt]] = {}
    for number, attempt in enumerate(attempts):
        attempt.draft = Draft(model.spec, attempt.temperature, _last_words(attempt.window), attempt.lead.positions)
        is_alone = _beams(model, attempt) > 1 or attempt.lead.tokens
        batches.setdefault(number if is_alone else attempt.request, []).append(attempt)
    for together in batches.values():
        beams = _beams(model, together[0])
        with stage("decode"), model.start([attempt.encoded for attempt in together], beams) as batch:
            openings = _open(batch, model, together)
            if beams > 1:
                _search_widely(batch, together[0], openings[0], beams, check)
            else:
                _search_together(batch, together, openings, check)


def _beams(model: Whisper, attempt: Attempt) -> int:
    return 1 if attempt.temperature else min(attempt.request.beams, model.most_beams)


def _search_widely(batch: Batch, attempt: Attempt, opening: Scores, beams: int, check: Callable[[], None]) -> None:
    if attempt.language_cut is None:
        attempt.draft.add(attempt.draft.choose(opening))  # always a timestamp
        [scores] = batch.step(attempt.draft.tokens)
        attempt.wordless = _wordless(scores)
        attempt.draft = beam_search(batch, attempt.draft, scores, beams, check)


def _search_together(
    batch: Batch, attempts: Sequence[Attempt], openings: Sequence[Scores], check: Callable[[], None]
) -> None:
    searches = [_search(batch, index, attempt, openings[index]) for index, attempt in enumerate(attempts)]
    tokens = {index: next(search, None) for index, search in enumerate(searches)}
    while True:
        check()
        batch.finish([index for index, token in tokens.items() if token is None])
        if not batch.live:
            return
        following = batch.step([cast(int, tokens[index]) for index in batch.live])
        tokens = {index: _resume(searches[index], one) for index, one in zip(batch.live, following, strict=True)}


def _wordless(scores: Scores) -> float:
    return float(np.exp(log_sum_exp(scores.notes) - scores.total(special=1)))


def _resume(search: Generator[int, Scores, None], scores: Scores) -> int | None:
    try:
        return search.send(scores)
    except StopIteration:
        return None


def _search(batch: Batch, index: int, attempt: Attempt, opening: Scores) -> Generator[int, Scores, None]:
    """Fill in one draft, from the scores after the prompt. It is sent those after each token that it yields.

    Looking ahead: where the second best token was close and the best one leads nowhere likely, the second is tried too,
    and the likelier pair of tokens wins. That is most of a beam's gain for about one step in twenty.
    """
    draft, spec = attempt.draft, attempt.draft.spec
    choice = draft.choose(opening)
    while attempt.language_cut is None:
        draft.add(choice)
        if (
            draft.ended
            or draft.loops
            or batch.length(index) == spec.max_tokens
            or len(draft.tokens) == attempt.most_tokens
        ):
            return
        scores = yield choice.token
        if len(draft.tokens) == 1:
            attempt.wordless = _wordless(scores)
        following, rival = draft.choose(scores), choice.rival
        pair = choice.log_prob + following.log_prob
        if attempt.look_ahead and rival and rival.log_prob > max(pair, choice.log_prob - _CLOSE):
            put_back = batch.take_back(index)
            draft.swap(rival)
            other = draft.choose((yield rival.token))
            if rival.log_prob + other.log_prob > pair:
                following = other
            else:
                draft.swap(choice)
                put_back()
        choice = following


def _open(batch: Batch, model: Whisper, attempts: Sequence[Attempt]) -> list[Scores]:
    """Feed the prompt, and give the scores after it. Those after the start token tell the language and silence."""
    spec, request = model.spec, attempts[0].request
    prefix, lead = request.prefix(spec), list(attempts[0].lead.tokens)

    def prompts() -> list[list[int]]:
        return [prefix + spec.prompt(str(attempt.language), request.translate) + lead for attempt in attempts]

    if not (prefix or lead) and all(attempt.language for attempt in attempts):
        first, last = batch.prompt(prompts())
        _note_silence(spec, attempts, first)
        return last
    piece_odds = [[]] * len(attempts) if model.reads_samples else _listen_to_pieces(batch, spec, attempts)
    if lead:  # the language and the silence are the window's own
        batch.show_only(0, attempts[0].encoded["cross_positions"] >= 0)
    first = batch.step([spec.start] * len(attempts))
    for attempt, row, pieces in zip(attempts, first, piece_odds, strict=True):
        if attempt.language is None:
            attempt.language_odds = odds_of_languages(row, spec, request.languages)
            is_usual = yields_to(attempt.language_odds, attempt.usual_language)
            attempt.language = str(attempt.usual_language) if is_usual else likeliest(attempt.language_odds)
            attempt.language_cut = change_of_language(attempt.language, pieces)
    _note_silence(spec, attempts, first)
    if prefix or lead:
        batch.restart()
    return batch.prompt([one[not (prefix or lead) :] for one in prompts()])[1]


def _note_silence(spec: Spec, attempts: Sequence[Attempt], first: Sequence[Scores]) -> None:
    for attempt, scores in zip(attempts, first, strict=True):
        attempt.no_speech = float(np.exp(scores.special[spec.no_speech - spec.end] - scores.total()))


def _last_words(window: Window) -> int:
    """The timestamp step before which a word or more is still to come."""
    spoken = np.flatnonzero(window.speech)
    return int(spoken[-_WORD]) // FRAMES_PER_POSITION if len(spoken) >= _WORD else 0


def _listen_to_pieces(batch: Batch, spec: Spec, attempts: Sequence[Attempt]) -> list[list[Piece]]:
    """The language of each few seconds. Each costs one decoder step, which sees only that part of the encoding."""
    ranges = [[] if one.language or one.one_language else spoken_pieces(one.window) for one in attempts]
    found: list[list[Piece]] = [[] for _ in attempts]
    for turn in range(max(map(len, ranges))):
        rows = [row for row, each in enumerate(ranges) if turn < len(each)]
        for row in rows:
            first, last = ranges[row][turn]
            frames = attempts[row].encoded["cross_positions"] * FRAMES_PER_POSITION
            is_padding = frames >= min(len(attempts[row].window), LONGEST - _SINK)
            batch.show_only(row, (first <= frames) & (frames < last) | is_padding)
        scores = batch.step([spec.start] * len(attempts))
        for row in rows:
            found[row].append(
                (ranges[row][turn][0], odds_of_languages(scores[row], spec, attempts[row].request.languages))
            )
        batch.restart()
    return found
