"""Fits a speech detector to a checkpoint: one linear layer on the encoder's output.

Whisper's encoder sets speech so far apart from other sound that a line fitted on one synthetic voice and made-up music
holds for real voices in other languages and for real music. It costs nothing at run time, and needs no second model.
"""

from collections.abc import Sequence

import numpy as np

from hearsee.engine.linear import Linear
from hearsee.media.arrays import Flags, Floats

Example = tuple[Floats, Flags]  # (positions, width) encoder states, and which of them are speech

_RIDGE = 0.3  # larger is surer of faint speech, and lets more music through
_LEAST_ACCURACY = 0.8  # on the scene that is held out


def always_speech(width: int) -> Linear:
    return Linear(np.zeros((1, width), np.float32), np.ones(1, np.float32))


def fit_listener(examples: Sequence[Example], held_out: Example) -> Linear:
    """A layer that gives about 1 for speech and 0 for the rest, or 1 for everything if the encoder cannot tell."""
    states, is_speech = held_out
    trial = _fit(examples)
    says_speech = states @ trial.weight[0] + trial.bias[0] > 0.4
    if min(says_speech[is_speech].mean(), 1 - says_speech[~is_speech].mean()) < _LEAST_ACCURACY:
        return always_speech(states.shape[1])
    return _fit([*examples, held_out])


def _fit(examples: Sequence[Example]) -> Linear:
    """Ridge regression on standardised states, rescaled so that the means of the two classes are 0 and 1."""
    states, is_speech = (np.concatenate(each) for each in zip(*examples, strict=True))
    spread = states.std(axis=0) + 1e-6
    standard = (states - states.mean(axis=0)) / spread
    gram = standard.T @ standard / len(states) + _RIDGE * np.eye(len(spread))
    weight = np.linalg.solve(gram, standard.T @ is_speech / len(states)) / spread
    other, speech = (states[chosen].mean(axis=0) @ weight for chosen in (~is_speech, is_speech))
    gap = speech - other + 1e-12
    return Linear((weight / gap).astype(np.float32)[None], np.array([-other / gap], np.float32))
