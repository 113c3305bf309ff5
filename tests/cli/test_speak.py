import os
import subprocess
import sys
import types

import numpy as np
import pytest
from click.testing import CliRunner
from speech import STORY
from support import read

from hearsee.cli import hearsee as command
from hearsee.media.audio_output import as_pcm


@pytest.fixture
def speak(tts, makers, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "story.txt").write_text(STORY, "utf-8-sig", newline="\r\n")
    return [sys.executable, "-m", "hearsee", "speak", "-m", makers, "--device", "cpu"]


def test_an_argument_a_file_and_standard_input_give_the_audio_of_the_library(speak, tts, tmp_path):
    expected = as_pcm(tts.speak(STORY, language="en", voice="M1").samples)
    options = [*speak, "-l", "en", "--voice", "M1"]
    subprocess.run([*options, "-f", "story.txt", "-o", "a.wav", "--captions", "a.vtt"], check=True)
    assert np.array_equal(as_pcm(read(tmp_path / "a.wav", 44_100)), expected)
    assert (tmp_path / "a.vtt").read_text().startswith("WEBVTT")
    for arguments, text in (([STORY], b""), ([], STORY.encode())):
        done = subprocess.run([*options, *arguments], input=text, capture_output=True)
        assert (done.stderr, np.abs(np.frombuffer(done.stdout, "<i2") - expected).max() <= 1) == (b"", True)


def test_a_line_is_said_while_standard_input_is_still_open_and_a_closed_pipe_ends_it_quietly(speak):
    with subprocess.Popen(speak, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        os.write(process.stdin.fileno(), b"Is anybody there?\n")
        assert len(process.stdout.read(2000)) == 2000
        process.stdout.close()
        os.write(process.stdin.fileno(), b"Hello.\n")
        process.wait(20)
        assert process.stderr.read() == b""


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["story.txt", "-o", "a.wav"], "put -f before it"),
        (["-f", "missing.txt", "-o", "a.wav"], "No such file"),
        (["-f", "latin.txt", "-o", "a.wav"], "not UTF-8"),
        (["-f", "story.txt", "-o", "a.doc"], "must end in"),
        (["-f", "words.srt", "-o", "a.wav", "--captions", "words.srt"], "is the input"),
        (["?!", "-o", "a.wav"], "nothing to say"),
        (["Hi", "-o", "a.wav", "--voice", "Z9"], "choose one of F1"),
    ],
)
def test_a_mistake_is_one_line_and_changes_no_file(speak, tmp_path, arguments, message):
    for name, content in {"latin.txt": b"caf\xe9", "words.srt": b"Hello.", "a.wav": b"earlier"}.items():
        (tmp_path / name).write_bytes(content)
    before = {one: one.read_bytes() for one in tmp_path.iterdir()}
    done = subprocess.run([*speak, *arguments], capture_output=True, text=True)
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (1, "", 1)
    assert message in done.stderr
    assert {one: one.read_bytes() for one in tmp_path.iterdir()} == before


def test_play_hands_all_samples_to_the_loudspeaker(speak, tts, monkeypatch):
    played = []

    class Player:
        play, __enter__, __exit__ = staticmethod(played.append), lambda self: self, lambda *_: None

    loudspeaker = types.SimpleNamespace(player=lambda rate, **_: Player())
    monkeypatch.setitem(sys.modules, "soundcard", types.SimpleNamespace(default_speaker=lambda: loudspeaker))
    assert CliRunner().invoke(command, [*map(str, speak[3:]), "--play", STORY]).exit_code == 0
    assert np.array_equal(np.concatenate(played), tts.speak(STORY).samples)
