"""A compiled Whisper model, as the search sees it on any device: it encodes windows, and steps a batch of sequences."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

import numpy as np

from hearsee.engine.profile import stage
from hearsee.media.arrays import Array, Flags, Floats
from hearsee.stt.features import log_mel
from hearsee.stt.whisper.context import Context
from hearsee.stt.whisper.scores import Scores
from hearsee.stt.whisper.spec import FRAMES_PER_POSITION, Spec
from hearsee.stt.whisper.vocabulary import Vocabulary
from hearsee.stt.windows import Window

HIDDEN = np.float32(-1e4)  # an attention bias or a logit that counts for nothing

Encoded = dict[str, Array]  # the outputs of the encoder graph


def speech_scores(encoded: Encoded, frames: int) -> Floats:
    """The listener's score for each mel frame: about 1 for speech and 0 for anything else."""
    order = encoded["cross_positions"].argsort()
    places = encoded["cross_positions"][order] * FRAMES_PER_POSITION
    scores: Floats = np.interp(np.arange(frames), places, encoded["speech"][order, 0]).astype(np.float32)
    return scores


def graph_file(folder: Path, name: str, taps: bool) -> Path:
    return folder / f"{name}{'.taps' if taps else ''}.onnx"


def padded_bias(windows: Sequence[Encoded], rows: int, length: int) -> Floats:
    """Each window's `cross_bias` in a row of its own, with the positions past its end hidden."""
    bias = np.full((rows, length), HIDDEN)
    for row, window in zip(bias, windows, strict=False):
        row[: len(window["cross_bias"])] = window["cross_bias"]
    return bias


def shared_length(a: Sequence[int], b: Sequence[int]) -> int:
    return next(
        (place for place, pair in enumerate(zip(a, b, strict=False)) if pair[0] != pair[1]), min(len(a), len(b))
    )


class Batch(ABC):
    """Sequences that advance together, one for each window. A window is named by its index at the start."""

    live: list[int]  # the windows that are not finished, in the order in which `step` takes and gives them
    taps: dict[str, Array]  # after a step of a model that was loaded with taps

    @abstractmethod
    def step(self, tokens: Sequence[int]) -> list[Scores]:
        """Feed a token to each live window."""

    @abstractmethod
    def prompt(self, tokens: Sequence[Sequence[int]]) -> tuple[list[Scores], list[Scores]]:
        """Feed several tokens to each window, and give the scores after the first, if they are few, and the last."""

    @abstractmethod
    def length(self, window: int) -> int:
        """How many tokens a window has been fed."""

    @abstractmethod
    def take_back(self, window: int) -> Callable[[], None]:
        """Undo a window's last step. After one other step, the result may be called to put this one in its place."""

    @abstractmethod
    def show_only(self, window: int, visible: Flags) -> None:
        """Hide the other positions of a window's encoding until `restart`."""

    @abstractmethod
    def restart(self) -> None:
        """Forget all tokens, and show every position again. No window may have finished."""

    @abstractmethod
    def branch(self, parents: Sequence[int]) -> None:
        """Of beams: from here on, sequence i goes on from what sequence `parents[i]` has been fed."""

    @abstractmethod
    def finish(self, windows: Sequence[int]) -> None:
        """Stop feeding these windows. `live` may change its order."""


class Whisper(ABC):
    # A batch holds at most this many windows, and about this many mel frames. The decoder reads all its weights for
    # each step, so a batch makes a token cheaper. But each window holds its caches, and the first waits for them all.
    batch_rows: int
    batch_frames: int
    _encoder: Callable[..., Encoded]
    reads_samples = False  # in the place of the mel, and then hides its attention
    most_beams = 1

    def __init__(self, spec: Spec, vocabulary: Vocabulary) -> None:
        self.spec = spec
        self.vocabulary = vocabulary

    def short_context(self, frames: int) -> Context:
        return Context.short(frames, self.spec.merged_share)

    def encode(self, power: Floats, context: Context) -> Encoded:
        """Encode at most 30 s of mel power, shaped (mel_bins, frames)."""
        with stage("encode"):
            mel = log_mel(power, context.frames)
            if context.flat_padding:
                mel[:, power.shape[1] :] = 0
            layout = {"rows": context.rows, "positions": context.positions, "bias": context.bias}
            return self._encoder(mel=mel[None], merges=np.array([context.merges]), **layout)

    def encode_window(self, window: Window, context: Context) -> Encoded:
        return self.encode(window.levelled(), context)

    @abstractmethod
    def alignment_keys(self, encoded: Encoded) -> Floats:
        """(alignment heads, positions, head_size)."""

    @abstractmethod
    def start(self, windows: Sequence[Encoded], beams: int = 1) -> AbstractContextManager[Batch]:
        """A batch with one empty sequence for each window. With `beams`, that of the only window may branch."""
