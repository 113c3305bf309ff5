"""A pose network on a GPU. The whole head runs there, since a second call would cost more than it saves."""

from pathlib import Path
from threading import Lock

import numpy as np

from hearsee.engine.gpu import BUFFER_BYTES
from hearsee.engine.gpu_session import GpuCall, GpuSession
from hearsee.engine.placement import Place
from hearsee.errors import DeviceError, WrongResultError
from hearsee.media.arrays import Floats, Pixels
from hearsee.pose.yolo.about import About
from hearsee.pose.yolo.agreement import gap_between, trial_canvas
from hearsee.pose.yolo.network import UNTOUCHED, WHOLE, Network, Rows, UntouchedNetwork

_MOST_RECORDINGS = 4  # each holds the working memory for one shape of canvas
_TOLERANCES = {False: 1e-3, True: 5e-2}  # of the outputs' spread, in float32 and in float16


def load_on_gpu(place: Place, about: About, size: int | None) -> Network:
    width, height = about.limit(size)
    if (largest := about.bytes_needed(height, width) // (1 + place.build.half)) > BUFFER_BYTES:
        limit = f"a tensor of {largest / 2**20:,.0f} MiB, and a GPU takes {BUFFER_BYTES >> 20} at most"
        raise DeviceError(f"{place.device}: at size {max(width, height)} the network has {limit}")
    if about.head:
        return GpuNetwork(place.folder / WHOLE, place, about)
    return UntouchedNetwork(GpuSession(place.folder / UNTOUCHED, place.device, on_cpu=about.on_cpu), about)


class GpuNetwork(Network):
    """Starting its 300 kernels takes a GPU longer than running them, so they are recorded once for each shape."""

    def __init__(self, path: Path, place: Place, about: About) -> None:
        super().__init__(about)
        capture = place.build.kernels != "plain kernels"
        self._session, self._lock = GpuSession(path, place.device, capture=capture, on_cpu=about.on_cpu), Lock()
        self._calls: dict[tuple[int, ...], tuple[GpuCall, Floats, Floats, Floats]] = {}  # the latest last

    def logits(self, canvas: Pixels) -> tuple[Floats, Rows]:
        with self._lock:
            self._calls[canvas.shape] = bound = self._calls.pop(canvas.shape, None) or self._bound(*canvas.shape[1:])
            call, pixels, *outputs = bound
            pixels[0] = canvas
            call()
            logits, rows = (one.copy() for one in outputs)
        if not np.isfinite(logits).all():
            raise WrongResultError(f"{self._session.device}: the network's scores are not finite")
        return logits, rows.__getitem__

    def _bound(self, height: int, width: int) -> tuple[GpuCall, Floats, Floats, Floats]:
        assert self.about.head
        if len(self._calls) >= _MOST_RECORDINGS:
            self._calls.pop(next(iter(self._calls)))[0].close()
        cells, pixels = self.about.head.starts(height, width)[-1], np.empty((1, 3, height, width), np.float32)
        logits, rows = (
            np.empty((cells, one), np.float32) for one in (len(self.about.class_names), self.about.row_width)
        )
        return self._session.bind({"canvas": pixels}, {"logits": logits, "rows": rows}), pixels, logits, rows


def difference(on_gpu: Network, on_cpu: Network, *, half: bool) -> str:
    """How the two differ by more than their arithmetic explains, or nothing."""
    about = on_gpu.about
    if not (about.head and on_cpu.about.head):
        canvas = trial_canvas(*about.exported[1:])
        gap = gap_between(on_cpu(canvas, -1, 300), on_gpu(canvas, -1, 300))
        return "" if gap.is_within(max(canvas.shape)) else f"its poses are {gap.pixels:.1f} pixels off the CPU's"
    canvas = trial_canvas(*(count * about.head.strides[-1] for count in (5, 8)))
    on_gpu.logits(canvas[::-1])  # so that the call that counts is a replay
    for (name, expected), found in zip(on_cpu.tensors(canvas).items(), on_gpu.tensors(canvas).values(), strict=True):
        error = np.sqrt(np.mean((found - expected) ** 2)) / max(expected.std(), 1e-6)
        if not error <= _TOLERANCES[half]:
            return f"its {name} are {error:.1%} off the CPU's"
    return ""
