"""Tells which family a model belongs to."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Protocol

from hearsee.engine.placement import Family
from hearsee.models.locate import full_name
from hearsee.tts.model import Script, Synthesiser
from hearsee.tts.options import DEFAULT_MODEL, VoiceModelOptions

HUB_IDS = {DEFAULT_MODEL: "Supertone/supertonic-3", "supertonic-3-executorch": "software-mansion/supertonic-ExecuTorch"}
PIPER_VOICE = re.compile(r"(([a-z]{2,3})_[A-Z]{2})-(\w+)-(x_low|low|medium|high)")  # as en_US-ljspeech-medium


class VoiceFamily(Family[Synthesiser], Protocol):
    paths: list[Path]  # that the model is read from

    def script(self, folder: Path) -> Script:
        """Of the model as it was compiled into that folder."""


def family_of(
    model: str | os.PathLike[str], options: VoiceModelOptions, threads: int, notify: Callable[[str], None]
) -> VoiceFamily:
    name = full_name(model, HUB_IDS)
    is_voice_file = name.endswith(".onnx.json") or os.path.isfile(f"{name}.json")  # noqa: PTH113
    if (
        is_voice_file
        or PIPER_VOICE.fullmatch(Path(name).name.removesuffix(".onnx"))
        or any(Path(name).glob("*.onnx.json"))
    ):
        from hearsee.tts.piper.family import PiperFamily

        return PiperFamily(name, options, threads, notify)
    from hearsee.tts.supertonic.family import SupertonicFamily

    return SupertonicFamily(name, options, threads, notify)
