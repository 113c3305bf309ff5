"""Runs a freshly built model on the bundled speech, and measures how far one build is from another."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from hearsee.media.arrays import Array, Floats
from hearsee.stt.decoding import Attempt, decode
from hearsee.stt.features import mel_power
from hearsee.stt.recording import Recording
from hearsee.stt.rules import log_sum_exp
from hearsee.stt.whisper.context import Context
from hearsee.stt.whisper.layers import CROSS_CACHE, VOCABULARY
from hearsee.stt.whisper.loading import SAMPLE
from hearsee.stt.whisper.model import Whisper
from hearsee.stt.windows import Window

_NOISE = 0.4  # relative to the speech: 8 dB below it
_MOST_TOKENS = 80


def trial_window(mel_bins: int) -> Window:
    """The sample, then the sample in noise. Clean speech alone is so easy that a damaged model still gets it right."""
    with Recording(SAMPLE) as recording:
        clean = np.concatenate(list(recording))
    noise = np.random.default_rng(0).standard_normal(len(clean), np.float32) * clean.std() * _NOISE
    power = np.concatenate(list(mel_power([clean, clean + noise], mel_bins)), axis=1)
    return Window(0, power, np.ones(power.shape[1], bool))


@dataclass(frozen=True)
class Trial:
    tokens: list[int]  # what the decoder was fed
    taps: dict[str, Floats]  # (rows, channels) by name; `VOCABULARY` has the logits

    @classmethod
    def run(
        cls, folder: Path, threads: int, window: Window, parts: list[str], tokens: list[int] | None = None
    ) -> "Trial":
        """Feed `tokens` to the decoder, or else the model's own greedy choice."""
        # The float reference stays mapped, to spare gigabytes. An int8 build must run on the kernels that users get.
        model = Whisper(folder, threads, probe=True, pack=tokens is not None)
        encoded = model.encode(window.power, replace(Context.short(len(window)), merges=0))  # so that rows match up
        tokens = tokens or _own_tokens(model, Attempt(window, encoded, "en"))
        steps: dict[str, list[Array]] = {part: [] for part in parts if part.startswith("decoder.")}
        logits = []
        with model.start([encoded], list(steps)) as batch:
            for token in tokens:
                logits.append(batch.step([token])[0].copy())
                for part, rows in steps.items():
                    rows.append(batch.taps[part][0, 0].copy())
        caches = [encoded[f"cross_{index}"] * scale for index, scale in enumerate(encoded["cross_scales"])]
        cross = np.concatenate(caches).transpose(1, 0, 2).reshape(len(encoded["cross_bias"]), -1)
        decoder_taps = {part: np.stack(rows) for part, rows in steps.items()}
        return cls(tokens, {**encoded, **decoder_taps, CROSS_CACHE: cross, VOCABULARY: np.stack(logits)})

    def divergence(self, reference: "Trial") -> float:
        """The mean Kullback-Leibler divergence of the next token from the reference's, in nats."""
        ours, theirs = (
            np.stack([row - log_sum_exp(row) for row in trial.taps[VOCABULARY]]) for trial in (self, reference)
        )
        return float(np.nan_to_num((np.exp(theirs) * (theirs - ours)).sum(axis=1).mean(), nan=np.inf))

    def error(self, reference: "Trial", part: str) -> float:
        """The mean relative error of a part's result. Offsets shared by all rows carry nothing, and are left out."""
        ours, theirs = (trial.taps[part] - trial.taps[part].mean(axis=0) for trial in (self, reference))
        errors = np.linalg.norm(ours - theirs, axis=1) / (np.linalg.norm(theirs, axis=1) + 1e-12)
        return float(np.nan_to_num(errors.mean(), nan=1e6))


def _own_tokens(model: Whisper, attempt: Attempt) -> list[int]:
    decode(model, [attempt])
    spec = model.spec
    prompt = [spec.start, spec.languages["en"], spec.transcribe] if spec.languages else [spec.start]
    return [*prompt, *attempt.draft.tokens][: min(_MOST_TOKENS, spec.max_tokens)]
