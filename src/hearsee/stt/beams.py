"""Beam search on one window. Beams that fall far behind, or rejoin a better one, are dropped, so steps feed few."""

from collections.abc import Callable

from hearsee.stt.rules import Draft
from hearsee.stt.whisper.model import Batch
from hearsee.stt.whisper.scores import Scores

_BEHIND = 3.0  # nats; wider costs steps and finds no better text
_REJOINED = 4  # last tokens that two beams share, after which they go on alike and the lesser cannot catch up


def beam_search(batch: Batch, draft: Draft, scores: Scores, width: int, check: Callable[[], None]) -> Draft:
    """The best way to finish a draft, all of which has been fed. `check` is called at each step."""
    live, done = [(draft, scores)], list[Draft]()
    while True:
        options = [
            (one.log_prob + choice.log_prob, row, choice)
            for row, (one, its) in enumerate(live)
            for choice in one.choices(its, width, _BEHIND)
        ]
        options.sort(key=lambda option: -option[0])
        floor, going = max([options[0][0], *(one.log_prob for one in done)]) - _BEHIND, list[tuple[int, Draft]]()
        for _, row, choice in (option for option in options[:width] if option[0] >= floor):
            child = live[row][0].followed_by(choice)
            if child.ended or child.loops or batch.length(row) == child.spec.max_tokens:
                done.append(child)
            elif all(one.tokens[-_REJOINED:] != child.tokens[-_REJOINED:] for _, one in going):
                going.append((row, child))
        if not going or len(done) >= width:
            return max(done, key=lambda one: (not one.loops, one.log_prob / (len(one.tokens) + 1)))
        check()
        going = _in_their_rows(going)
        batch.branch([row for row, _ in going])
        live = list(zip((one for _, one in going), batch.step([one.tokens[-1] for _, one in going]), strict=True))


def _in_their_rows(children: list[tuple[int, Draft]]) -> list[tuple[int, Draft]]:
    """A child that stays in its parent's row needs nothing copied."""
    placed: dict[int, tuple[int, Draft]] = {}
    others = [one for one in children if one[0] >= len(children) or placed.setdefault(one[0], one) is not one]
    return [placed.get(row) or others.pop() for row in range(len(children))]
