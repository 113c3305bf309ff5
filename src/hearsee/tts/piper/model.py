"""Calls a Piper voice, which is one graph from phonemes to samples."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from hearsee.engine.profile import stage
from hearsee.engine.session import Session, running
from hearsee.media.arrays import Array, Floats
from hearsee.tts.model import Take
from hearsee.tts.piper.script import Settings, ids_of

if TYPE_CHECKING:
    from hearsee.engine.gpu_session import GpuSession

GRAPH, ON_CPU, NOISE = "voice.onnx", "on_cpu.json", "noise"
NOISE_VALUES = 131_071  # a prime, so that no two channels get the same run of them


class Piper:
    def __init__(self, session: "Session | GpuSession", settings: Settings) -> None:
        self._session, self._settings = session, settings
        self._has_speakers = any(one.name == "sid" for one in session.runtime.get_inputs())

    def say(self, take: Take) -> Iterator[Floats]:
        with stage("phonemes"):
            ids, usual = ids_of(take.text, self._settings), self._settings.inference
        scales = np.array([usual.noise_scale, usual.length_scale / take.speed, usual.noise_w], np.float32)
        noise = np.random.default_rng(take.noise.randint(1 << 31)).standard_normal(NOISE_VALUES, np.float32)
        inputs: dict[str, Array] = {
            "input": ids,
            "input_lengths": np.array(ids.shape[1:], np.int64),
            "scales": scales,
            NOISE: noise,
        }
        with running("the Piper voice"):
            outputs = self._session(
                **inputs | ({"sid": np.array([take.voice], np.int64)} if self._has_speakers else {})
            )
        yield next(iter(outputs.values())).ravel()
