"""OpenAI's route for speech."""

import base64
from collections.abc import Iterator
from contextlib import closing
from typing import Literal

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field

from hearsee.media.audio_output import encoded
from hearsee.server.common import EVENTS, Shared, event, field_for, streamed
from hearsee.server.errors import ApiError
from hearsee.server.options import MOST_CHARACTERS, MOST_PAUSES
from hearsee.server.turns import Check
from hearsee.tts.options import SpeakOptions
from hearsee.tts.speaker import Speaker
from hearsee.tts.text.sentences import sentences_in

router = APIRouter()

_RATE = 24_000  # OpenAI's, which its clients assume of raw samples
_SHORT = 1000  # characters, which are about a minute
_MEDIA_TYPES = {"mp3": "mpeg", "opus": "ogg"}
_VOICES = {  # OpenAI's names, each with a woman's or a man's voice
    **{"alloy": "F1", "nova": "F2", "shimmer": "F3", "coral": "F4", "sage": "F5", "marin": "F2"},
    **{"echo": "M1", "onyx": "M2", "fable": "M3", "ash": "M4", "ballad": "M5", "verse": "M1", "cedar": "M2"},
}


class VoiceId(BaseModel):
    id: str


class Asked(BaseModel):
    input: str = Field(description=f"Up to {MOST_CHARACTERS:,} characters.")
    model: str | None = Field(None, description="One of the names in /v1/models.")
    voice: str | VoiceId | None = Field(None, description="One of OpenAI's names, or of the model's own.")
    response_format: Literal["mp3", "opus", "aac", "flac", "wav", "pcm"] = "mp3"
    speed: float = Field(1, description="From 0.25 to 4.")
    stream_format: Literal["audio", "sse"] = "audio"
    instructions: str | None = Field(None, description="Ignored.")
    language: str | None = field_for(SpeakOptions, "language")
    seed: int = field_for(SpeakOptions, "seed")


@router.post("/v1/audio/speech")
async def speak(asked: Asked, request: Request, service: Shared) -> Response:
    """Text to speech, sent as it is made."""
    if len(asked.input) > MOST_CHARACTERS:
        raise ApiError(413, f"the text is over the limit of {MOST_CHARACTERS:,} characters", "input")
    if "<" in asked.input and sum(one.pause or 0 for one in sentences_in([asked.input], None)) > MOST_PAUSES:
        raise ApiError(413, f"the pauses in the text are over the limit of {MOST_PAUSES} s in all", "input")
    speaker: Speaker = await service.models.get("tts", asked.model)
    voice = _voice(asked.voice.id if isinstance(asked.voice, VoiceId) else asked.voice, speaker.voices)
    speed, as_events = None if asked.speed == 1 else asked.speed, asked.stream_format == "sse"
    chunks = speaker.stream(asked.input, voice=voice, speed=speed, language=asked.language or None, seed=asked.seed)

    def parts(_: Check) -> Iterator[bytes]:
        with closing(chunks):
            samples = (one.samples for one in chunks)
            content = filter(None, encoded(samples, speaker.sample_rate, f".{asked.response_format}", _RATE))
            yield from _events(content) if as_events else content

    media_type = EVENTS if as_events else f"audio/{_MEDIA_TYPES.get(asked.response_format, asked.response_format)}"
    return await streamed(service.turns.results(request, parts, is_long=len(asked.input) > _SHORT), media_type)


def _events(content: Iterator[bytes]) -> Iterator[bytes]:
    for part in content:
        yield event({"type": "speech.audio.delta", "audio": base64.b64encode(part).decode()})
    yield event({"type": "speech.audio.done"})


def _voice(name: str | None, own: list[str]) -> str | None:
    """Only a name: the library would take anything else for a file."""
    if not name or name in own:
        return name or None
    if name.lower() not in _VOICES:
        raise ApiError(400, f"there is no voice {name[:99]!r}; take one of {', '.join([*own[:20], *_VOICES])}", "voice")
    return _VOICES[name.lower()] if _VOICES[name.lower()] in own else None
