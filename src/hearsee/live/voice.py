"""Says each final line in a synthetic voice."""

import queue
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from difflib import SequenceMatcher
from typing import Any

from hearsee.errors import HearseeError, HearseeWarning, InputError
from hearsee.live.captions import Caption
from hearsee.media.arrays import Floats
from hearsee.media.sound_devices import playing
from hearsee.stt.segments import letters_of
from hearsee.tts.speaker import Speaker

_MOST_WAITING = 20  # lines
_ECHO_DELAY = 2.0  # seconds from a sound to its caption, at most
_ECHO_SHARE = 0.7  # of a caption's letters


class Voice:
    def __init__(self, speaker: Speaker, voice: str | None, language: str | None) -> None:
        """Without `language`, each line is said in its own."""
        self._speaker, self._voice, self._language = speaker, voice, language
        speaker.stream("", voice=voice)  # checks the voice
        self._lines: queue.Queue[Caption | None] = queue.Queue()
        self._said = deque[list[Any]](maxlen=_MOST_WAITING)  # when each line's sound ended, and its letters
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
        since, heard, said = time.monotonic() - _ECHO_DELAY, letters_of(caption.text), list(self._said)
        if not said or said[-1][0] < since:
            return False
        recent = [letters for ended, letters in said if ended > since - (caption.end - caption.start)]
        blocks = SequenceMatcher(None, heard, "".join(recent), autojunk=False).get_matching_blocks()
        return bool(heard) and sum(one.size for one in blocks if one.size >= min(3, len(heard))) >= _ECHO_SHARE * len(
            heard
        )

    @contextmanager
    def speaking(self, loudspeaker: Any) -> Iterator[None]:
        """On leaving without an error, it first says what is still waiting."""
        with playing(loudspeaker, self._speaker.sample_rate) as play:
            (thread := threading.Thread(target=self._run, args=[play], name="hearsee-voice", daemon=True)).start()
            try:
                yield
                self._lines.put(None)
                thread.join()
            finally:
                self._error = self._error or HearseeError("the voice was stopped")
                self._lines.put(None)
                thread.join()

    def _run(self, play: Callable[[Floats], None]) -> None:
        while not self._error and (caption := self._lines.get()):
            language = self._language or caption.language
            self._said.append(line := [float("inf"), letters_of(caption.text)])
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
            line[0] = time.monotonic()
