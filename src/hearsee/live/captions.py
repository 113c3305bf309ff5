"""What listening gives."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field

from hearsee.stt.segments import Word


@dataclass(frozen=True)
class Caption:
    """A line. Each draft takes the place of the one before it, until a final one ends the line for good.

    A draft without text takes a line back that turned out to be no speech.
    """

    text: str
    final: bool
    start: float  # seconds into the stream
    end: float
    language: str | None
    words: list[Word] | None = field(default=None, repr=False)  # of a final line, unless words were replaced or masked

    def as_json(self) -> str:
        names = ("text", "final", "start", "end", "language")
        return json.dumps({name: getattr(self, name) for name in names}, ensure_ascii=False)


Sink = Callable[[Caption], None]
