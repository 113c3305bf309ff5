"""Whisper takes its prompt for what has been said. If it hears those words, it skips all speech up to their end."""

from collections.abc import Callable
from dataclasses import replace
from difflib import SequenceMatcher

from hearsee.stt.decoding import Attempt, decode
from hearsee.stt.segments import letters_of
from hearsee.stt.whisper.model import Whisper

_MATCHED = 3  # tokens at the start of a window that are decoded without its prompt too
_SHARED, _LOST = 6, 4  # letters: from which two texts are in step; that one lacks before that place


def with_its_opening(model: Whisper, attempt: Attempt, check: Callable[[], None]) -> Attempt:
    """The attempt or, if it has lost its opening, one without the prompt."""

    def letters(one: Attempt) -> str:
        return letters_of(model.vocabulary.utf8(one.draft.tokens).decode(errors="ignore"))

    def unprompted(beams: int, most_tokens: int | None = None) -> Attempt:
        request = replace(attempt.request, hotwords=(), earlier=(), beams=beams)
        plain = Attempt(attempt.window, attempt.encoded, attempt.language, request=request, lead=attempt.lead)
        plain.look_ahead, plain.most_tokens = attempt.look_ahead, most_tokens
        decode(model, [plain], check)
        return plain

    if (found := letters(attempt)).startswith(letters(unprompted(1, 1 + _MATCHED))):
        return attempt
    plain = unprompted(attempt.request.beams)
    blocks = SequenceMatcher(None, letters(plain), found, autojunk=False).get_matching_blocks()
    shared = next((one for one in blocks if one.size >= _SHARED), blocks[-1])
    return plain if shared.a - shared.b >= _LOST and not plain.draft.loops else attempt
