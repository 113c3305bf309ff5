"""Runs a model with its taps: to calibrate a build, to measure how far it is from another, and for a trace."""

from dataclasses import dataclass

import numpy as np

from hearsee.media.arrays import Array, Floats
from hearsee.stt.decoding import Attempt, decode
from hearsee.stt.whisper.context import Context
from hearsee.stt.whisper.model import Encoded, Whisper
from hearsee.stt.whisper.parts import CROSS_CACHE, VOCABULARY
from hearsee.stt.whisper.scores import log_sum_exp
from hearsee.stt.windows import Window

_MOST_TOKENS = 80
_TRACED_TOKENS = 16
_CANDIDATES = 5


def encode_unmerged(model: Whisper, window: Window) -> Encoded:
    """Two builds would merge different pairs, and their rows could not be compared."""
    return model.encode(window.power, Context.short(len(window)))


def own_tokens(model: Whisper, window: Window, encoded: Encoded, language: str | None = "en") -> list[int]:
    """The prompt and the model's greedy transcript."""
    # A window that is said to hold no speech is not searched for a change of language.
    attempt, spec = Attempt(window if language else window.unmarked(), encoded, language), model.spec
    decode(model, [attempt])
    return [*spec.prompt(str(attempt.language)), *attempt.draft.tokens][: min(_MOST_TOKENS, spec.max_tokens)]


def traced(model: Whisper, window: Window, language: str | None) -> dict[str, Array]:
    """The encoder's taps, and then the token and the decoder's taps of each of the first steps."""
    encoded = encode_unmerged(model, window)
    tensors = {name: tensor for name, tensor in encoded.items() if name.startswith("encoder.")}
    tokens = own_tokens(model, window, encoded, language)[:_TRACED_TOKENS]
    with model.start([encoded]) as batch:
        for step, token in enumerate(tokens):
            scores = batch.step([token])[0]
            taps = {"decoder.token": np.array([token]), **{name: tap[0, 0] for name, tap in batch.taps.items()}}
            taps["decoder.special_log_probs"] = scores.special - np.float32(scores.total())
            tensors |= {f"{name}@{step}": tensor for name, tensor in taps.items()}
    return tensors


@dataclass(frozen=True)
class Trial:
    """A run on the CPU."""

    taps: dict[str, Floats]  # (rows, channels) by name; `VOCABULARY` has the logits

    @classmethod
    def run(cls, model: Whisper, encoded: Encoded, tokens: list[int]) -> "Trial":
        """Feed `tokens` to the decoder."""
        steps = []
        with model.start([encoded]) as batch:
            for token in tokens:
                logits = batch.step([token])[0].listed()
                steps.append({VOCABULARY: logits, **{name: tap[0, 0] for name, tap in batch.taps.items()}})
        caches = [encoded[f"cross_{index}"] * scale for index, scale in enumerate(encoded["cross_scales"])]
        cross = np.concatenate(caches).transpose(1, 0, 2).reshape(len(encoded["cross_bias"]), -1)
        return cls(
            {**encoded, CROSS_CACHE: cross} | {name: np.stack([one[name] for one in steps]) for name in steps[0]}
        )

    def peak(self, part: str) -> float:
        """The largest magnitude within a part and in its result."""
        return max(float(np.abs(tap).max()) for name, tap in self.taps.items() if f"{name}.".startswith(f"{part}."))

    def divergence(self, reference: "Trial") -> float:
        """The mean Kullback-Leibler divergence from the reference among its likeliest next tokens, in nats."""
        likeliest = np.argpartition(reference.taps[VOCABULARY], -_CANDIDATES)[:, -_CANDIDATES:]
        chosen = (np.take_along_axis(trial.taps[VOCABULARY], likeliest, axis=1) for trial in (self, reference))
        ours, theirs = (np.stack([row - log_sum_exp(row) for row in logits]) for logits in chosen)
        return float(np.nan_to_num((np.exp(theirs) * (theirs - ours)).sum(axis=1).mean(), nan=np.inf))

    def error(self, reference: "Trial", part: str) -> float:
        """The mean relative error of a part's result. Offsets shared by all rows carry nothing, and are left out."""
        ours, theirs = (trial.taps[part] - trial.taps[part].mean(axis=0) for trial in (self, reference))
        errors = np.linalg.norm(ours - theirs, axis=1) / (np.linalg.norm(theirs, axis=1) + 1e-12)
        return float(np.nan_to_num(errors.mean(), nan=1e6))
