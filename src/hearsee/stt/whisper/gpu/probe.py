"""Checks a GPU's results on real speech against the CPU's, which were stored in float32 when the model was compiled.

It runs the very graphs that transcribe, alone and in a batch, since a batch takes other shaders.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np

from hearsee.engine.placement import Build
from hearsee.errors import WrongResultError
from hearsee.media.arrays import Floats
from hearsee.stt.whisper.context import Context
from hearsee.stt.whisper.model import Encoded, Whisper
from hearsee.stt.whisper.parts import ENCODER_STATE
from hearsee.stt.whisper.scores import Scores, log_sum_exp

_FILE = "probe.npz"
_FRAMES = (3000, 250)  # of the two windows: some faults show only at full length
_STEPS = 8
_MERGES = 20
_BATCHES = ((0,), (1, 1, 1))  # of windows

# The median relative error of the encoding's rows, and the largest error of a logit in nats. With rounding, sound
# kernels give up to a third of these on OpenAI's checkpoints. A mean would be ruled by the padding, which is chaotic.
_EXACT, _ROUNDED = (1e-3, 0.02), (0.15, 1.5)


def write_reference(folder: Path, model: Whisper, power: Floats, tokens: list[int]) -> None:
    """`model` is the CPU's, with taps."""
    arrays = {"power": power[:, : max(_FRAMES)], "tokens": np.array(tokens[:_STEPS])}
    for index, encoded in enumerate(_encodings(model, power)):
        arrays[f"state_{index}"] = _in_order_of_time(encoded, ENCODER_STATE)
        with model.start([encoded]) as batch:
            arrays[f"logits_{index}"] = np.stack([batch.step([token])[0].listed() for token in tokens[:_STEPS]])
    np.savez(folder / _FILE, allow_pickle=False, **arrays)


def find_fault(model: Whisper, folder: Path, build: Build) -> str:
    limits = _ROUNDED if build.half or build.precision in ("auto", "int8") else _EXACT
    try:
        state_error, logit_error = errors(model, folder)
    except WrongResultError:
        return f"its results overflow with {build}"
    if not state_error <= limits[0]:
        return f"its encoding differs from the CPU's by {state_error:.2%} with {build}"
    if not logit_error <= limits[1]:
        return f"its logits differ from the CPU's by up to {logit_error:.2g} with {build}"
    return ""


def errors(model: Whisper, folder: Path) -> tuple[float, float]:
    with np.load(folder / _FILE) as file:
        reference = dict(file)
    encodings = _encodings(model, reference["power"])
    state_errors, logit_errors = [], []
    for index, encoded in enumerate(encodings):
        ours, theirs = _in_order_of_time(encoded, "state"), reference[f"state_{index}"]
        state_errors.append(np.median(np.linalg.norm(ours - theirs, axis=1) / np.linalg.norm(theirs, axis=1)))
    for windows in _BATCHES:
        with model.start([encodings[index] for index in windows]) as batch:
            for step, token in enumerate(reference["tokens"].tolist()):
                for index, scores in zip(windows, batch.step([token] * len(windows)), strict=True):
                    logit_errors.append(_logit_error(scores, reference[f"logits_{index}"][step], model.spec.end))
    return float(np.max(state_errors)), float(np.max(logit_errors))


def _encodings(model: Whisper, power: Floats) -> list[Encoded]:
    """Rounding would decide which pairs are merged, so all but the first few are made to look like stand-ins."""
    encodings = []
    for frames in _FRAMES:
        context = Context.short(frames, multiple=4)
        context.bias[2 * _MERGES :] += 1e-6
        encodings.append(model.encode(power[:, :frames], replace(context, merges=_MERGES)))
    return encodings


def _in_order_of_time(encoded: Encoded, name: str) -> Floats:
    return encoded[name][encoded["cross_positions"].argsort()].astype(np.float32)


def _logit_error(scores: Scores, reference: Floats, end: int) -> float:
    words = reference[:end]
    ours = np.concatenate([scores.listed(), [scores.all_words, scores.words.max()]])
    theirs = np.concatenate([words[scores.word_ids], reference[end:], [log_sum_exp(words), words.max()]])
    return float(np.abs(ours - theirs - np.median(ours - theirs)).max())
