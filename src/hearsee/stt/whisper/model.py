"""Calls a compiled Whisper model: encodes windows, and steps a batch of sequences through the decoder."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from hearsee.engine.scratch import Allocate, Scratch
from hearsee.engine.session import BoundCall, Session
from hearsee.media.arrays import Array, Flags, Floats
from hearsee.stt.features import log_mel
from hearsee.stt.whisper.context import Context
from hearsee.stt.whisper.spec import FRAMES_PER_POSITION, Spec
from hearsee.stt.whisper.vocabulary import Vocabulary

_HIDDEN = np.float32(-1e4)  # an attention bias that hides a position


_FIRST_ROOM = 128  # tokens in the self-attention cache until it grows; nearly every window needs fewer
Encoded = dict[str, Array]  # the outputs of the encoder graph


def speech_scores(encoded: Encoded, frames: int) -> Floats:
    """The listener's score for each mel frame: about 1 for speech and 0 for anything else."""
    order = encoded["cross_positions"].argsort()
    places = encoded["cross_positions"][order] * FRAMES_PER_POSITION
    scores: Floats = np.interp(np.arange(frames), places, encoded["speech"][order, 0]).astype(np.float32)
    return scores


class Whisper:
    def __init__(self, folder: Path, threads: int, *, probe: bool = False, pack: bool = True) -> None:
        """`probe` loads the graphs that also give their taps. `pack` is that of `Session`."""
        self.spec = Spec.load(folder)
        self.vocabulary = Vocabulary(folder)
        suffix = ".probe.onnx" if probe else ".onnx"
        self._encoder = Session(folder / f"encoder{suffix}", threads, pack=pack)
        self._decoder = Session(folder / f"decoder{suffix}", threads, pack=pack)
        self._scratch = Scratch()

    def encode(self, power: Floats, context: Context) -> Encoded:
        """Encode at most 30 s of mel power, shaped (mel_bins, frames)."""
        mel = log_mel(power, context.frames)
        if context.flat_padding:
            mel[:, power.shape[1] :] = 0
        return self._encoder(
            mel=mel[None],
            rows=context.rows,
            positions=context.positions,
            bias=context.bias,
            merges=np.array([context.merges]),
        )

    @contextmanager
    def start(self, windows: Sequence[Encoded], taps: Sequence[str] = ()) -> Iterator["Batch"]:
        """A batch with one empty sequence for each window."""
        with self._scratch.borrow() as allocate:
            yield Batch(self._decoder, self.spec, windows, taps, allocate)


class Batch:
    """Sequences that advance together, one for each window. Their state lies in arrays bound to the graph."""

    def __init__(
        self, decoder: Session, spec: Spec, windows: Sequence[Encoded], taps: Sequence[str], allocate: Allocate
    ) -> None:
        self._decoder = decoder
        size, count = len(windows), 2 * spec.decoder_layers
        heads, _, head_size = windows[0]["cross_0"].shape
        lengths = [len(window["cross_bias"]) for window in windows]

        # The graph reads each row of a cache only up to that row's length, so neither needs clearing.
        self._self = allocate((count, size, heads, _FIRST_ROOM, head_size), np.float32)
        self._cross = allocate((count, size, heads, max(lengths), head_size), windows[0]["cross_0"].dtype)
        self._bias = np.full((size, max(lengths)), _HIDDEN)
        for row, (window, length) in enumerate(zip(windows, lengths, strict=True)):
            self._bias[row, :length] = window["cross_bias"]
            for index in range(count):
                self._cross[index, row, :, :length] = window[f"cross_{index}"]
        self._inputs: dict[str, Array] = {
            "tokens": np.zeros((size, 1), np.int64),
            "last": np.full(size, -1, np.int32),
            "cross_last": np.array(lengths, np.int32) - 1,
            "cross_bias": self._bias.copy()[:, None, None],
            "cross_scales": np.stack([window["cross_scales"] for window in windows])[:, None],
        }
        self._logits = np.empty((size, 1, spec.vocabulary_size), np.float32)
        self.taps = {name: np.empty((size, 1, spec.width), np.float32) for name in taps}
        self.rows = list(range(size))  # which window each live row belongs to
        self._bind()

    def step(self, tokens: Sequence[int]) -> Floats:
        """Feed a token to each live row. The (rows, vocabulary_size) logits are valid until the next step."""
        self._inputs["tokens"][: len(tokens), 0] = tokens
        self._advance(1)
        self._call()
        return self._logits[: len(tokens), 0]

    def prompt(self, tokens: Sequence[Sequence[int]]) -> list[Floats]:
        """Feed several tokens to each row, and give the logits after each. A lone row reads the weights just once."""
        if len(tokens) > 1:
            return [self.step(column).copy() for column in zip(*tokens, strict=True)]
        steps = len(tokens[0])
        logits = np.empty((1, steps, self._logits.shape[2]), np.float32)
        bias = self._inputs["cross_bias"].repeat(steps, axis=2)
        self._advance(steps)
        self._bound({"tokens": np.array(tokens, np.int64), "cross_bias": bias}, {"logits": logits})()
        return list(logits.swapaxes(0, 1))

    def length(self, window: int) -> int:
        """How many tokens a window's row has been fed."""
        return int(self._inputs["last"][self.rows.index(window)]) + 1

    def take_back(self, window: int) -> Array:
        """Undo a row's last step, and give what `put_back` needs."""
        row, place = self.rows.index(window), self.length(window) - 1
        self._inputs["last"][row] -= 1
        return self._self[:, row, :, place].copy()

    def put_back(self, window: int, state: Array) -> None:
        """Replace a row's last step by the one that was taken back."""
        self._self[:, self.rows.index(window), :, self.length(window) - 1] = state

    def show_only(self, row: int, visible: Flags) -> None:
        """Hide the other positions of a row's encoding until `restart`."""
        self._inputs["cross_bias"][row, 0, 0, : len(visible)][~visible] = _HIDDEN

    def restart(self) -> None:
        """Forget all tokens, and show every position again. No row may have finished."""
        self._inputs["last"][:] = -1
        self._inputs["cross_bias"][:, 0, 0] = self._bias

    def finish(self, windows: Sequence[int]) -> None:
        """Stop computing these windows. The last live row moves into each gap, so `rows` changes its order."""
        for window in windows:
            row, last = self.rows.index(window), len(self.rows) - 1
            if row != last:
                length = self.length(self.rows[last])
                self._self[:, row, :, :length] = self._self[:, last, :, :length]
                self._cross[:, row] = self._cross[:, last]
                for array in self._inputs.values():
                    array[row] = array[last]
                self.rows[row] = self.rows[last]
            self.rows.pop()
        if windows and self.rows:
            self._bind()

    def _advance(self, steps: int) -> None:
        last = self._inputs["last"][: len(self.rows)]
        last += steps
        if last.max() >= self._self.shape[3]:
            self._self = np.pad(self._self, [(0, 0), (0, 0), (0, 0), (0, int(last.max()) + 1), (0, 0)])
            self._bind()

    def _bind(self) -> None:
        self._call = self._bound({}, {"logits": self._logits, **self.taps})

    def _bound(self, replaced: dict[str, Array], results: dict[str, Array]) -> BoundCall:
        live = len(self.rows)
        caches = {"self": self._self, "cross": self._cross}
        state = {f"{kind}_{index}": one[:live] for kind, cache in caches.items() for index, one in enumerate(cache)}
        inputs = {name: array[:live] for name, array in (self._inputs | replaced).items()}
        outputs = {name: array[:live] for name, array in results.items()}
        outputs |= {f"new_{name}": array for name, array in state.items()}
        return self._decoder.bind(inputs | state, outputs)
