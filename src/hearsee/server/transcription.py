"""OpenAI's routes for transcription and translation."""

import zlib
from collections.abc import Iterator
from typing import Annotated, Any, Literal

from babel import Locale
from fastapi import APIRouter, Form, Request, Response, UploadFile
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field
from starlette.concurrency import run_in_threadpool

from hearsee.server.common import EVENTS, Service, Shared, event, field_for, named_file, streamed
from hearsee.server.errors import ApiError
from hearsee.server.options import MOST_CHARACTERS
from hearsee.server.turns import Check
from hearsee.stt.options import TranscribeOptions
from hearsee.stt.recording import Recording
from hearsee.stt.results import Transcript
from hearsee.stt.segments import Segment, space_between
from hearsee.stt.transcriber import Transcriber

router = APIRouter()

_SHORT = 120  # seconds


class Asked(BaseModel):
    file: UploadFile = Field(description="Audio or video in any format.")
    model: str | None = Field(None, description="One of the names in /v1/models.")
    language: str | None = field_for(TranscribeOptions, "language")
    prompt: str | None = field_for(TranscribeOptions, "prompt", max_length=10 * MOST_CHARACTERS)
    response_format: Literal["json", "text", "srt", "vtt", "verbose_json"] = "json"
    temperature: float = Field(0, ge=0, le=1, description="Ignored: it rises by itself where the text looks wrong.")
    granularities: list[Literal["word", "segment"]] = Field([], alias="timestamp_granularities[]")
    stream: bool = Field(False, description="Send the text as events, a few minutes of sound at a time.")
    languages: list[str] = Field([], alias="languages[]", description="Those to choose from.")
    keywords: list[str] = Field([], alias="keywords[]", description="Names and terms to expect throughout.")
    beams: int = field_for(TranscribeOptions, "beams")
    subtitles: bool = Field(False, description="Add the SRT and VTT files to verbose_json.")


@router.post("/v1/audio/transcriptions")
async def transcribe(
    asked: Annotated[Asked, Form(media_type="multipart/form-data")], request: Request, service: Shared
) -> Response:
    """Speech to text."""
    return await _answer(asked, request, service, translate=False)


@router.post("/v1/audio/translations")
async def translate(
    asked: Annotated[Asked, Form(media_type="multipart/form-data")], request: Request, service: Shared
) -> Response:
    """Speech to English text."""
    return await _answer(asked, request, service, translate=True)


async def _answer(asked: Asked, request: Request, service: Service, *, translate: bool) -> Response:
    transcriber: Transcriber = await service.models.get("stt", asked.model)
    options: dict[str, Any] = {
        "language": asked.language or asked.languages,
        "hotwords": asked.keywords,
        "translate": translate,
    }
    options |= {"prompt": asked.prompt, "beams": asked.beams, "words": "word" in asked.granularities or None}
    TranscribeOptions(**options)  # so that a wrong one does not wait for its turn
    limit = 3600 * service.options.max_hours

    def within_limit(seconds: float | None) -> None:
        if seconds and seconds > limit:
            raise ApiError(413, f"the sound is longer than the limit of {service.options.max_hours:g} hours", "file")

    recording = await run_in_threadpool(Recording, named_file(asked.file))
    within_limit(recording.duration)

    def guarded(check: Check) -> dict[str, Any]:
        """A header may lie about the length."""

        def both() -> None:
            within_limit(recording.seconds_read)
            check()

        return options | {"check": both}

    def events(check: Check) -> Iterator[bytes]:
        return _events(transcriber.stream(recording, **guarded(check)))

    def whole(check: Check) -> Response:
        response = _response(transcriber.transcribe(recording, **guarded(check)), asked, translate)
        if recording.damage:
            response.headers["X-Warning"] = recording.damage
        return response

    is_long = not recording.duration or recording.duration > _SHORT
    if asked.stream:
        return await streamed(service.turns.results(request, events, is_long=is_long), EVENTS)
    return await service.turns.result(request, whole, is_long=is_long)


def _events(segments: Iterator[Segment]) -> Iterator[bytes]:
    deltas: list[str] = []
    for one in segments:
        deltas.append((space_between(deltas[-1], one.text) if deltas else "") + one.text)
        yield event({"type": "transcript.text.delta", "delta": deltas[-1]})
    yield event({"type": "transcript.text.done", "text": "".join(deltas)})


def _response(transcript: Transcript, asked: Asked, translate: bool) -> Response:
    if asked.response_format in ("srt", "vtt"):
        return Response(transcript.render(asked.response_format), media_type="text/plain")
    if asked.response_format == "text":
        return Response(f"{transcript.text}\n", media_type="text/plain")
    content: dict[str, object] = {
        "text": transcript.text,
        "usage": {"type": "duration", "seconds": round(transcript.duration)},
    }
    content["languages"] = [{"code": one} for one in dict.fromkeys(each.language for each in transcript.segments)]
    if asked.response_format == "verbose_json":
        code = "en" if translate else (transcript.language or "").replace("jw", "jv")
        content |= {"task": "translate" if translate else "transcribe", "duration": transcript.duration}
        content["language"] = Locale("en").languages.get(code, code).lower()
        if "segment" in (asked.granularities or ["segment"]):
            content["segments"] = [_segment(number, one) for number, one in enumerate(transcript.segments)]
        if "word" in asked.granularities:
            words = (word for one in transcript.segments for word in one.words or ())
            content["words"] = [{"word": one.text.strip(), "start": one.start, "end": one.end} for one in words]
        if asked.subtitles:
            content["subtitles"] = {name: transcript.render(name) for name in ("srt", "vtt")}
    return JSONResponse(content)


def _segment(number: int, segment: Segment) -> dict[str, object]:
    """OpenAI's texts begin with their space, so that they can simply be joined."""
    decoding, content = segment.decoding, segment.text.encode()
    assert decoding
    return {
        **{"id": number, "seek": decoding.window, "start": segment.start, "end": segment.end},
        **{"text": space_between(segment.text, segment.text) + segment.text, "tokens": decoding.tokens},
        **{"temperature": decoding.temperature, "avg_logprob": decoding.mean_log_prob},
        **{"compression_ratio": len(content) / len(zlib.compress(content)), "no_speech_prob": decoding.no_speech},
    }
