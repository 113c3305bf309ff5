"""Which of the encoder's 1500 positions are computed for a window.

Whisper is trained on 30 s, and pads shorter audio with silence. Cutting the padding off is fast but makes the model
loop, because attention parks much of its weight there. So a few evenly spread positions stand for the padding, and
each counts in attention as many times as the positions it replaces.
"""

from dataclasses import dataclass, replace

import numpy as np

from hearsee.media.arrays import Floats, Ints
from hearsee.stt.whisper.spec import ENCODER_POSITIONS, FRAMES_PER_POSITION

# Larger values of these three are closer to the full context, and slower on short clips.
_NEAR = 25  # padding right after the audio, where the model sees that speech has ended
_SPREAD = 64  # stand-ins for the rest
_LAST = 8  # the end of the 30 s, which draws attention out of proportion
_EDGE = 4  # outputs of the convolutions that hold nothing but padding; the last one also sees their edge

_UNMERGED = 350  # positions: merging would save little in the first 7 s


@dataclass(frozen=True)
class Context:
    frames: int  # length of the padded mel
    rows: Ints  # (n,) outputs of the convolutions
    positions: Ints  # (n,)
    bias: Floats  # (n,) log of the number of positions that each stands for
    flat_padding: bool  # zeros after the finished mel, as OpenAI's decoder pads; transformers pads the audio
    merges: int  # pairs of neighbours that the encoder merges

    @classmethod
    def full(cls) -> "Context":
        """Every position, as in training."""
        positions = np.arange(ENCODER_POSITIONS)
        bias = np.zeros(ENCODER_POSITIONS, np.float32)
        return cls(ENCODER_POSITIONS * FRAMES_PER_POSITION, positions, positions, bias, flat_padding=False, merges=0)

    @classmethod
    def short(cls, frames: int, merged: float = 0.0, multiple: int = 1) -> "Context":
        """Fewer positions, for `frames` mel frames of audio. Their number is even, because merging takes pairs.

        `merged` is the share of the audio's positions, past the first 7 s, that merging removes. The number of
        positions before and after merging is a multiple of `multiple`, which is 1 or 4.
        """
        audio = -(-frames // FRAMES_PER_POSITION)
        merges = int(max(0, audio - _UNMERGED) * merged) // multiple * multiple
        step = max(2, multiple)
        dense, tail = (audio + _NEAR) // step * step, ENCODER_POSITIONS - _LAST
        if tail - dense <= _SPREAD:
            return replace(cls.full(), flat_padding=True, merges=merges)
        borders = np.linspace(dense, tail, _SPREAD + 1)
        stand_ins = ((borders[:-1] + borders[1:]) / 2).astype(np.int64)
        positions = np.concatenate([np.arange(dense), stand_ins, np.arange(tail, ENCODER_POSITIONS)])
        counts = np.concatenate([np.ones(dense), np.diff(borders), np.ones(_LAST)])
        rows = np.minimum(positions, dense)
        rows[-1] = dense + _EDGE - 1
        return cls(
            (dense + _EDGE) * FRAMES_PER_POSITION, rows, positions, np.log(counts).astype(np.float32), True, merges
        )
