"""Which language a window is in, and where it changes, from the decoder's scores after the start token."""

from collections.abc import Sequence

import numpy as np

from hearsee.stt.whisper.scores import Scores, log_sum_exp
from hearsee.stt.whisper.spec import Spec
from hearsee.stt.windows import Window

_PIECE = (800, 250)  # the longest and shortest stretch, in frames, whose language is asked for alone
_DOUBTFUL = 0.8  # a detected language under this probability yields to the one before it...
_POSSIBLE = 0.02  # ...if that has at least this
_SURE_OF_PIECE = 0.8
_LEAST_SPEECH = 150  # frames in such a stretch; music passes for English

Piece = tuple[int, dict[str, float]]  # its first frame, and the odds of each language


def spoken_pieces(window: Window) -> list[tuple[int, int]]:
    pieces = [
        (first, last) for first, last in window.pieces(*_PIECE) if window.speech[first:last].sum() >= _LEAST_SPEECH
    ]
    return pieces if len(pieces) > 1 else []


def change_of_language(language: str, pieces: Sequence[Piece]) -> int | None:
    """A border of the first piece that is surely not in the window's language."""
    for index, (_, odds) in enumerate(pieces):
        if (other := likeliest(odds)) != language and odds[other] > _SURE_OF_PIECE:
            if index:
                return pieces[index][0]
            return next((first for first, later in pieces if likeliest(later) != other), pieces[-1][0])
    return None


def odds_of_languages(scores: Scores, spec: Spec, allowed: Sequence[str]) -> dict[str, float]:
    codes = allowed or tuple(spec.languages)
    logits = scores.special[[spec.languages[code] - spec.end for code in codes]]
    return dict(zip(codes, np.exp(logits - log_sum_exp(logits)).tolist(), strict=True))


def likeliest(odds: dict[str, float]) -> str:
    return max(odds, key=odds.__getitem__)


def yields_to(odds: dict[str, float], usual: str | None) -> bool:
    """Whether the language that was spoken before should be taken. A word or two is too little to tell by."""
    return not is_sure(odds) and odds.get(str(usual), 0) > _POSSIBLE


def is_sure(odds: dict[str, float]) -> bool:
    return max(odds.values(), default=1) >= _DOUBTFUL
