"""What the server refuses, and how it shares its time."""

import asyncio
import io
import json
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack
from urllib.parse import urlsplit

import httpx
import numpy as np
import pytest
from pictures import scene
from PIL import Image
from services import eventually
from support import silence, speech, words, write_media
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from hearsee.media.audio_output import as_pcm
from hearsee.server import guard, turns
from hearsee.server.options import ServerOptions

VOICE, TEXT, _ = speech([1, 2], pause=0.8)
KEY = {"Authorization": "Bearer s3cret/+"}


def post(address, path, **parts):
    return httpx.post(f"{address}/v1/{path}", timeout=60, **parts)


def listening(address, query="", **settings):
    return connect(f"{address.replace('http', 'ws')}/v1/listen?{query}", proxy=None, **settings)


def photo(pixels):
    Image.fromarray(pixels).save(content := io.BytesIO(), "PNG")
    return {"file": ("a.png", content.getvalue())}


def test_poses_are_those_of_the_library(address, pose):
    files = photo(pixels := scene((84, 60), (204, 140)))
    assert post(address, "pose", files=files).json()["people"]["boxes"] == pose.estimate(pixels).boxes.tolist()
    drawing = post(address, "pose", files=files, data={"response_format": "jpeg", "max_people": 1})
    assert (drawing.headers["X-People"], Image.open(io.BytesIO(drawing.content)).size) == ("1", pixels.shape[1::-1])
    assert post(address, "pose", files={"file": ("a.png", b"text")}).status_code == 400


def test_live_captions_over_a_websocket(address):
    with listening(address, "language=en&mask=boat") as one:
        content = as_pcm(VOICE).tobytes()
        for first in range(0, len(content), 3333):
            one.send(content[first : first + 3333])
        one.send("end")
        events = [json.loads(message) for message in one]
    assert words(" ".join(event["text"] for event in events if event["final"])) == words(TEXT.replace("boat", ""))
    with listening(address, "sample_rate=5") as one:
        assert "sample_rate" in json.loads(one.recv())["error"]["message"]
    with listening(address, "sample_rate=abc") as one:
        assert json.loads(one.recv())["error"]["param"] == "sample_rate"


def test_a_file_that_is_cut_short_gives_its_text_and_says_so(address, tmp_path):
    content = write_media(tmp_path / "a.wav", VOICE, "pcm_s16le").read_bytes()
    whole, cut = (post(address, "audio/transcriptions", files={"file": one}) for one in (content, content[:-9000]))
    assert ("X-Warning" in whole.headers, "cut short" in cut.headers["X-Warning"]) == (False, True)
    assert words(cut.json()["text"]) == words(TEXT)


def test_a_pause_alone_is_silence(address):
    answer = post(address, "audio/speech", json={"input": "<pause 1s>", "response_format": "pcm"})
    assert (len(answer.content), any(answer.content)) == (2 * 24_000, False)


@pytest.mark.parametrize("headers", [{"Origin": "http://a.example"}, {"Origin": "null"}, {"Host": "a.example"}])
def test_other_sites_are_refused_everywhere(address, headers):
    for path in ("/", "/health", "/v1/models"):
        assert httpx.get(address + path, headers=headers).status_code == 403
    with (
        socket.create_connection(("127.0.0.1", urlsplit(address).port)) as line,
        pytest.raises(InvalidStatus, match="403"),
    ):
        connect(
            f"ws://{headers.get('Host', urlsplit(address).netloc)}/v1/listen", sock=line, origin=headers.get("Origin")
        )


def test_the_key_guards_the_websocket_too_and_another_address_needs_one(locked):
    with pytest.raises(InvalidStatus, match="401"):
        listening(locked)
    with listening(locked, additional_headers=KEY) as one:
        one.send("end")
        assert list(one) == []
    run = subprocess.run(
        [sys.executable, "-m", "hearsee", "serve", "--host", "0.0.0.0"], capture_output=True, text=True, timeout=20
    )
    assert (run.returncode, "needs a key" in run.stderr) == (1, True)


def test_a_missing_model_says_why_and_the_rest_works(locked):
    eventually(
        lambda: (
            httpx.get(f"{locked}/health").json()["models"]
            == {"stt": "ready", "live": "ready", "tts": "ready", "pose": "missing"}
        )
    )
    answer = post(locked, "pose", files=photo(scene()), headers=KEY)
    assert (answer.status_code, "pose.onnx" in answer.json()["error"]["message"]) == (503, True)


def test_a_playlist_reads_no_file_and_calls_no_server(address, tmp_path):
    secret = write_media(tmp_path / "secret.aac", VOICE, "aac", format="adts")
    with socket.create_server(("127.0.0.1", 0)) as trap:
        trap.setblocking(False)
        for place in (secret, f"file:{secret}", f"http://127.0.0.1:{trap.getsockname()[1]}/a.aac"):
            for name, text in {
                "a.m3u8": f"#EXTM3U\n#EXT-X-TARGETDURATION:9\n#EXTINF:9,\n{place}\n#EXT-X-ENDLIST\n",
                "a.mp4": f"ffconcat version 1.0\nfile '{place}'\n",
            }.items():
                assert post(address, "audio/transcriptions", files={"file": (name, text.encode())}).status_code == 400
        with pytest.raises(BlockingIOError):
            trap.accept()
    assert post(address, "audio/transcriptions", data={"file": str(secret)}).status_code == 400


def started(address, length, stack):
    """A request whose body never comes."""
    line = stack.enter_context(socket.create_connection(("127.0.0.1", urlsplit(address).port), 20))
    head = f"POST /v1/audio/transcriptions HTTP/1.1\r\nHost: localhost\r\nAuthorization: {KEY['Authorization']}\r\n"
    line.sendall(f"{head}Content-Type: multipart/form-data; boundary=x\r\nContent-Length: {length}\r\n\r\n".encode())
    return line


def test_limits_are_answered_with_413(address, tmp_path):
    with ExitStack() as stack:
        assert started(address, 31 << 20, stack).recv(99).startswith(b"HTTP/1.1 413")
    unstated = iter([b'{"input": "', b"a" * (2 << 20), b'"}'])
    long = write_media(tmp_path / "long.flac", silence(730, 8000), "flac", 8000).read_bytes()
    Image.new("1", (11_000, 11_000)).save(huge := io.BytesIO(), "PNG")
    for path, parts in [
        ("audio/speech", {"content": unstated, "headers": {"Content-Type": "application/json"}}),
        ("audio/speech", {"json": {"input": "a" * 10_001}}),
        ("audio/speech", {"json": {"input": "a <pause 500> " * 2}}),
        ("audio/transcriptions", {"files": {"file": long}}),
        ("audio/transcriptions", {"files": {"file": long[:22] + bytes(4) + long[26:]}}),  # its header states no length
        ("pose", {"files": {"file": huge.getvalue()}}),
    ]:
        assert (answer := post(address, path, **parts)).status_code == 413, answer.text


def test_a_full_queue_is_a_429_until_clients_leave(locked):
    def status():
        return post(locked, "audio/speech", json={"input": "Hi."}, headers=KEY).status_code

    with ExitStack() as stack:
        started(locked, 99, stack), started(locked, 99, stack)
        eventually(lambda: status() == 429)
    eventually(lambda: status() == 200)


class Client:
    def __init__(self):
        self.gone = asyncio.Event()

    async def receive(self):
        await self.gone.wait()
        return {"type": "http.disconnect"}


def run(coroutine):
    """On a thread of its own, since the browser's driver has a loop on this one."""
    found = []
    (thread := threading.Thread(target=lambda: found.append(asyncio.run(coroutine)))).start()
    thread.join()
    return found[0]


def test_a_long_job_lets_a_short_one_in_gives_way_to_live_sound_and_ends_when_its_client_leaves(stt, monkeypatch):
    monkeypatch.setattr(turns, "_TURN", 0.1)
    monkeypatch.setattr(turns, "_GIVING_WAY", 30)
    steps, ended, shared = [], threading.Event(), turns.Turns()

    def long(check):
        try:
            stt.transcribe(np.tile(speech(range(12))[0], 100), check=lambda: (check(), steps.append(0)))
        finally:
            ended.set()

    async def scenario():
        job = asyncio.create_task(shared.result(client := Client(), long, is_long=True))
        while len(steps) < 5:
            await asyncio.sleep(0.01)
        short = await shared.result(Client(), lambda check: stt.transcribe(VOICE, check=check).text, is_long=False)
        with shared.urgently():
            time.sleep(0.1)
            before = len(steps)
            time.sleep(0.7)
            during = len(steps) - before
        was_running = not ended.is_set()
        client.gone.set()
        return words(short), during, was_running, (await asyncio.gather(job, return_exceptions=True))[0].status

    assert run(scenario()) == (words(TEXT), 0, True, 499)
    assert ended.wait(10)


def test_any_number_of_long_jobs_leave_room_for_a_short_one(monkeypatch):
    monkeypatch.setattr(turns, "_TURN", 0.01)
    shared, clients = turns.Turns(), [Client() for _ in range(6)]

    def endless(check):
        while True:
            check()
            time.sleep(0.001)

    async def scenario():
        jobs = [asyncio.create_task(shared.result(one, endless, is_long=True)) for one in clients]
        await asyncio.sleep(0.1)
        short = asyncio.create_task(shared.result(Client(), lambda _: "done", is_long=False))
        finished, _ = await asyncio.wait([short], timeout=20)
        for one in clients:
            one.gone.set()
        await asyncio.gather(*jobs, return_exceptions=True)
        return [one.result() for one in finished]

    assert run(scenario()) == ["done"]


def test_an_upload_that_stalls_is_given_up(monkeypatch):
    monkeypatch.setattr(guard, "MOST_SILENCE", 0.05)
    scope = {"type": "http", "method": "POST", "path": "/v1/pose", "headers": [(b"host", b"localhost")]}

    async def scenario():
        reading = guard.Guard(lambda scope, receive, send: receive(), ServerOptions())(scope, Client().receive, None)
        return (await asyncio.gather(asyncio.wait_for(reading, 20), return_exceptions=True))[0]

    assert run(scenario()).status_code == 408
