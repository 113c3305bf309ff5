import json
import os
import subprocess
import sys

import pytest
from support import speech, words, write_media

from hearsee import DeviceError
from hearsee.engine import devices

pytestmark = pytest.mark.usefixtures("tiny")
VOICE, TEXT, _ = speech([1])
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="only there can the drivers be hidden")


def hearsee(*arguments):
    """On a computer without a Vulkan driver."""
    hidden = os.environ | {"VK_DRIVER_FILES": os.devnull, "VK_ICD_FILENAMES": os.devnull}
    return subprocess.run([sys.executable, "-m", "hearsee", *arguments], capture_output=True, text=True, env=hidden)


@pytest.fixture
def talk(tmp_path):
    return ["transcribe", write_media(tmp_path / "talk.flac", VOICE, "flac"), "-m", "tiny"]


@on_linux
def test_without_a_driver_the_cpu_works_in_silence_and_gpu_says_what_to_install(talk):
    run = hearsee(*talk)
    assert (words(run.stdout), run.stderr) == (words(TEXT), "")
    run = hearsee(*talk, "--device", "gpu")
    assert run.stderr.startswith("hearsee: no GPU was found: install the Vulkan")
    assert (run.stderr.count("\n"), run.returncode) == (1, 1)
    assert [(one["id"], one["auto"]) for one in json.loads(hearsee("devices", "--json").stdout)] == [("cpu", True)]


def test_without_a_loader_gpu_names_the_package(monkeypatch):
    monkeypatch.setattr(devices, "_has_loader", lambda: False)
    with pytest.raises(DeviceError, match="libvulkan1"):
        devices.choose("gpu")


def test_a_profile_goes_to_stderr_and_leaves_the_result_alone(talk, tmp_path):
    run = hearsee(*talk, "--device", "cpu", "--profile", "--chrome-trace", tmp_path / "chrome.json")
    assert words(run.stdout) == words(TEXT)
    assert [line.split()[0] for line in run.stderr.splitlines() if line.isupper()] == ["STAGE", "KERNEL", "MEMORY"]
    assert json.loads((tmp_path / "chrome.json").read_bytes())["traceEvents"]


def test_two_traces_are_shown_and_compared(talk, tmp_path):
    exact, rough = tmp_path / "exact.npz", tmp_path / "rough.npz"
    hearsee(*talk, "--device", "cpu", "--precision", "float32", "--trace", exact)
    hearsee(*talk, "--device", "cpu", "--trace", rough)
    assert hearsee("trace", "show", exact).stdout.split()[:2] == ["encoder.stem", "float32"]
    assert hearsee("trace", "compare", exact, exact).returncode == 0
    run = hearsee("trace", "compare", exact, rough)
    assert (run.stdout.splitlines()[-1].startswith("First to diverge: encoder."), run.returncode) == (True, 1)


@pytest.mark.parametrize("flag", ["--trace", "--chrome-trace"])
def test_diagnostics_replace_neither_the_input_nor_the_result(talk, tmp_path, flag):
    assert "is the input" in hearsee(*talk, flag, talk[1]).stderr
    assert "two outputs" in hearsee(*talk, flag, tmp_path / "a.json", "-o", tmp_path / "a.json").stderr


def test_bench_times_a_real_transcription():
    (timing,) = json.loads(hearsee("bench", "-m", "tiny", "--device", "cpu", "--json").stdout)
    assert (timing["device"], timing["error"]) == ("cpu", None)
    assert "morning train" in timing["text"]
    assert min(timing["load_seconds"], timing["clip_speed"], timing["long_speed"]) > 0
