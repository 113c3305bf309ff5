"""Runs of the decoder that tests compare between builds and devices."""

import numpy as np
from support import DATA, noise, read

from hearsee.stt.decoding import Attempt, decode
from hearsee.stt.features import mel_power
from hearsee.stt.whisper.context import Context
from hearsee.stt.windows import Window


def window_of(samples, bins=80):
    power = np.concatenate(list(mel_power([samples], bins)), axis=1)[:, :3000]
    return Window(0, power, np.zeros(power.shape[1], bool))


def hard_attempts(model, look_ahead, lengths=(4, 10, 7)):
    """Robotic German in noise, cut to these seconds: full of close calls."""
    attempts = []
    for seconds in lengths:
        window = window_of(read(DATA / "german.opus")[: seconds * 16_000] + noise(seconds, 0.02))
        encoded = model.encode(window.power, Context.short(len(window)))
        attempts.append(Attempt(window, encoded, "de", look_ahead=look_ahead))
    decode(model, attempts)
    return attempts
