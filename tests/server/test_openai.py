"""OpenAI's own client, unchanged."""

import io

import numpy as np
import openai
import pysubs2
import pytest
from openai.types.audio import TranscriptionVerbose
from support import DATA, RATE, read, speech, words, write_media

from hearsee.media.effects import resampled

VOICE, TEXT, TIMES = speech([1, 2])


@pytest.fixture
def client(address):
    return openai.OpenAI(base_url=f"{address}/v1", api_key="unused", max_retries=0)


@pytest.fixture
def talk(tmp_path):
    return write_media(tmp_path / "talk.mp4", VOICE, "aac", video_seconds=6)


def test_each_format_of_a_transcript(client, talk):
    def ask(**options):
        return client.audio.transcriptions.create(file=talk, model="whisper-1", **options)

    assert (
        words(ask(language="en", prompt="Hi.", temperature=0.2).text)
        == words(ask(response_format="text"))
        == words(TEXT)
    )
    for format in ("srt", "vtt"):
        assert words(
            " ".join(one.plaintext for one in pysubs2.SSAFile.from_string(ask(response_format=format), format))
        ) == words(TEXT)
    found = ask(response_format="verbose_json", timestamp_granularities=["word", "segment"])
    TranscriptionVerbose.model_validate(found.model_dump(), strict=True)
    assert (found.language, [one.word for one in found.words]) == ("english", found.text.split())
    assert ("".join(one.text for one in found.segments).strip(), found.segments[0].avg_logprob < 0) == (
        found.text,
        True,
    )
    assert found.words[-1].end == pytest.approx(TIMES[-1][1], abs=0.2)
    newer = client.audio.transcriptions.create(
        file=talk, model="gpt-transcribe", keywords=["Old Library"], languages=["de", "en"]
    )
    assert ("Old Library" in newer.text, newer.languages[0].code) == (True, "en")
    *deltas, done = ask(stream=True)
    assert "".join(one.delta for one in deltas) == done.text == found.text


@pytest.mark.filterwarnings("ignore:deprecated")
def test_translation(client):
    assert "the" in words(client.audio.translations.create(file=DATA / "german.opus", model="whisper-1").text)


@pytest.mark.parametrize("format", ["mp3", "opus", "aac", "flac", "wav", "pcm"])
def test_speech_in_each_format_is_heard_as_its_text(client, stt, format):
    content = client.audio.speech.create(model="tts-1", voice="alloy", input=TEXT, response_format=format).content
    samples = (
        resampled(np.frombuffer(content, "<i2") / 32768, 24_000, RATE) if format == "pcm" else read(io.BytesIO(content))
    )
    assert words(stt.transcribe(samples).text) == words(TEXT)


def test_speech_is_sent_in_parts_and_openai_s_voices_differ(locked):
    client = openai.OpenAI(base_url=f"{locked}/v1", api_key="s3cret/+")
    asked = {"model": "gpt-4o-mini-tts", "input": f"{TEXT}\n\n" * 4, "response_format": "pcm"}
    with client.audio.speech.with_streaming_response.create(voice="nova", stream_format="sse", **asked) as response:
        kinds = [line.split('"')[3] for line in response.iter_lines() if line]
    assert (kinds.count("speech.audio.delta") > 3, kinds[-1]) == (True, "speech.audio.done")
    nova, own, alloy = (
        client.audio.speech.create(voice=one, **asked).content for one in ("nova", {"id": "F2"}, "alloy")
    )
    assert nova == own != alloy


def test_models_are_listed_without_their_paths(client):
    assert {"base", "whisper-1", "tts-1", "red.onnx"} <= {one.id for one in client.models.list()}
    assert client.models.retrieve("whisper-1").owned_by == "hearsee"


def test_failures_are_the_client_s_own_exceptions(client, locked, talk):
    transcribe, speak = client.audio.transcriptions.create, client.audio.speech.create
    for kind, cause, call in [
        (openai.NotFoundError, "no model", lambda: transcribe(file=talk, model="openai/whisper-tiny")),
        (openai.BadRequestError, "a.mp3: not audio", lambda: transcribe(file=("a.mp3", b"text"), model="base")),
        (openai.BadRequestError, "not a language", lambda: transcribe(file=talk, model="base", language="xx")),
        (openai.BadRequestError, "response_format", lambda: transcribe(file=talk, model="base", response_format="doc")),
        (openai.BadRequestError, "no voice", lambda: speak(model="tts-1", voice=str(talk), input="Hi.")),
        (openai.BadRequestError, "nothing to say", lambda: speak(model="tts-1", voice="ash", input="...")),
        (openai.BadRequestError, "speed", lambda: speak(model="tts-1", voice="ash", input="Hi.", speed=9)),
        (openai.AuthenticationError, "key", lambda: openai.OpenAI(base_url=f"{locked}/v1", api_key="x").models.list()),
    ]:
        with pytest.raises(kind, match=cause) as caught:
            call()
        assert set(caught.value.body) == {"message", "type", "param", "code"}
