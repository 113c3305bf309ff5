"""Programs and sockets that tests start for themselves, all on the loopback address."""

import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from pythonosc.osc_message import OscMessage
from support import speech, write_media

MICROPHONE_TEXT = speech([1, 2])[1]


def program(name):
    """CI sets HEARSEE_REQUIRE_PROGRAMS, so that these tests cannot skip there."""
    if not (path := shutil.which(name)):
        (pytest.fail if os.environ.get("HEARSEE_REQUIRE_PROGRAMS") else pytest.skip)(f"needs {name}")
    return path


def free_port(kind=socket.SOCK_STREAM):
    with socket.socket(type=kind) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


@contextmanager
def osc_inbox():
    """A port, and the list that fills with (time, address, values)."""
    messages = []
    with socket.socket(type=socket.SOCK_DGRAM) as inlet:
        inlet.bind(("127.0.0.1", 0))

        def receive():
            with suppress(OSError):
                while message := OscMessage(inlet.recv(1 << 16)):
                    messages.append((time.monotonic(), message.address, message.params))

        threading.Thread(target=receive, daemon=True).start()
        yield inlet.getsockname()[1], messages


@contextmanager
def serving(*arguments, **environment):
    """The address of `hearsee serve`, whose other models are none."""
    none = [part for task in ("stt", "tts", "pose") for part in (f"--{task}", "none")]
    command = [sys.executable, "-m", "hearsee", "serve", "--port", "0", "--device", "cpu", *none, *map(str, arguments)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=os.environ | environment) as process:
        try:
            yield re.search(r"http://[^/]+", process.stderr.readline())[0]
        finally:
            process.send_signal(signal.SIGINT)
        assert ("Traceback" in (log := process.stderr.read()), process.wait()) == (False, 0), log


@pytest.fixture(scope="session")
def browser(tmp_path_factory):
    from playwright.sync_api import sync_playwright

    sound = write_media(
        tmp_path_factory.mktemp("sound") / "microphone.wav", speech([1, 2], 1, 48_000)[0], "pcm_s16le", 48_000
    )
    flags = ["--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream", "--disable-quic", "--disable-gpu"]
    flags += [
        f"--use-file-for-fake-audio-capture={sound}%noloop",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ]
    chromium = program("chromium")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium, args=flags) as one:
        yield one


@pytest.fixture
def page(browser):
    """It must not fail in a script, or ask another host for anything."""
    with browser.new_context(viewport={"width": 1200, "height": 900}) as context:
        faults, one = [], context.new_page()
        one.on("pageerror", faults.append)
        one.on(
            "request",
            lambda request: re.match(r"(blob:)?http://127\.0\.0\.1:|data:", request.url) or faults.append(request),
        )
        yield one
        assert not faults


@pytest.fixture
def sound_server():
    """The environment of a PulseAudio with two null sinks. A microphone hears the first, at 44.1 kHz."""
    with tempfile.TemporaryDirectory() as folder:
        modules = [
            f"native-protocol-unix socket={folder}/socket auth-anonymous=1",
            "null-sink sink_name=room rate=44100 sink_properties=device.description=Room",
            "null-sink sink_name=cable sink_properties=device.description=Cable",
            "remap-source source_name=microphone master=room.monitor source_properties=device.description=Microphone",
        ]
        environment = (
            os.environ | dict.fromkeys(("HOME", "XDG_RUNTIME_DIR"), folder) | {"DBUS_SESSION_BUS_ADDRESS": "disabled:"}
        )
        command = [program("pulseaudio"), "-n", "--exit-idle-time=-1", *(f"--load=module-{one}" for one in modules)]
        with subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL) as process:
            try:
                eventually(Path(folder, "socket").exists)
                clients = os.environ | {"PULSE_SERVER": f"unix:{folder}/socket"}
                subprocess.run(["pactl", "set-default-source", "microphone"], env=clients, check=True)
                subprocess.run(["pactl", "set-default-sink", "room"], env=clients, check=True)
                yield clients
            finally:
                process.terminate()
