import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pytest
from pythonosc.osc_message_builder import build_msg
from services import eventually, free_port, osc_inbox
from speech import PIPER
from support import silence, speech, words, write_media

from hearsee.media.audio_output import as_pcm

pytestmark = pytest.mark.usefixtures("tiny")
COMMAND = [sys.executable, "-m", "hearsee", "listen", "-m", "tiny", "--device", "cpu", "-l", "en"]
VOICE, TEXT, _ = speech([1, 2], pause=0.8)


@contextmanager
def listening(*arguments, **settings):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*COMMAND, *map(str, arguments)], **pipes, **settings) as process:
        try:
            yield process
        finally:
            process.kill()


def send(process, samples):
    process.stdin.write(as_pcm(samples).tobytes())
    process.stdin.flush()


def test_raw_samples_to_the_end_of_the_input_and_into_files(tmp_path):
    files = ["--text-file", tmp_path / "a.txt", "--subtitles", tmp_path / "a.srt"]
    run = subprocess.run(
        [*COMMAND, "--source", "-", *files], input=as_pcm(VOICE[:-12_000]).tobytes() + b"x", capture_output=True
    )
    assert (words(run.stdout.decode()), run.stderr, run.returncode) == (words(TEXT), b"", 0)
    assert ((tmp_path / "a.txt").read_bytes(), (tmp_path / "a.srt").read_text().count("-->")) == (run.stdout, 2)


@pytest.mark.skipif(sys.platform == "win32", reason="sends a signal")
def test_ctrl_c_ends_the_open_line_of_a_file_that_plays(tmp_path):
    with listening(
        "--source", write_media(tmp_path / "a.flac", speech(range(1, 9), 0.1)[0], "flac"), "--format", "jsonl"
    ) as process:
        while len((event := json.loads(process.stdout.readline()))["text"].split()) < 4:
            assert not event["final"]
        process.send_signal(signal.SIGINT)
        last = json.loads(process.stdout.readlines()[-1])
        assert (last["final"], words(last["text"])[:3], process.wait(), process.stderr.read()) == (
            True,
            words(TEXT)[:3],
            0,
            b"",
        )
        assert 0 <= last["start"] < last["end"] < 9


def test_the_chatbox_gets_nothing_that_is_said_while_muted():
    port = free_port(socket.SOCK_DGRAM)
    with (
        osc_inbox() as (chatbox, messages),
        listening("--source", "-", "--osc", f"127.0.0.1:{chatbox}", "--osc-mute-port", port) as process,
        socket.socket(type=socket.SOCK_DGRAM) as game,
    ):
        send(process, speech([1], pause=1)[0])
        process.stdout.readline()
        game.sendto(build_msg("/avatar/parameters/MuteSelf", [True]).dgram, ("127.0.0.1", port))
        eventually(lambda: any("days" in str(values) for _, _, values in messages))
        send(process, np.concatenate([silence(3), speech([2], pause=1)[0]]))
        assert (process.communicate(), process.returncode) == ((b"", b""), 0)
        eventually(lambda: [values for _, address, values in messages if "typing" in address][-1:] == [[False]])
    assert "brother" not in str(messages)


def play_once_heard(path, environment):
    """A device is tried before the model loads, and opened for good after, so the clip starts with silence."""
    listing = ["pactl", "list", "short", "source-outputs"]
    eventually(lambda: b"48000Hz" in subprocess.run(listing, env=environment, capture_output=True).stdout)
    subprocess.run(
        ["paplay", write_media(path, np.concatenate([silence(2), VOICE]), "pcm_s16le")], env=environment, check=True
    )


@pytest.mark.parametrize("source", [[], ["--source", "loopback"]], ids=["microphone", "loopback"])
def test_a_real_sound_server(sound_server, tmp_path, source):
    with listening(*source, env=sound_server) as process:
        play_once_heard(tmp_path / "a.wav", sound_server)
        assert words((process.stdout.readline() + process.stdout.readline()).decode()) == words(TEXT)


def test_sound_devices_are_listed_and_a_wrong_name_is_one_line(sound_server):
    listed = subprocess.run([*COMMAND[:3], "devices"], env=sound_server, capture_output=True, text=True).stdout
    assert ["microphone", "*", "Microphone"] in [line.split() for line in listed.splitlines()]
    run = subprocess.run([*COMMAND, "--source", "Monitor"], env=sound_server, capture_output=True, text=True)
    assert (run.returncode, run.stderr.count("\n"), "several devices" in run.stderr) == (1, 1, True)


def test_the_voice_says_each_line_and_does_not_answer_its_own_echo(sound_server, piper, tmp_path):
    clip = write_media(tmp_path / "a.wav", np.concatenate([silence(2), speech([1])[0]]), "pcm_s16le")
    with listening("--speak", "--speak-model", PIPER, env=sound_server) as process:
        eventually(
            lambda: (
                b"22050Hz"
                in subprocess.run(
                    ["pactl", "list", "short", "sink-inputs"], env=sound_server, capture_output=True
                ).stdout
            )
        )
        subprocess.run(["paplay", clip], env=sound_server, check=True)
        assert words(process.stdout.readline().decode()) == words(speech([1])[1])
        with listening("--source", "loopback", env=sound_server) as other:
            said = words(other.stdout.readline().decode())
        assert said[-3:] == words(speech([1])[1])[-3:]
        process.send_signal(signal.SIGINT)
        assert (process.stdout.read(), process.wait()) == (b"", 0)


@pytest.mark.parametrize(
    ("arguments", "content", "cause"),
    [
        (["--source", "-"], b"RIFF....WAVE", "is an audio file"),
        (["--source", "missing.wav"], b"", "No such file"),
        (["--source", "-", "--osc", "9000"], b"", "HOST:PORT"),
        (["--source", "-", "--subtitles", "a.mp4"], b"", "names no format"),
    ],
)
def test_a_mistake_is_one_line(tmp_path, arguments, content, cause):
    run = subprocess.run(
        [*COMMAND, "--osc-mute-port", "0", *arguments], input=content, capture_output=True, cwd=tmp_path
    )
    assert (run.returncode, run.stderr.count(b"\n"), cause.encode() in run.stderr) == (1, 1, True)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_ctrl_c_does_not_wait_for_an_idle_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    content = write_media(tmp_path / "a.wav", np.concatenate([VOICE, silence(9)]), "pcm_s16le").read_bytes()
    with listening("--source", pipe) as process, pipe.open("wb") as writer:
        writer.write(content[:-9000])
        assert words(process.stdout.readline().decode()) == words(speech([1])[1])
        process.send_signal(signal.SIGINT)
        assert process.wait(20) == 0


@pytest.mark.parametrize(("model", "left"), [("tiny", ""), ("no-such-model", "earlier")])
def test_the_text_file_is_emptied_only_when_listening_starts(tmp_path, model, left):
    (path := tmp_path / "a.txt").write_text("earlier")
    subprocess.run([*COMMAND, "-m", model, "--source", "-", "--text-file", path], input=b"", capture_output=True)
    assert path.read_text() == left
