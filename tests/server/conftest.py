import pytest
from services import serving
from speech import PIPER


@pytest.fixture(scope="session")
def address(stt, piper, pose, red_finder):
    with serving("--stt", "base", "--tts", PIPER, "--pose", red_finder, "--max-hours", 0.2, "--max-upload", 30) as one:
        yield one


@pytest.fixture(scope="session")
def locked(tiny, tts, makers):
    """With a key, room for two requests, and a pose model that is missing."""
    arguments = "--stt", "tiny", "--tts", makers, "--pose", "/nowhere/pose.onnx", "--max-requests", 2
    with serving(*arguments, HEARSEE_API_KEY="s3cret/+") as one:
        yield one
