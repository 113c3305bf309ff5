"""Audio for calibrating a checkpoint: the bundled speech, mixed with made-up music and noise, and where it speaks."""

import numpy as np

from hearsee.media.arrays import Array
from hearsee.stt.features import SAMPLE_RATE, mel_power
from hearsee.stt.recording import Recording
from hearsee.stt.voice import detect
from hearsee.stt.whisper.loading import SAMPLE
from hearsee.stt.windows import Window

_NOISE = 0.4  # relative to the speech: 8 dB below it. Clean speech is so easy that a damaged model still gets it right
_WORD = SAMPLE_RATE * 2 // 5
_SLOWER = 1.3  # stretching the sample also lowers it to a man's pitch


def scenes(mel_bins: int) -> list[Window]:
    """Speech, music and noisy speech in turn; a deeper voice over music; music alone; lone words; and lone sounds."""
    random = np.random.default_rng(0)
    with Recording(SAMPLE) as recording:
        voice = np.concatenate(list(recording))
    level = float(voice.std())
    deep = np.interp(np.arange(0, len(voice), 1 / _SLOWER), np.arange(len(voice)), voice)

    def music(seconds: float, gain: float = 1) -> Array:
        return _music(random, round(seconds * SAMPLE_RATE)) * level * gain

    def noise(samples: int) -> Array:
        return random.normal(0, level * _NOISE, samples)

    def power(samples: Array) -> Array:
        return np.concatenate(list(mel_power([samples.astype(np.float32)], mel_bins)), axis=1)

    def scene(*stretches: tuple[Array | None, Array]) -> Window:
        """Each stretch is a voice or None, and what is heard with it."""
        voices = np.concatenate([np.zeros(len(rest)) if voice is None else voice for voice, rest in stretches])
        return Window(0, power(voices + np.concatenate([rest for _, rest in stretches])), detect(power(voices)))

    words = [source[first : first + _WORD] for source in (voice, deep) for first in range(_WORD, 7 * _WORD, 2 * _WORD)]
    return [
        scene((voice, np.zeros(len(voice))), (None, music(4)), (voice, noise(len(voice)))),
        scene((None, music(3)), (deep, music(len(deep) / SAMPLE_RATE, 0.5)), (None, noise(2 * SAMPLE_RATE))),
        scene((None, music(4)), (None, music(4, 0.3)), (None, music(4))),
        *(scene((word, np.zeros(len(word)))) for word in words),  # which the encoder is far less sure of
        *(scene((None, sound)) for sound in (music(0.5), music(1), noise(_WORD), noise(3 * _WORD))),
    ]


def _music(random: np.random.Generator, samples: int) -> Array:
    """Random plucked and held notes on a beat, with drums. Its standard deviation is 1."""
    beat = int(SAMPLE_RATE * random.uniform(0.12, 0.3))
    track = np.zeros(samples + 4 * beat)
    for onset in range(0, samples, beat):
        for _ in range(random.integers(1, 4)):
            time = np.arange(beat * random.integers(1, 5), dtype=np.float32) / SAMPLE_RATE
            pitch, dullness = 65 * 2 ** (int(random.integers(48)) / 12), random.uniform(0.7, 2)
            harmonics = range(1, min(12, int(7500 / pitch)))
            note = sum(np.sin(2 * np.pi * pitch * harmonic * time) / harmonic**dullness for harmonic in harmonics)
            track[onset : onset + len(time)] += note * np.exp(-time * random.uniform(0, 8)) * random.uniform(0.2, 1)
        if random.random() < 0.5:
            width = random.integers(1, 20)  # of a low-pass filter
            hit = np.convolve(random.normal(size=3000), np.ones(width) / np.sqrt(width), "same")
            track[onset : onset + len(hit)] += hit * np.exp(-np.arange(len(hit)) / random.uniform(100, 900))
    return track[:samples] / float(track[:samples].std())
