"""What holds for every subcommand."""

import os
import re
import shutil
import signal
import subprocess
import sys
import time
from importlib.metadata import requires

import numpy as np
import pytest
from pictures import scene
from PIL import Image
from services import eventually
from speech import PIPER
from support import DATA, speech, words, write_media

from hearsee.errors import extra

COMMAND = [sys.executable, "-m", "hearsee"]
WHISPER = ["-m", "tiny", "--device", "cpu"]
EVERY_TASK = """
import sys
def refuse(event, arguments):
    if event in ("socket.connect", "socket.sendto", "socket.getaddrinfo", "socket.gethostbyname"):
        print("network:", event, arguments)
sys.addaudithook(refuse)
from hearsee.cli import hearsee
for line in sys.argv[1:]:
    hearsee(line.split("|"), standalone_mode=False)
print("all have run")
"""


@pytest.fixture
def talk(tiny, tmp_path):
    return write_media(tmp_path / "talk.wav", speech([1])[0], "pcm_s16le")


def test_with_cached_models_no_task_touches_the_network(talk, piper, pose, red_finder, tmp_path):
    """Python's audit hook sees Python's sockets. strace, where it is installed, sees native code's too."""
    Image.fromarray(scene((84, 60))).save(photo := tmp_path / "a.png")
    tasks = [
        ["transcribe", talk, "-m", "tiny"],
        ["listen", "--source", "-", "-m", "tiny"],
        ["speak", "Hello.", "-m", PIPER, "-o", tmp_path / "a.mp3"],
        ["pose", photo, "-m", red_finder],
        ["check", next(DATA.rglob("text_xnnpack.pte"))],
    ]
    log = tmp_path / "calls"
    watch = ["strace", "-f", "--seccomp-bpf", "-e", "trace=socket,execve", "-o", log] * bool(shutil.which("strace"))
    lines = ["|".join(map(str, [*one, "--device", "cpu"])) for one in tasks]
    run = subprocess.run([*watch, sys.executable, "-c", EVERY_TASK, *lines], input="", capture_output=True, text=True)
    assert (run.stdout.endswith("all have run\n"), "network:" in run.stdout) == (True, False), run.stderr
    if watch:
        assert ("execve(" in log.read_text(), "AF_INET" in log.read_text()) == (True, False)


def test_two_quick_ctrl_cs_end_the_work_cleanly(tiny, tmp_path):
    long = write_media(tmp_path / "long.wav", np.tile(speech(range(12))[0], 20), "pcm_s16le")
    with subprocess.Popen([*COMMAND, "transcribe", long, *WHISPER], stdout=-1, stderr=subprocess.STDOUT) as process:
        eventually(process.stdout.readline)
        for _ in range(2):
            process.send_signal(signal.SIGINT)
            time.sleep(0.02)
        assert (b"Traceback" in process.stdout.read(), process.wait()) == (False, 130)


@pytest.mark.skipif(os.name != "posix", reason="closes a descriptor in the child")
def test_a_closed_standard_error_does_not_lose_the_result(talk):
    run = subprocess.run([*COMMAND, "transcribe", talk, *WHISPER], stdout=-1, preexec_fn=lambda: os.close(2), text=True)
    assert (words(run.stdout), run.returncode) == (words(speech([1])[1]), 0)


def test_every_command_has_help_which_loads_no_heavy_library():
    names = re.findall(r"^  (\w+)  ", subprocess.check_output([*COMMAND, "--help"], text=True), re.MULTILINE)
    script = "import sys; from hearsee.cli import hearsee\n"
    script += "for name in sys.argv[1:]: hearsee([name, '-h'], standalone_mode=False)\n"
    script += "print({'numpy', 'onnxruntime', 'av'} & set(sys.modules))"
    printed = subprocess.check_output([sys.executable, "-c", script, *names], text=True)
    assert (len(names), printed.count("Usage: "), printed.splitlines()[-1]) == (12, 12, "set()")


def test_the_advice_for_an_extra_names_its_packages():
    [wanted] = [one.partition(";")[0] for one in requires("hearsee") if one.endswith("'dask'")]
    assert extra("dask") == f'the dask extra: pip install "{wanted}"'
