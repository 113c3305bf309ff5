"""Fast transcription, speech and poses, and the ExecuTorch bundles of phones, on your own computer."""

from importlib import import_module
from typing import TYPE_CHECKING

from hearsee.errors import DeviceError, HearseeError, HearseeWarning, InputError, MediaError, ModelError, OptionError

if TYPE_CHECKING:
    from hearsee.engine.devices import Device, devices
    from hearsee.engine.profile import Profile
    from hearsee.engine.trace import Trace
    from hearsee.engine.views import describe
    from hearsee.live.captions import Caption
    from hearsee.live.listener import Listener
    from hearsee.pose.drawing import draw_poses
    from hearsee.pose.estimator import PoseEstimator
    from hearsee.pose.overlay import Overlay
    from hearsee.pose.results import Frame, People
    from hearsee.pose.tracking import PoseTracker
    from hearsee.pose.writer import PoseWriter
    from hearsee.programs.program import Program
    from hearsee.stt.results import Transcript
    from hearsee.stt.segments import Segment, Word
    from hearsee.stt.transcriber import Transcriber
    from hearsee.tts.results import Audio
    from hearsee.tts.speaker import Speaker

__all__ = [
    "Audio",
    "Caption",
    "Device",
    "DeviceError",
    "Frame",
    "HearseeError",
    "HearseeWarning",
    "InputError",
    "Listener",
    "MediaError",
    "ModelError",
    "OptionError",
    "Overlay",
    "People",
    "PoseEstimator",
    "PoseTracker",
    "PoseWriter",
    "Profile",
    "Program",
    "Segment",
    "Speaker",
    "Trace",
    "Transcriber",
    "Transcript",
    "Word",
    "describe",
    "devices",
    "draw_poses",
]

# Loaded on first use, so that `hearsee --help` does not wait for NumPy and ONNX Runtime.
_HOMES = {
    "Caption": "hearsee.live.captions",
    "Listener": "hearsee.live.listener",
    "Device": "hearsee.engine.devices",
    "devices": "hearsee.engine.devices",
    "Profile": "hearsee.engine.profile",
    "Trace": "hearsee.engine.trace",
    "describe": "hearsee.engine.views",
    "Frame": "hearsee.pose.results",
    "People": "hearsee.pose.results",
    "PoseEstimator": "hearsee.pose.estimator",
    "PoseTracker": "hearsee.pose.tracking",
    "PoseWriter": "hearsee.pose.writer",
    "Overlay": "hearsee.pose.overlay",
    "draw_poses": "hearsee.pose.drawing",
    "Program": "hearsee.programs.program",
    "Segment": "hearsee.stt.segments",
    "Transcript": "hearsee.stt.results",
    "Word": "hearsee.stt.segments",
    "Transcriber": "hearsee.stt.transcriber",
    "Audio": "hearsee.tts.results",
    "Speaker": "hearsee.tts.speaker",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'hearsee' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
