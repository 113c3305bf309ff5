"""Runs a freshly built model on calibration audio, and measures how far one build is from another."""

from dataclasses import dataclass

import numpy as np

from hearsee.media.arrays import Array, Floats
from hearsee.stt.decoding import Attempt, decode
from hearsee.stt.rules import log_sum_exp
from hearsee.stt.whisper.context import Context
from hearsee.stt.whisper.layers import CROSS_CACHE, DECODER_STATE, VOCABULARY
from hearsee.stt.whisper.model import Encoded, Whisper
from hearsee.stt.windows import Window

_MOST_TOKENS = 80
_CANDIDATES = 5


def encode_unmerged(model: Whisper, window: Window) -> Encoded:
    """Two builds would merge different pairs, and their rows could not be compared."""
    return model.encode(window.power, Context.short(len(window)))


def own_tokens(model: Whisper, window: Window, encoded: Encoded) -> list[int]:
    """The prompt and the model's greedy transcript."""
    attempt, spec = Attempt(window, encoded, "en"), model.spec
    decode(model, [attempt])
    return [*spec.prompt("en"), *attempt.draft.tokens][: min(_MOST_TOKENS, spec.max_tokens)]


@dataclass(frozen=True)
class Trial:
    taps: dict[str, Floats]  # (rows, channels) by name; `VOCABULARY` has the logits

    @classmethod
    def run(cls, model: Whisper, encoded: Encoded, tokens: list[int], parts: list[str]) -> "Trial":
        """Feed `tokens` to the decoder."""
        steps: dict[str, list[Array]] = {tap: [] for tap in [*parts, DECODER_STATE] if tap.startswith("decoder.")}
        logits = []
        with model.start([encoded], list(steps)) as batch:
            for token in tokens:
                logits.append(batch.step([token])[0].copy())
                for part, rows in steps.items():
                    rows.append(batch.taps[part][0, 0].copy())
        caches = [encoded[f"cross_{index}"] * scale for index, scale in enumerate(encoded["cross_scales"])]
        cross = np.concatenate(caches).transpose(1, 0, 2).reshape(len(encoded["cross_bias"]), -1)
        decoder_taps = {part: np.stack(rows) for part, rows in steps.items()}
        return cls({**encoded, **decoder_taps, CROSS_CACHE: cross, VOCABULARY: np.stack(logits)})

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
