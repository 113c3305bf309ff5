"""Fits word times to a checkpoint, from its run on the bundled speech: which heads follow the words, and how late."""

import itertools
from dataclasses import replace

import numpy as np

from hearsee.media.arrays import Floats
from hearsee.stt.alignment import heat_of, token_starts
from hearsee.stt.whisper.spec import FRAMES_PER_POSITION, Spec
from hearsee.stt.whisper.trial import Trial
from hearsee.stt.whisper.vocabulary import Vocabulary
from hearsee.stt.windows import Window

_HEADS = 5
_NEAR, _FAR = 5, 50  # positions: within a token, and more than from one token to the next
_STARTS = {  # frames of the sample's words that follow no pause, by PocketSphinx's forced aligner
    **{"morning": 24, "train": 62, "left": 106, "station": 141, "just": 194, "after": 225, "sunrise": 256},
    **{"bridge": 388, "was": 428, "closed": 448, "for": 494, "repairs": 508, "journey": 648, "took": 684},
    **{"much": 709, "longer": 737, "than": 778, "usual": 796},
}
_REAL_VOICES = 2  # frames by which the lag on them exceeds that on the sample's synthetic one
_MOST_LAG, _LEAST_WORDS = 25, 8  # frames; words that must be found within them


def with_timing(spec: Spec, vocabulary: Vocabulary, trial: Trial, tokens: list[int], window: Window) -> Spec:
    """`window` begins with the sample, and `trial` has been fed its `tokens`."""
    steps = [step for step, token in enumerate(tokens[1:]) if token < spec.end]
    if len(steps) < 2:
        return replace(spec, alignment_heads=spec.alignment_heads or [[spec.decoder_layers - 1, 0]])

    def attention(layer: int, head: int) -> tuple[Floats, Floats]:
        queries = trial.taps[f"decoder.layers.{layer}.encoder_attn.query"][steps]
        return queries.reshape(len(steps), spec.decoder_heads, -1)[:, head], trial.taps[f"cross_{2 * layer}"][head]

    every = map(list, itertools.product(range(spec.decoder_layers), range(spec.decoder_heads)))
    heads = spec.alignment_heads or sorted(
        sorted(every, key=lambda one: -_merit(*attention(*one), trial, window))[:_HEADS]
    )
    queries, keys = zip(*itertools.starmap(attention, heads), strict=True)
    heat = heat_of(np.hstack(queries), np.stack(keys), trial.taps["cross_positions"].astype(np.int64), len(window))
    starts = token_starts(heat * window.speech[::FRAMES_PER_POSITION]).tolist()
    words = [vocabulary.utf8([tokens[step + 1]]).decode(errors="ignore").strip() for step in steps]
    lags = [start - _STARTS[word] for word, start in zip(words, starts, strict=True) if word in _STARTS]
    near = [one for one in lags if abs(one) <= _MOST_LAG]
    return replace(
        spec, alignment_heads=heads, lag=round(np.median(near)) + _REAL_VOICES if len(near) >= _LEAST_WORDS else 0
    )


def _merit(queries: Floats, keys: Floats, trial: Trial, window: Window) -> float:
    """A good head's attention is sharp, and moves on with the text."""
    spoken = np.flatnonzero(trial.taps["cross_positions"] * FRAMES_PER_POSITION < len(window))
    logits = queries @ keys.T + trial.taps["cross_bias"]
    weights = np.exp(logits - logits.max(1, keepdims=True))
    weights = (weights / weights.sum(1, keepdims=True))[:, spoken]
    peaks = weights.argmax(1)
    sharpness = (weights * (np.abs(np.arange(len(spoken)) - peaks[:, None]) <= _NEAR)).sum(1).mean()
    return float(sharpness * np.mean((np.diff(peaks) > 0) & (np.diff(peaks) < _FAR)) ** 2)
