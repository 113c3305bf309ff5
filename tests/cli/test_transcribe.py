import json
import os
import re
import subprocess
import sys

import pytest
from support import speech, words, write_media

pytestmark = pytest.mark.usefixtures("tiny")
VOICE, TEXT, _ = speech([1, 2])


def hearsee(*arguments, **settings):
    command = [sys.executable, "-m", "hearsee", "transcribe", "-m", "tiny", "--device", "cpu", *arguments]
    return subprocess.run(command, capture_output=True, **settings)


def python(script, *arguments):
    return subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True, check=True)


@pytest.fixture
def talk(tmp_path):
    return write_media(tmp_path / "talk.mp4", VOICE, "aac", video_seconds=6)


def test_text_goes_to_stdout_and_nothing_to_stderr(talk):
    run = hearsee(talk, text=True)
    assert (words(run.stdout), run.stderr, run.returncode) == (words(TEXT), "", 0)


def test_a_file_has_what_stdout_would(talk, tmp_path):
    assert hearsee(talk, "-o", tmp_path / "a.vtt").stdout == b""
    assert (tmp_path / "a.vtt").read_bytes() == hearsee(talk, "--format", "vtt").stdout
    assert (tmp_path / "a.vtt").read_text().startswith("WEBVTT\n\n00:00:00.")


def test_standard_input(talk):
    document = json.loads(hearsee("-", "--format", "json", input=talk.read_bytes()).stdout)
    assert (words(document["text"]), document["language"]) == (words(TEXT), "en")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["missing.wav"], "missing.wav: No such file"),
        (["talk.mp4", "-o", "talk.mp4", "--format", "srt"], "talk.mp4: is the input"),
        (["talk.mp4", "-o", "nowhere/a.srt"], "nowhere/a.srt: its folder does not exist"),
        (["talk.mp4", "-l", "xx"], "'xx' is not a language code"),
    ],
)
def test_a_failure_is_one_line(talk, arguments, cause):
    before = talk.read_bytes()
    run = hearsee(*arguments, cwd=talk.parent, text=True)
    assert (run.returncode, run.stdout, run.stderr.count("\n")) == (1, "", 1)
    assert run.stderr.startswith(f"hearsee: {cause}")
    assert talk.read_bytes() == before


def test_a_warm_start_opens_no_socket_and_loads_no_graph_builder(talk):
    script = """
import os, sys
os.environ.pop("ORT_DISABLE_TELEMETRY", None)
def watch(event, details):
    assert not event.startswith("socket."), event
    if event == "import" and details[0].startswith("onnxruntime"):
        assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
sys.addaudithook(watch)
import hearsee
print(hearsee.Transcriber("tiny").transcribe(sys.argv[1]).text)
print(sorted({"onnx", "huggingface_hub", "safetensors", "torch"} & set(sys.modules)))
"""
    text, loaded = python(script, talk).stdout.splitlines()
    assert (words(text), loaded) == (words(TEXT), "[]")


def test_importing_is_silent_and_light():
    run = python("import sys, logging, hearsee.cli; print(logging.root.handlers, 'numpy' in sys.modules)")
    assert (run.stdout, run.stderr) == ("[] False\n", "")


def test_a_folder_gives_several_formats_in_one_pass_and_a_bad_file_does_not_stop_it(talk, tmp_path):
    (tmp_path / "a.wav").write_text("no sound")
    run = hearsee(tmp_path, "--format", "srt,tsv", "--format", "lrc", text=True)
    assert (run.returncode, run.stdout) == (1, "")
    assert [line.split(": ")[2][:16] for line in run.stderr.splitlines()] == ["not audio or vid", "1 done, 1 failed"]
    assert sorted(one.name for one in tmp_path.iterdir()) == ["a.wav", "talk.lrc", "talk.mp4", "talk.srt", "talk.tsv"]
    assert "1 unchanged" in hearsee(talk, "--format", "srt,lrc", text=True).stderr


def test_a_flag_of_whisper_cpp_that_hearsee_lacks_is_not_taken_for_an_output(talk):
    run = hearsee(talk, "-oj", cwd=talk.parent, text=True)
    assert (run.returncode, "has no -oj" in run.stderr, list(talk.parent.iterdir())) == (2, True, [talk])


def test_the_flags_of_const_me(talk, tmp_path):
    flags = ["-f", talk, "-l", "en", "-t", "1", "-ot", "3200", "-d", "2500", "-mc", "8", "-ml", "20", "--prompt", "Hi."]
    run = hearsee(*flags, "-otxt", "-osrt", "-ovtt", "-nc", text=True)
    assert (run.returncode, run.stdout) == (0, (tmp_path / "talk.txt").read_text())
    lines = [re.fullmatch(r"\[00:00:0(\d)\.\d{3} --> [\d:.]{12}\]  (.{1,20})", one) for one in run.stdout.splitlines()]
    assert (lines[0][1], words(" ".join(one[2] for one in lines))) == ("3", words(speech([2])[1]))
    assert (
        (tmp_path / "talk.srt").read_text().count("-->")
        == (tmp_path / "talk.vtt").read_text().count("-->")
        == len(lines)
    )
    assert re.match(r"\[_BEG_\] The old .* \[_TT_\d+\]\n", hearsee("-f", talk, "-nt", "-ps", "-tr", text=True).stdout)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_on_a_terminal_words_have_the_colour_of_their_confidence(talk):
    ours, theirs = os.openpty()
    command = [sys.executable, "-m", "hearsee", "transcribe", "-m", "tiny", "--device", "cpu", talk]
    subprocess.run(command, stdout=theirs, stderr=theirs, env=os.environ | {"TERM": "xterm-256color", "NO_COLOR": ""})
    shown = re.findall(r"\x1b\[38;5;(\d+)m([A-Za-z.]+)\x1b\[0m", os.read(ours, 1 << 16).decode())
    assert words(" ".join(word for _, word in shown)) == words(TEXT)
    assert len({colour for colour, _ in shown}) > 1
