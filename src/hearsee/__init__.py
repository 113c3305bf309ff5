"""Fast Whisper transcription, and the ExecuTorch bundles of phones, on your own computer."""

from importlib import import_module
from typing import TYPE_CHECKING

from hearsee.errors import DeviceError, HearseeError, HearseeWarning, InputError, MediaError, ModelError, OptionError

if TYPE_CHECKING:
    from hearsee.engine.devices import Device, devices
    from hearsee.engine.profile import Profile
    from hearsee.engine.trace import Trace
    from hearsee.engine.views import describe
    from hearsee.programs.program import Program
    from hearsee.stt.results import Segment, Transcript
    from hearsee.stt.transcriber import Transcriber

__all__ = [
    "Device",
    "DeviceError",
    "HearseeError",
    "HearseeWarning",
    "InputError",
    "MediaError",
    "ModelError",
    "OptionError",
    "Profile",
    "Program",
    "Segment",
    "Trace",
    "Transcriber",
    "Transcript",
    "describe",
    "devices",
]

# Loaded on first use, so that `hearsee --help` does not wait for NumPy and ONNX Runtime.
_HOMES = {
    "Device": "hearsee.engine.devices",
    "devices": "hearsee.engine.devices",
    "Profile": "hearsee.engine.profile",
    "Trace": "hearsee.engine.trace",
    "describe": "hearsee.engine.views",
    "Program": "hearsee.programs.program",
    "Segment": "hearsee.stt.results",
    "Transcript": "hearsee.stt.results",
    "Transcriber": "hearsee.stt.transcriber",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'hearsee' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
