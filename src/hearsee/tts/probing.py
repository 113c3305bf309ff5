"""Holds a GPU's speech against the CPU's."""

from dataclasses import replace

import numpy as np

from hearsee.tts.model import Synthesiser, Take

_TOLERANCE = 1e-2  # float32 stays a hundred times closer


def difference(on_gpu: Synthesiser, on_cpu: Synthesiser, voice: object) -> str:
    """How the two differ by more than the order of their sums explains, or nothing."""
    take = Take("The rain has stopped.", None, voice, 1, 2, np.random.RandomState(0))
    found, expected = (
        np.concatenate([*one.say(replace(take, noise=np.random.RandomState(0)))]) for one in (on_gpu, on_cpu)
    )
    if found.shape != expected.shape:
        return f"its speech has {len(found)} samples, and the CPU's {len(expected)}"
    error = np.linalg.norm(found - expected) / np.linalg.norm(expected)
    return "" if error <= _TOLERANCE else f"its speech is {error:.1%} off the CPU's"
