"""Calls a Piper voice: one graph from phonemes to samples, or on the CPU one to frames and then a vocoder."""

import math
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from hearsee.engine.profile import stage
from hearsee.engine.session import Session, running
from hearsee.media.arrays import Array, Floats
from hearsee.tts.model import Take
from hearsee.tts.piper.script import Settings, ids_of

if TYPE_CHECKING:
    from hearsee.engine.gpu_session import GpuSession

GRAPH, VOCODER, ABOUT = "voice.onnx", "vocoder.onnx", "about.json"
NOISE, FRAMES = "noise", "frames"  # inputs
NOISE_VALUES = 131_071  # a prime, so that no two channels get the same run of them
_PIECE = 40, 200  # frames: shorter ones would be mostly margins, and longer ones leave the cache


@dataclass(frozen=True)
class About:
    margin: int = 0  # frames on each side that a sample depends on; 0 if the vocoder is part of the graph
    on_cpu: Sequence[str] = ()  # the nodes that a GPU must leave to the CPU


class Vocoder:
    """Each core takes its own piece of the frames, since the runtime cannot share so few channels among threads."""

    def __init__(self, session: Session, margin: int, threads: int) -> None:
        self._session, self._margin, self._threads = session, margin, threads

    def __call__(self, frames: Floats) -> Floats:
        """The samples of (1, channels, length) frames."""
        length, threads = frames.shape[2], self._threads
        count = min(threads * math.ceil(length / threads / _PIECE[1]), math.ceil(length / _PIECE[0]))
        borders = [length * number // count for number in range(count + 1)]

        def piece(start: int, end: int) -> Floats:
            first, last = max(start - self._margin, 0), min(end + self._margin, length)
            samples = self._session(**{FRAMES: np.ascontiguousarray(frames[..., first:last])})["samples"]
            return samples.reshape(last - first, -1)[start - first : end - first].ravel()

        with ThreadPoolExecutor(threads, "hearsee-vocoder") as pool:
            return np.concatenate([*pool.map(piece, borders, borders[1:])])


class Piper:
    def __init__(self, session: "Session | GpuSession", vocoder: Vocoder | None, settings: Settings) -> None:
        self._session, self._vocoder, self._settings = session, vocoder, settings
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
        inputs |= {"sid": np.array([take.voice], np.int64)} if self._has_speakers else {}
        with running("the Piper voice"):
            result = next(iter(self._session(**inputs).values()))
            samples = self._vocoder(result) if self._vocoder else result.ravel()
        yield samples
