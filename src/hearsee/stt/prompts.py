"""What the decoder is shown before a window: hotwords, earlier text, and earlier sound."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from hearsee.stt.whisper.spec import FRAMES_PER_POSITION, Spec
from hearsee.stt.windows import Window

_PROMPT_CHARACTERS = 4000  # more than can ever fit; a longer text is cut before it is spelled in tokens

Said = tuple[Window, Sequence[int]]  # with its text tokens


@dataclass(frozen=True)
class Request:
    """How the user wants a window decoded."""

    translate: bool = False
    beams: int = 1
    languages: tuple[str, ...] = ()  # that may be detected; none means all
    hotwords: tuple[int, ...] = ()
    earlier: tuple[int, ...] = ()  # the text that came before

    def prefix(self, spec: Spec) -> list[int]:
        """The start of the hotwords and the end of what came before, in half of the decoder's positions at most."""
        room = spec.max_tokens // 2 - 1
        hotwords = self.hotwords[: max(room - len(self.earlier), room // 2)]
        tokens = [*hotwords, *self.earlier[max(len(self.earlier) + len(hotwords) - room, 0) :]]
        return [spec.earlier, *tokens] if tokens else []


@dataclass(frozen=True)
class Lead:
    """Sound before a window that was encoded with it, at negative positions. Its text is known, and is fed."""

    positions: int = 0
    tokens: tuple[int, ...] = ()  # with their timestamps


def tokens_of(text: str | None, encode: Callable[[str], list[int]]) -> tuple[int, ...]:
    line = _line(text)[-_PROMPT_CHARACTERS:]
    return tuple(encode(f" {line}")) if line else ()


def hotword_tokens(hotwords: str | Sequence[str] | None, encode: Callable[[str], list[int]]) -> tuple[int, ...]:
    """They end as a sentence does. Otherwise Whisper goes on from them in lower case, and makes more errors."""
    line = _line(hotwords)[:_PROMPT_CHARACTERS].rstrip(",; ")
    return tuple(encode(f" {line}{'.' * line[-1].isalnum()}")) if line else ()


def _line(text: str | Sequence[str] | None) -> str:
    return " ".join((text if isinstance(text, str) else ", ".join(text or ())).split())


def with_lead(window: Window, said: Sequence[Said], first_timestamp: int) -> tuple[Window, Lead]:
    """The windows end to end. Whisper follows a voice far better once it has heard some of it."""
    parts, tokens, steps = [], list[int](), 0
    for one, text in said:
        parts.append(one.part(0, len(one) // FRAMES_PER_POSITION * FRAMES_PER_POSITION))
        tokens += [first_timestamp + steps, *text, first_timestamp + (steps := steps + len(one) // FRAMES_PER_POSITION)]
    if not said:
        return window, Lead()
    power, speech = (
        np.concatenate([getattr(one, name) for one in (*parts, window)], -1) for name in ("power", "speech")
    )
    return Window(window.start, power, speech), Lead(steps, tuple(tokens))
