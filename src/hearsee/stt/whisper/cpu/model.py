"""Calls the graphs that were compiled for the CPU."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from hearsee.engine.scratch import Allocate, Scratch
from hearsee.engine.session import BoundCall, Session
from hearsee.media.arrays import Array, Flags, Floats
from hearsee.stt.whisper.model import HIDDEN, Batch, Encoded, Whisper, graph_file, padded_bias
from hearsee.stt.whisper.scores import Scores, log_sum_exp
from hearsee.stt.whisper.spec import Spec
from hearsee.stt.windows import LONGEST

_FIRST_ROOM = 128  # tokens in the self-attention cache until it grows; nearly every window needs fewer


class CpuWhisper(Whisper):
    batch_rows, batch_frames = 8, 4 * LONGEST

    def __init__(self, folder: Path, threads: int, *, taps: bool = False, pack: bool = True) -> None:
        """`taps` loads the graphs that also give their intermediate tensors. `pack` is that of `Session`."""
        super().__init__(folder)
        self._encoder = Session(graph_file(folder, "encoder", taps), threads, pack=pack)
        self._decoder = Session(graph_file(folder, "decoder", taps), threads, pack=pack)
        self._scratch = Scratch()

    @contextmanager
    def start(self, windows: Sequence[Encoded]) -> Iterator[Batch]:
        with self._scratch.borrow() as allocate:
            yield CpuBatch(self._decoder, self.spec, windows, allocate)


class CpuBatch(Batch):
    """The state lies in arrays that are bound to the graph. Row i of each belongs to the window `live[i]`."""

    def __init__(self, decoder: Session, spec: Spec, windows: Sequence[Encoded], allocate: Allocate) -> None:
        self._decoder = decoder
        self._word_ids, self._notes = np.arange(spec.end), np.unique(np.array(spec.suppressed, np.int64))
        size, count = len(windows), 2 * spec.decoder_layers
        heads, _, head_size = windows[0]["cross_0"].shape
        lengths = [len(window["cross_bias"]) for window in windows]

        # The graph reads each row of a cache only up to that row's length, so neither needs clearing.
        self._self = allocate((count, size, heads, _FIRST_ROOM, head_size), np.float32)
        self._cross = allocate((count, size, heads, max(lengths), head_size), windows[0]["cross_0"].dtype)
        self._bias = padded_bias(windows, size, max(lengths))
        for row, (window, length) in enumerate(zip(windows, lengths, strict=True)):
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
        self.live = list(range(size))
        self._bind()

    def step(self, tokens: Sequence[int]) -> list[Scores]:
        self._feed(tokens)
        return self._scores(self._logits[: len(tokens), 0])

    def prompt(self, tokens: Sequence[Sequence[int]]) -> tuple[list[Scores], list[Scores]]:
        """A lone window reads the weights just once."""
        steps = len(tokens[0])
        logits = np.empty((len(tokens), steps, self._logits.shape[2]), np.float32)
        if len(tokens) > 1:
            for index, column in enumerate(zip(*tokens, strict=True)):
                self._feed(column)
                logits[:, index] = self._logits[:, 0]
        else:
            bias = self._inputs["cross_bias"].repeat(steps, axis=2)
            self._advance(steps)
            self._bound({"tokens": np.array(tokens, np.int64), "cross_bias": bias}, logits)()
        return self._scores(logits[:, 0].copy()), self._scores(logits[:, -1])

    def length(self, window: int) -> int:
        return int(self._inputs["last"][self.live.index(window)]) + 1

    def take_back(self, window: int) -> Callable[[], None]:
        row, place = self.live.index(window), self.length(window) - 1
        self._inputs["last"][row] -= 1
        state = self._self[:, row, :, place].copy()

        def put_back() -> None:
            self._self[:, self.live.index(window), :, place] = state

        return put_back

    def show_only(self, window: int, visible: Flags) -> None:
        self._inputs["cross_bias"][self.live.index(window), 0, 0, : len(visible)][~visible] = HIDDEN

    def restart(self) -> None:
        self._inputs["last"][:] = -1
        self._inputs["cross_bias"][:, 0, 0] = self._bias

    def finish(self, windows: Sequence[int]) -> None:
        """The last live row moves into each gap."""
        for window in windows:
            row, last = self.live.index(window), len(self.live) - 1
            if row != last:
                length = self.length(self.live[last])
                self._self[:, row, :, :length] = self._self[:, last, :, :length]
                self._cross[:, row] = self._cross[:, last]
                for array in self._inputs.values():
                    array[row] = array[last]
                self.live[row] = self.live[last]
            self.live.pop()
        if windows and self.live:
            self._bind()

    def _scores(self, logits: Floats) -> list[Scores]:
        words, special = np.split(logits, [len(self._word_ids)], axis=1)
        notes, words[:, self._notes] = words[:, self._notes], HIDDEN
        return [
            Scores(row, self._word_ids, log_sum_exp(row), notes[index], special[index])
            for index, row in enumerate(words)
        ]

    def _feed(self, tokens: Sequence[int]) -> None:
        self._inputs["tokens"][: len(tokens), 0] = tokens
        self._advance(1)
        self.taps = self._call()

    def _advance(self, steps: int) -> None:
        last = self._inputs["last"][: len(self.live)]
        last += steps
        if last.max() >= self._self.shape[3]:
            self._self = np.pad(self._self, [(0, 0), (0, 0), (0, 0), (0, int(last.max()) + 1), (0, 0)])
            self._bind()

    def _bind(self) -> None:
        self._call = self._bound({}, self._logits)

    def _bound(self, replaced: dict[str, Array], logits: Floats) -> BoundCall:
        live = len(self.live)
        caches = {"self": self._self, "cross": self._cross}
        state = {f"{kind}_{index}": one[:live] for kind, cache in caches.items() for index, one in enumerate(cache)}
        inputs = {name: array[:live] for name, array in (self._inputs | replaced).items()}
        outputs = {"logits": logits[:live]} | {f"new_{name}": array for name, array in state.items()}
        return self._decoder.bind(inputs | state, outputs)
