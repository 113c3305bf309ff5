"""What the task needs of a model. A new family implements this and an `engine.placement.Family`."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Any, Protocol

import numpy as np

from hearsee.media.arrays import Floats

VoiceChoice = str | PathLike[str] | Mapping[str, float] | None
EXPRESSION = re.compile("<(?:laugh|breath|sigh|surprise|scream|throatclear|sad|angry|cough|yawn)>")


@dataclass(frozen=True)
class Take:
    """One reading of one passage."""

    text: str
    language: str | None
    voice: Any  # as `Script.voice` gave it
    speed: float
    steps: int
    noise: np.random.RandomState
    in_pieces: bool = False  # give the start early, even if the whole then takes longer
    check: Callable[[], None] = lambda: None  # called now and then; it raises if the audio is no longer wanted


class Script(Protocol):
    """All about a model that does not depend on where it runs."""

    build: str  # in what numbers it was compiled
    sample_rate: int
    languages: Sequence[str]
    own_language: str | None  # if it speaks only one
    usual_speed: float
    speeds: tuple[float, float]  # between which it sounds right
    longest: int  # of a passage, as `length` counts
    first: int  # of one that two cores make in half a second
    packs: bool  # whether a passage may hold several sentences
    gives_pieces: bool  # whether it heeds `in_pieces`

    @property
    def voices(self) -> list[str]: ...

    def voice(self, choice: VoiceChoice) -> Any: ...

    def length(self, text: str) -> int:
        """About a unit for each Latin letter."""

    def lacks(self, character: str) -> bool: ...


class Synthesiser(Protocol):
    def say(self, take: Take) -> Iterator[Floats]:
        """The samples, in one or more pieces."""
