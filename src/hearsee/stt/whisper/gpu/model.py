"""Calls the graphs that were compiled for a GPU."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from threading import Lock

import numpy as np

from hearsee.engine.devices import Device
from hearsee.engine.gpu_session import GpuSession, Tensor
from hearsee.engine.placement import Place
from hearsee.errors import WrongResultError
from hearsee.media.arrays import Array, Flags, Floats
from hearsee.stt.whisper.context import Context
from hearsee.stt.whisper.gpu.shortlist import Shortlist
from hearsee.stt.whisper.model import HIDDEN, Batch, Encoded, Whisper, graph_file, padded_bias, shared_length
from hearsee.stt.whisper.scores import Scores
from hearsee.stt.whisper.spec import ENCODER_POSITIONS, Spec
from hearsee.stt.whisper.vocabulary import Vocabulary
from hearsee.stt.windows import LONGEST

ALIGNMENT_WEIGHTS = "alignment.npy"  # (heads, head_size, width): the keys stay on the GPU, so these few are made again

# A batch is padded to one of a few shapes, so that its recorded commands and its shaders serve again.
MOST_ROWS = 16
_ROW_COUNTS = (1, 4, 8, MOST_ROWS)
_LENGTHS = (512, 1024, ENCODER_POSITIONS)
_CACHE_BYTES = 1400 << 20  # four windows of the largest model; int8, which is for small cards, gets a quarter


class GpuWhisper(Whisper):
    def __init__(self, place: Place, *, taps: bool = False) -> None:
        folder, device = place.folder, place.device
        super().__init__(Spec.load(folder), Vocabulary.load(folder))
        self._alignment_weights = np.load(folder / ALIGNMENT_WEIGHTS)
        self._device, self._budget = device, _CACHE_BYTES // (4 if place.build.precision == "int8" else 1)
        self._encoder = GpuSession(graph_file(folder, "encoder", taps), device)
        self._cross = GpuSession(folder / "cross.onnx", device)
        self._decoder = GpuSession(graph_file(folder, "decoder", taps), device, capture=True)
        self._shortlist = Shortlist(self.spec)
        fitting = [rows for rows in _ROW_COUNTS if self._cache_bytes(rows, ENCODER_POSITIONS) <= self._budget]
        self.batch_rows = self.most_beams = max(fitting, default=1)
        self.batch_frames = (self.batch_rows + 1) * LONGEST
        self._idle: list[GpuBatch] = []  # the most recently used comes last
        self._lock = Lock()

    def short_context(self, frames: int) -> Context:
        """Any length that is no multiple of four would need shaders of its own."""
        return Context.short(frames, self.spec.merged_share, multiple=4)

    def encode(self, power: Floats, context: Context) -> Encoded:
        encoded = super().encode(power, context)
        _require_finite(encoded["speech"], self._device)  # each of these draws on a whole row of the state
        return encoded

    def alignment_keys(self, encoded: Encoded) -> Floats:
        return np.asarray(encoded["state"].astype(np.float32) @ self._alignment_weights.swapaxes(1, 2))

    @contextmanager
    def start(self, windows: Sequence[Encoded], beams: int = 1) -> Iterator[Batch]:
        rows = next(count for count in _ROW_COUNTS if count >= len(windows) * beams)
        length = next(length for length in _LENGTHS if length >= max(len(window["state"]) for window in windows))
        batch = self._borrow(rows, length)
        try:
            batch.begin([*windows] * beams)  # a recorded step has keys and values for each row
            batch.live = batch.live[: len(windows)]
            yield batch
        finally:
            with self._lock:
                self._idle.append(batch)

    def _borrow(self, rows: int, length: int) -> "GpuBatch":
        with self._lock:
            for batch in self._idle:
                if batch.shape == (rows, length):
                    self._idle.remove(batch)
                    return batch
            room = self._budget - self._cache_bytes(rows, length)
            while self._idle and sum(self._cache_bytes(*batch.shape) for batch in self._idle) > room:
                self._idle.pop(0).close()
        return GpuBatch(self._cross, self._decoder, self._shortlist, rows, length)

    def _cache_bytes(self, rows: int, length: int) -> int:
        layouts = self._decoder.input_layouts(batch=rows, twice=2 * rows, n=length).values()
        return sum(math.prod(shape) * dtype.itemsize for shape, dtype in layouts)


class GpuBatch(Batch):
    """Row i belongs to window i throughout. A row that is finished or spare repeats its last step."""

    def __init__(self, cross: GpuSession, decoder: GpuSession, shortlist: Shortlist, rows: int, length: int) -> None:
        self.shape, self._shortlist, self._device = (rows, length), shortlist, decoder.device
        feed = np.zeros(2 * rows, np.int32)  # in one piece, since each copy to the GPU is a submission of its own
        self._tokens, self._last = np.split(feed, 2)
        self._result = np.empty((rows, 1, shortlist.width), np.float32)
        layouts = decoder.input_layouts(batch=rows, twice=2 * rows, n=length)
        held = {name: decoder.allocate(*layout) for name, layout in layouts.items() if name != "feed"}
        self._bias = held["cross_bias"]
        self._states = cross.allocate(*cross.input_layouts(batch=rows, n=length)["states"])
        self._project = cross.bind({"states": self._states}, {name: held[name] for name in cross.outputs})
        caches: dict[str, Tensor] = {
            f"new_{name}": one for name, one in held.items() if f"new_{name}" in decoder.outputs
        }
        inputs: dict[str, Tensor] = {"feed": feed, **held}
        self._call = decoder.bind(inputs, {"shortlist": self._result, **caches})

    def begin(self, windows: Sequence[Encoded]) -> None:
        states = np.zeros(self._states.shape, self._states.dtype)
        for row, window in zip(states, windows, strict=False):
            row[: len(window["state"])] = window["state"]
        self._states.write(states)
        self._project()
        self._whole_bias = padded_bias(windows, *self.shape)
        self._whole_bias[len(windows) :] = 0
        self.live = list(range(len(windows)))
        self.restart()

    def close(self) -> None:
        self._call.close()

    def step(self, tokens: Sequence[int]) -> list[Scores]:
        self._feed(tokens)
        return self._scores()

    def prompt(self, tokens: Sequence[Sequence[int]]) -> tuple[list[Scores], list[Scores]]:
        first, *columns = zip(*tokens, strict=True)
        opening = self.step(first)
        for index, column in enumerate(columns, 1):
            self._feed(column, wait=index == len(columns))
        return opening, self._scores()

    def length(self, window: int) -> int:
        return len(self._fed[window])

    def take_back(self, window: int) -> Callable[[], None]:
        token = self._fed[window].pop()

        def put_back() -> None:
            self._fed[window][-1], self._stale = token, True

        return put_back

    def branch(self, parents: Sequence[int]) -> None:
        """The caches cannot be copied, so a row is fed again the tokens in which it differs from its parent."""
        fed = [list(self._fed[one]) for one in parents]
        missing = [len(new) - shared_length(old, new) for old, new in zip(self._fed, fed, strict=False)]
        self.live = list(range(len(parents)))
        for back in reversed(range(max(missing))):
            self._fed[: len(fed)] = [
                new[: len(new) - min(back, max(count - 1, 0))] for new, count in zip(fed, missing, strict=True)
            ]
            self._run(wait=False)
        self._fed[: len(fed)] = fed

    def show_only(self, window: int, visible: Flags) -> None:
        self._shown[window, : len(visible)][~visible] = HIDDEN
        self._bias_is_sent = False

    def restart(self) -> None:
        self._fed: list[list[int]] = [[] for _ in range(self.shape[0])]
        self._tokens[:], self._last[:] = 0, 0
        self._stale = False  # whether a cache holds a token that was replaced
        self._shown, self._bias_is_sent = self._whole_bias.copy(), False

    def finish(self, windows: Sequence[int]) -> None:
        self.live = [window for window in self.live if window not in windows]

    def _feed(self, tokens: Sequence[int], *, wait: bool = True) -> None:
        if not self._bias_is_sent:
            self._bias.write(self._shown[:, None, None])
            self._bias_is_sent = True
        if self._stale:  # feeding every row its last token again mends those rows, and changes no other
            self._run(wait=False)
            self._stale = False
        for window, token in zip(self.live, tokens, strict=True):
            self._fed[window].append(token)
        self._run(wait)

    def _run(self, wait: bool) -> None:
        for window in self.live:
            self._tokens[window], self._last[window] = self._fed[window][-1], len(self._fed[window]) - 1
        self.taps = self._call(wait=wait)

    def _scores(self) -> list[Scores]:
        rows = self._result[self.live, 0]
        _require_finite(rows, self._device)
        return self._shortlist.scores(rows)


def _require_finite(values: Array, device: Device) -> None:
    if not np.isfinite(values).all():
        raise WrongResultError(f"{device}: its results overflowed")
