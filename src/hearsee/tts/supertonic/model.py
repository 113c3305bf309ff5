"""Supertonic's pipeline: the duration, the text's encoding, the estimator's steps and the vocoder."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from hearsee.engine.profile import stage
from hearsee.engine.session import Session
from hearsee.errors import ModelError, WrongResultError
from hearsee.media.arrays import Array, Floats
from hearsee.tts.model import Take
from hearsee.tts.supertonic.about import INDEXER, PREPARE, About
from hearsee.tts.supertonic.script import ids_of
from hearsee.tts.supertonic.sources import PARTS

if TYPE_CHECKING:
    from hearsee.engine.gpu_session import GpuSession

_FIRST_FRAMES = 6  # 0.4 s, in which the vocoder does the rest
_CURRENT_STEP = 5  # among the estimator's inputs


def ones(length: int) -> Floats:
    """A mask. There is no padding, since passages are said one at a time."""
    return np.ones((1, 1, length), np.float32)


def estimator_inputs(latent: Floats, text: Floats, style: Floats, step: int, steps: int) -> list[Array]:
    """In the bundle's order, which has the text's mask first."""
    return [latent, text, style, ones(text.shape[2]), ones(latent.shape[2]), np.float32([step]), np.float32([steps])]  # type: ignore[arg-type, list-item]


class Supertonic:
    """`load` gives a session for a graph's name. Several threads may call it at once."""

    def __init__(self, folder: Path, load: Callable[[str], "Session | GpuSession"]) -> None:
        self._about, self._indexer, self._folder = About.read(folder), np.load(folder / INDEXER), folder
        self._sessions = {name: load(name) for name in (*PARTS, PREPARE) if (folder / f"{name}.onnx").exists()}

    def say(self, take: Take) -> Iterator[Floats]:
        about, ids, style = self._about, ids_of(take.text, take.language, self._indexer), take.voice
        mask = ones(ids.shape[1])
        with stage("encode text"):
            seconds = self._finite(self._run("duration_predictor", [ids, style["style_dp"], mask]))[0] / take.speed
            text = self._run("text_encoder", [ids, style["style_ttl"], mask])
        frames = (seconds * about.sample_rate + about.frame_samples - 1) / about.frame_samples
        frames = int(np.clip(frames, max(about.latent_bounds[0], 1), about.latent_bounds[1]))
        noise = take.noise.randn(1, about.latent_channels, frames).astype(np.float32)
        with stage("refine"):
            latent = self._refined(estimator_inputs(noise, text, style["style_ttl"], 0, take.steps), take)
        early = min(max(_FIRST_FRAMES, about.latent_bounds[0]), frames) * take.in_pieces * about.is_causal
        for start, end in [(0, early)] * bool(early) + [(early, frames)] * (early < frames):
            with stage("vocode"):
                samples = self._finite(self._run("vocoder", [np.ascontiguousarray(latent[..., :end])]))
            yield samples[0, start * about.frame_samples :]

    def _named(self, part: str, inputs: Sequence[Array]) -> dict[str, Array]:
        return dict(zip(self._about.inputs[part], inputs, strict=True))

    def _run(self, part: str, inputs: Sequence[Array]) -> Floats:
        return next(iter(self._sessions[part](**self._named(part, inputs)).values()))

    def _refined(self, inputs: list[Array], take: Take) -> Floats:
        """Guidance and the Euler step are inside the estimator. On a GPU, only the step's number travels meanwhile."""
        session: Any = self._sessions["vector_estimator"]
        named, names = self._named("vector_estimator", inputs), self._about.inputs["vector_estimator"]
        fixed = named | (self._sessions[PREPARE](**named) if PREPARE in self._sessions else {})
        fixed = {name: session.held(array) for name, array in fixed.items()} | {
            names[_CURRENT_STEP]: inputs[_CURRENT_STEP]
        }
        latents = [fixed[names[0]], session.held(np.empty_like(inputs[0]))]
        calls = [
            session.bind(fixed | {names[0]: latents[turn]}, {session.outputs[0]: latents[1 - turn]}) for turn in (0, 1)
        ]
        for step in range(take.steps):
            take.check()
            inputs[_CURRENT_STEP][0] = step
            calls[step % 2]()
        return np.asarray(latents[take.steps % 2])

    def _finite(self, values: Floats) -> Floats:
        if np.isfinite(values).all():
            return values
        if (device := self._sessions["vocoder"].graph.device).is_gpu:
            raise WrongResultError(f"{device}: its speech is not finite")
        raise ModelError("the model gives numbers that are not finite; its files or the voice style are damaged")
