import os
import signal

import pytest
from hubs import hub  # noqa: F401  (a fixture)
from hypothesis import settings
from pose_networks import write_red_finder
from services import browser, page, sound_server  # noqa: F401  (fixtures)
from speech import PIPER, tiny_model

import hearsee

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
signal.signal(signal.SIGINT, signal.default_int_handler)  # in a background job, children would ignore Ctrl-C


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    """Tests compile afresh, and leave the user's compiled models alone. Downloads are shared."""
    run = tmp_path_factory.getbasetemp()
    with pytest.MonkeyPatch.context() as patch:  # the workers of one run share it
        patch.setenv("HEARSEE_CACHE", str((run.parent if "PYTEST_XDIST_WORKER" in os.environ else run) / "cache"))
        yield


@pytest.fixture(scope="session", autouse=True)
def _auto_is_the_cpu():
    """So that these tests mean the same on every computer. Those in `gpu/` name their device."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("hearsee.engine.devices._may_have_hardware", lambda: False)
        yield


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HEARSEE_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def stt(_own_cache, _auto_is_the_cpu):
    return hearsee.Transcriber("base")


@pytest.fixture(scope="session")
def tiny(_own_cache, _auto_is_the_cpu):
    return hearsee.Transcriber("tiny")


@pytest.fixture(scope="session")
def red_finder(tmp_path_factory):
    return write_red_finder(tmp_path_factory.mktemp("models") / "red.onnx")


@pytest.fixture(scope="session")
def pose(_own_cache, _auto_is_the_cpu, red_finder):
    return hearsee.PoseEstimator(red_finder)


@pytest.fixture(scope="session")
def makers(tmp_path_factory):
    return tiny_model("makers", tmp_path_factory.mktemp("models") / "makers")


@pytest.fixture(scope="session")
def bundle(tmp_path_factory):
    return tiny_model("bundle", tmp_path_factory.mktemp("models") / "bundle")


@pytest.fixture(scope="session")
def tts(_own_cache, _auto_is_the_cpu, makers):
    return hearsee.Speaker(makers)


@pytest.fixture(scope="session")
def piper(_own_cache, _auto_is_the_cpu):
    return hearsee.Speaker(PIPER)
