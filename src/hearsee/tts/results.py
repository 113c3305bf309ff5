"""What speaking gives."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from hearsee.media.arrays import Floats
from hearsee.media.audio_output import audio_file
from hearsee.media.output import check_output
from hearsee.stt.segments import Segment
from hearsee.tts.captions import caption_file, is_caption_path


@dataclass(frozen=True, eq=False)
class Audio:
    """All of a text, or one chunk of it."""

    samples: Floats  # mono, from -1 to 1
    sample_rate: int
    start: float = 0  # seconds into the whole
    captions: Sequence[Segment] = field(default=(), repr=False)  # of the passages that end here, on the whole's clock
    doubts: Sequence[str] = ()  # with `verify`, the passages of which no take was heard as it is written

    @property
    def duration(self) -> float:
        return len(self.samples) / self.sample_rate

    @classmethod
    def joined(cls, chunks: Sequence["Audio"]) -> "Audio":
        captions, doubts = ([each for one in chunks for each in getattr(one, name)] for name in ("captions", "doubts"))
        return cls(
            np.concatenate([one.samples for one in chunks]), chunks[0].sample_rate, chunks[0].start, captions, doubts
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """As WAV, FLAC, MP3, Opus or AAC, or the captions as SRT or VTT, by the name's ending."""
        check_output(path := Path(path))
        if is_caption_path(path):
            with caption_file(path) as write_captions:
                write_captions(self.captions)
        else:
            with audio_file(path, self.sample_rate) as write:
                write(self.samples)
