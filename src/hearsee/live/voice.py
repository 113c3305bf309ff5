"""Says each final line in a synthetic voice."""

import math
import queue
import threading
import warnings
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Any

from hearsee.errors import HearseeError, HearseeWarning, InputError
from hearsee.live.captions import Caption
from hearsee.media.arrays import Floats
from hearsee.media.sound_devices import playing
from hearsee.stt.segments import UNSPACED, letters_of
from hearsee.tts.speaker import Speaker

_MOST_WAITING = 20  # lines
_ECHO_DELAY = 0.5  # seconds from playing a sound to recording it, at most
_ECHO_SHARE = 0.6  # of a caption's words


@dataclass
class _Said:
    words: list[str]
    start: float  # seconds into the stream
    end: float = math.inf


class Voice:
    def __init__(self, speaker: Speaker, voice: str | None, language: str | None, clock: Callable[[], float]) -> None:
        """Without `language`, each line is said in its own. `clock` gives the seconds that have been recorded."""
        self._speaker, self._voice, self._language, self._clock = speaker, voice, language, clock
        speaker.stream("", voice=voice)  # checks the voice
        self._lines: queue.Queue[Caption | None] = queue.Queue()
        self._said = deque[_Said](maxlen=_MOST_WAITING)
        self._error: HearseeError | None = None

    def show(self, caption: Caption) -> None:
        if self._error:
            raise self._error
        if caption.final and self._lines.qsize() >= _MOST_WAITING:
            warnings.warn(f"the voice is {_MOST_WAITING} lines behind, so one is not said", HearseeWarning, 2)
        elif caption.final:
            self._lines.put(caption)

    def is_echo(self, caption: Caption) -> bool:
        """Whether a microphone has heard this voice, which would otherwise repeat itself for ever."""
        heard, lines = _words_of(caption.text), list(self._said)
        meanwhile = [one for one in lines if one.start < caption.end and caption.start < one.end + _ECHO_DELAY]
        said = [word for one in meanwhile for word in one.words]
        blocks = SequenceMatcher(None, heard, said, autojunk=False).get_matching_blocks()
        return bool(heard) and sum(one.size for one in blocks) >= _ECHO_SHARE * len(heard)

    @contextmanager
    def speaking(self, loudspeaker: Any) -> Iterator[None]:
        """On leaving without an error, it first says what is still waiting."""
        with playing(loudspeaker, self._speaker.sample_rate) as play:
            (thread := threading.Thread(target=self._run, args=[play], name="hearsee-voice", daemon=True)).start()
            try:
                yield
                self._lines.put(None)
                thread.join()
                if self._error:
                    raise self._error
            finally:
                self._error = self._error or HearseeError("the voice was stopped")
                self._lines.put(None)
                thread.join()

    def _run(self, play: Callable[[Floats], None]) -> None:
        while not self._error and (caption := self._lines.get()):
            language = self._language or caption.language
            self._said.append(line := _Said(_words_of(caption.text), self._clock()))
            try:
                known = language if language in self._speaker.languages else None
                for chunk in self._speaker.stream(
                    caption.text.replace("<", " ").replace("*", ""), voice=self._voice, language=known
                ):
                    if self._error:
                        break
                    play(chunk.samples)
            except InputError as error:
                warnings.warn(f"{caption.text!r} is not said: {error}", HearseeWarning, 2)
            except HearseeError as error:
                self._error = error
            line.end = self._clock()


def _words_of(text: str) -> list[str]:
    """Letters, in a script without spaces."""
    return list(filter(None, map(letters_of, text if UNSPACED.search(text) else text.split())))
