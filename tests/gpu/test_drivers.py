"""Whole processes on lavapipe behind `driver.c`, which passes it off as real cards and makes it fail."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import speech, words, write_media

# Until the first segment is out, DRIVER_FAULT waits in FAULT. Each window is a batch, so that some are still to come.
PROGRAM = """
import os, sys
import hearsee.engine.devices, hearsee.stt.whisper.gpu.model as model
from hearsee.cli import main
from hearsee.cli.terminal import Status

hearsee.engine.devices._may_have_hardware = lambda: True
model._CACHE_BYTES, show = 0, Status.print

def fail_after_output(self, text):
    show(self, text)
    if text:
        os.environ["DRIVER_FAULT"] = os.environ["FAULT"]

Status.print = fail_after_output
main()
"""
COUNTS = """
import ctypes, sys, numpy, hearsee
dispatches, held = (ctypes.c_long.in_dll(ctypes.CDLL(sys.argv[1]), name) for name in ("dispatches", "held"))
model = hearsee.Transcriber("tiny", device="gpu:0").placed.placement.current()[0]
with model.start([model.encode(numpy.ones((80, 100), "f"), model.short_context(100))]) as batch:
    batch.step([0])
    before = dispatches.value
    batch.step([0])
print(dispatches.value - before, held.value)
del model, batch
print(held.value)
"""
SMALL_CARD = """
import ctypes, os, sys, hearsee

def used(precision):
    stt = hearsee.Transcriber("tiny", device="gpu:0", precision=precision)
    text = stt.transcribe(sys.argv[2], language="en").text
    return ctypes.c_long.in_dll(ctypes.CDLL(sys.argv[1]), "held").value >> 20, text

for precision in ("int8", "auto"):  # a check takes more room than this short clip
    hearsee.Transcriber("tiny", device="gpu:0", precision=precision)
os.environ["DRIVER_MEGABYTES"] = str(used("int8")[0] + 2)
print(used("auto")[1])
"""
VOICE, TEXT, _ = speech([1, 2, 3, 4, 5], pause=2.5)


@pytest.fixture(scope="module")
def drivers(gpu, tmp_path_factory):
    """The folder of an integrated and a discrete card, and the environment in which they come after lavapipe."""
    real, folder = os.environ.get("VK_DRIVER_FILES", ""), tmp_path_factory.mktemp("drivers")
    if not (real.endswith(".json") and "lvp" in real and shutil.which("cc")):
        pytest.skip("needs a C compiler, and VK_DRIVER_FILES to name lavapipe")
    library = json.loads(Path(real).read_bytes())["ICD"]["library_path"]
    for kind, name in ((1, "Small"), (2, "Big")):
        flags = [f'-DREAL="{library}"', f"-DKIND={kind}", f'-DNAME="{name}"', "-o", folder / f"{name}.so"]
        subprocess.run(["cc", "-shared", "-fPIC", Path(__file__).with_name("driver.c"), *flags], check=True)
        manifest = {"api_version": "1.3.0", "library_path": str(folder / f"{name}.so")}
        (folder / f"{name}.json").write_text(json.dumps({"file_format_version": "1.0.0", "ICD": manifest}))
    return folder, os.environ | {"VK_DRIVER_FILES": f"{real}:{folder}/Small.json:{folder}/Big.json"}


@pytest.fixture
def hearsee(drivers):
    def run(*arguments, fault=""):
        command = [sys.executable, "-c", PROGRAM, *arguments]
        return subprocess.run(command, env=drivers[1] | {"FAULT": fault}, capture_output=True, text=True)

    return run


@pytest.fixture
def talk(tmp_path):
    return ["transcribe", write_media(tmp_path / "talk.flac", VOICE, "flac"), "-m", "tiny", "-l", "en"]


def test_the_discrete_card_comes_first_and_is_the_automatic_choice(hearsee):
    listed = json.loads(hearsee("devices", "--json").stdout)
    assert [(one["id"], one["kind"], one["auto"]) for one in listed] == [
        ("gpu:0", "discrete", True),
        ("gpu:1", "integrated", False),
        ("gpu:2", "software", False),
        ("cpu", "cpu", False),
    ]
    assert hearsee("devices").stdout.splitlines()[1].split()[:6] == ["gpu:0", "*", "Big", "discrete", "Vulkan", "yes"]


def test_the_card_that_is_named_does_the_work_in_few_dispatches_and_is_left_empty(drivers):
    folder, environment = drivers
    run = subprocess.run([sys.executable, "-c", COUNTS, folder / "Big.so"], env=environment, capture_output=True)
    assert run.stderr == b""
    dispatches, held, held_afterwards = map(int, run.stdout.split())
    assert 0 < dispatches <= 4 * 16 + 14 + 2 * 2  # for each layer, around them, and for the two that time words
    assert (held > 80e6, held_afterwards) == (True, 0)


def test_a_card_too_small_for_the_default_build_gets_int8(drivers, tmp_path):
    (folder, environment), (voice, text, _) = drivers, speech([1])
    command = [sys.executable, "-c", SMALL_CARD, folder / "Big.so", write_media(tmp_path / "a.flac", voice, "flac")]
    run = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert words(run.stdout) == words(text)
    assert "gpu:0 (Big): out of memory; going on there with int8 weights" in run.stderr


@pytest.mark.parametrize(("fault", "cause"), [("lost", "the connection to it was lost"), ("memory", "out of memory")])
def test_a_failure_in_mid_job_loses_and_doubles_nothing(hearsee, talk, fault, cause):
    run = hearsee(*talk, fault=fault)
    assert (words(run.stdout), run.returncode) == (words(TEXT), 0)
    assert run.stderr == f"hearsee: warning: gpu:0 (Big): {cause}; going on with the CPU\n"


def test_a_named_device_that_is_lost_ends_the_job_with_one_line(hearsee, talk):
    run = hearsee(*talk, "--device", "gpu", fault="lost")
    assert (run.stderr, run.returncode) == ("hearsee: gpu:0 (Big): the connection to it was lost\n", 1)
    assert 0 < len(words(run.stdout)) < len(words(TEXT))


def test_a_number_past_the_last_adapter_lists_those_there_are(hearsee, talk):
    assert "no gpu:3; this computer has gpu:0 (Big), gpu:1 (Small)" in hearsee(*talk, "--device", "gpu:3").stderr
