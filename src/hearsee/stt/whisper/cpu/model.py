"""Calls the graphs that were compiled for the CPU."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from hearsee.engine.scratch import Allocate, Scratch
from hearsee.engine.session import BoundCall, Session
from hearsee.media.arrays import Array, Flags, Floats
from hearsee.stt.whisper.model import HIDDEN, Batch, Encoded, Whisper, graph_file, padded_bias, shared_length
from hearsee.stt.whisper.scores import Scores, log_sum_exp
from hearsee.stt.whisper.spec import Spec
from hearsee.stt.whisper.vocabulary import Vocabulary
from hearsee.stt.windows import LONGEST

SCORED_STEPS = 3  # of a prompt: the start, the language and the task
_MOST_STEPS = 64  # at once: the runtime wants no more than the shortest window has positions
_FIRST_ROOM = 128  # tokens in the self-attention cache until it grows; nearly every window needs fewer


class CpuWhisper(Whisper):
    batch_rows, batch_frames, most_beams = 8, 4 * LONGEST, 8

    def __init__(self, folder: Path, threads: int, *, taps: bool = False, pack: bool = True) -> None:
        """`taps` loads the graphs that also give their intermediate tensors. `pack` is that of `Session`."""
        super().__init__(Spec.load(folder), Vocabulary.load(folder))
        self._encoder = Session(graph_file(folder, "encoder", taps), threads, pack=pack)
        self._decoder = Session(graph_file(folder, "decoder", taps), threads, pack=pack)
        self._scratch = Scratch()

    def alignment_keys(self, encoded: Encoded) -> Floats:
        heads, scales = self.spec.alignment_heads, encoded["cross_scales"]
        return np.stack([encoded[f"cross_{2 * layer}"][head] * scales[2 * layer] for layer, head in heads])

    @contextmanager
    def start(self, windows: Sequence[Encoded], beams: int = 1) -> Iterator[Batch]:
        with self._scratch.borrow() as allocate:
            yield CpuBatch(self._decoder, self.spec, windows, beams, allocate)


class CpuBatch(Batch):
    """The state lies in arrays that are bound to the graph. Row i of each belongs to the sequence `live[i]`."""

    def __init__(
        self, decoder: Session, spec: Spec, windows: Sequence[Encoded], beams: int, allocate: Allocate
    ) -> None:
        self._decoder, self._is_shared = decoder, beams > 1
        self._word_ids, self._notes = np.arange(spec.end), np.unique(np.array(spec.suppressed, np.int64))
        size, count = len(windows) * beams, 2 * spec.decoder_layers
        heads, _, head_size = windows[0]["cross_0"].shape
        lengths = [len(window["cross_bias"]) for window in windows]

        # The graph reads each row of a cache only up to that row's length, so neither needs clearing.
        self._self = allocate((count, size, heads, _FIRST_ROOM, head_size), np.float32)
        self._cross = allocate((count, len(windows), heads, max(lengths), head_size), windows[0]["cross_0"].dtype)
        self._bias = padded_bias([*windows] * beams, size, max(lengths))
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
        self._widths = {"logits": spec.vocabulary_size, "queries": spec.query_width}
        self._outputs = self._room_for(size, 1)
        self._fed: list[list[int]] = [[] for _ in range(beams)]  # kept only of beams
        self._calls: dict[int, BoundCall] = {}  # by the number of live rows
        self.live = list(range(len(windows)))

    def step(self, tokens: Sequence[int]) -> list[Scores]:
        self._feed(tokens)
        return self._scores({name: one[: len(tokens), 0] for name, one in self._outputs.items()})

    def prompt(self, tokens: Sequence[Sequence[int]]) -> tuple[list[Scores], list[Scores]]:
        """Several steps of one window read the weights just once, as one step of several windows does."""
        if (steps := len(tokens[0])) > _MOST_STEPS:
            self.prompt([one[: steps // 2] for one in tokens])
            return self.prompt([one[steps // 2 :] for one in tokens])
        outputs = self._room_for(len(tokens), min(steps, SCORED_STEPS))
        if len(tokens) > 1 and steps <= SCORED_STEPS:
            for index, column in enumerate(zip(*tokens, strict=True)):
                self._feed(column)
                for name, one in outputs.items():
                    one[:, index] = self._outputs[name][: len(tokens), 0]
        else:
            self._advance(tokens)
            for row, its in enumerate(tokens):
                bias = self._inputs["cross_bias"][row : row + 1].repeat(steps, axis=2)
                self._bound(slice(row, row + 1), {"tokens": np.array([its], np.int64), "cross_bias": bias}, outputs)()
        first, last = ({name: one[:, index].copy() for name, one in outputs.items()} for index in (0, -1))
        return self._scores(first), self._scores(last)

    def branch(self, parents: Sequence[int]) -> None:
        """Only the tokens in which two beams differ are copied."""
        last, fed = self._inputs["last"], [list(self._fed[one]) for one in parents]
        moves = [(row, slice(shared_length(self._fed[row], fed[row]), len(fed[row]))) for row in range(len(parents))]
        copies = [
            (row, span, self._self[:, parents[row], :, span].copy()) for row, span in moves if parents[row] != row
        ]
        for row, span, state in copies:
            self._self[:, row, :, span] = state
        self._fed[: len(parents)], last[: len(parents)], self.live = fed, last[list(parents)], list(range(len(parents)))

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
        self._fed = [[] for _ in self._fed]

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

    def _room_for(self, rows: int, steps: int) -> dict[str, Floats]:
        return {name: np.empty((rows, steps, width), np.float32) for name, width in self._widths.items()}

    def _scores(self, outputs: dict[str, Floats]) -> list[Scores]:
        words, special = np.split(outputs["logits"], [len(self._word_ids)], axis=1)
        notes, words[:, self._notes] = words[:, self._notes], HIDDEN
        return [
            Scores(row, self._word_ids, log_sum_exp(row), notes[index], special[index], outputs["queries"][index])
            for index, row in enumerate(words)
        ]

    def _feed(self, tokens: Sequence[int]) -> None:
        live = len(tokens)
        self._inputs["tokens"][:live, 0] = tokens
        self._advance([[one] for one in tokens])
        if live not in self._calls:
            bias = {"cross_bias": self._inputs["cross_bias"][:live].reshape(1, 1, live, -1)} if self._is_shared else {}
            self._calls[live] = self._bound(slice(live), bias, self._outputs)
        self.taps = self._calls[live]()

    def _advance(self, tokens: Sequence[Sequence[int]]) -> None:
        last = self._inputs["last"][: len(tokens)]
        last += len(tokens[0])
        for fed, new in zip(self._fed, tokens, strict=False) if self._is_shared else ():
            fed += new
        if last.max() >= self._self.shape[3]:
            self._self = np.pad(self._self, [(0, 0), (0, 0), (0, 0), (0, int(last.max()) + 1), (0, 0)])
            self._calls.clear()

    def _bound(self, rows: slice, replaced: dict[str, Array], results: dict[str, Floats]) -> BoundCall:
        """What beams share has one row, which any slice from the first takes whole."""
        caches = {"self": self._self, "cross": self._cross}
        state = {f"{kind}_{index}": one[rows] for kind, cache in caches.items() for index, one in enumerate(cache)}
        inputs = {name: array[rows] for name, array in self._inputs.items()} | replaced
        outputs = {name: one[rows] for name, one in results.items()} | {
            f"new_{name}": one for name, one in state.items()
        }
        return self._decoder.bind(inputs | state, outputs)
