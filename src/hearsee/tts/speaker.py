"""The public face of speech synthesis."""

import copy
import os
from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hearsee.engine.cores import usable_threads
from hearsee.engine.devices import Device, choose
from hearsee.engine.options import EngineOptions
from hearsee.engine.placement import Placement
from hearsee.errors import DeviceError, InputError
from hearsee.media.arrays import Floats
from hearsee.tts.ahead import made_ahead
from hearsee.tts.model import Take
from hearsee.tts.options import DEFAULT_MODEL, SpeakOptions, VoiceModelOptions
from hearsee.tts.reading import Reading
from hearsee.tts.results import Audio
from hearsee.tts.sources import family_of
from hearsee.tts.spool import Spool

if TYPE_CHECKING:
    from hearsee.stt.transcriber import Transcriber

Text = str | Iterable[str]


class Speaker:
    """Text to speech with Supertonic 3 or a Piper voice. One instance may serve several threads.

    `model` is `supertonic-3`, a hub id or folder with the makers' files or an ExecuTorch bundle, or a Piper voice's
    name or file. It is downloaded and compiled on first use; `notify` is told when compiling starts. The other
    options are `device`, `threads`, `precision`, `backend`, `revision` and `verify_model`.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] = DEFAULT_MODEL,
        *,
        notify: Callable[[str], None] = lambda stage: None,
        **options: Any,
    ) -> None:
        self._options = settings = VoiceModelOptions(**options)
        choose(device := "cpu" if settings.precision == "int8" else settings.device)  # before any download
        self._notify, self._family = notify, family_of(model, settings, usable_threads(settings.threads), notify)
        precision = "int8" if settings.precision == "int8" else "float32"
        self._placement = Placement(self._family, EngineOptions(device, settings.threads, precision))
        self._script = self._family.script(self._placement.last.folder)

    @property
    def device(self) -> Device:
        """Where the model runs now."""
        return self._placement.last.device

    @property
    def build(self) -> str:
        """In what numbers it runs there, in words."""
        return self._script.build

    @property
    def sample_rate(self) -> int:
        return self._script.sample_rate

    @property
    def languages(self) -> list[str]:
        """The codes that `language` accepts."""
        return list(self._script.languages)

    @property
    def voices(self) -> list[str]:
        """The names that `voice` accepts."""
        return self._script.voices

    @property
    def paths(self) -> list[Path]:
        """Of the files that the model is read from."""
        return self._family.paths

    def speak(self, text: Text, **options: Any) -> Audio:
        """All of a text's audio: the chunks of `stream`, joined.

        The options are `voice`, `language`, `speed`, `steps`, `seed`, `pause`, `pronunciations`, `quick_start` and
        `verify`.
        """
        return Audio.joined(list(self._reading(options).chunks(_pieces(text), lambda: None)))

    def stream(self, text: Text, **options: Any) -> Generator[Audio]:
        """Chunks of audio as they are made, a few ahead of the caller. It starts when the first is asked for.

        An iterable is read, on another thread, as its pieces arrive. An empty piece has all that has come said now.
        """
        return made_ahead(self._reading(options).chunks, _pieces(text))

    def save(
        self,
        text: Text,
        path: str | os.PathLike[str],
        *,
        captions: str | os.PathLike[str] | None = None,
        progress: Callable[[int, float], None] | None = None,
        **options: Any,
    ) -> list[str]:
        """Write a text of any length to an audio file, in constant memory. Gives the passages that `verify` doubts.

        If it is interrupted, the same call goes on from there. `progress` gets the characters and seconds so far.
        """
        from hearsee.tts.job import Sinks, speak_into

        return speak_into(Sinks(Path(path), Path(captions) if captions else None), self, text, options, progress)

    def resumable(self, text: Text, spool: Spool | None, options: dict[str, Any]) -> tuple[Reading, Generator[Audio]]:
        reading = self._reading(options)
        return reading, made_ahead(lambda pieces, check: reading.chunks(pieces, check, spool), _pieces(text))

    @property
    def identity(self) -> str:
        """It differs for each model and build."""
        return self._placement.last.folder.name

    def _reading(self, options: dict[str, Any]) -> Reading:
        return Reading(self._script, SpeakOptions(**options), self._say, lambda: self._listener)

    @cached_property
    def _listener(self) -> "Transcriber":
        from hearsee.stt.transcriber import Transcriber

        settings = self._options
        return Transcriber(settings.verify_model, notify=self._notify, device=settings.device, threads=settings.threads)

    def _say(self, take: Take) -> Iterator[Floats]:
        """If a GPU fails, the take starts again wherever the model then goes, and what was given is not repeated."""
        given = 0
        while True:
            (model, place), made = self._placement.current(), 0
            try:
                for piece in model.say(replace(take, noise=copy.deepcopy(take.noise))):
                    new, made = piece[max(given - made, 0) :], made + len(piece)
                    given = max(given, made)
                    yield new
                return
            except DeviceError as caught:
                error = caught.detached()
            del model
            self._placement.give_up(place, error)


def _pieces(text: Text) -> Iterable[str]:
    if isinstance(text, bytes) or not isinstance(text, Iterable):
        raise InputError(f"the text must be a str, or an iterable of them, not {type(text).__name__}")
    return [text] if isinstance(text, str) else text
