"""Times a model on one device, as a user meets it: loading, a short clip and a long recording."""

import signal
import statistics
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass, field
from multiprocessing import get_context
from typing import Any

import numpy as np

from hearsee.errors import DeviceError
from hearsee.stt.features import SAMPLE_RATE
from hearsee.stt.recording import Recording
from hearsee.stt.transcriber import Transcriber
from hearsee.stt.whisper.loading import SAMPLE

_LONG = 16  # times the sample: about three minutes
_PAUSE = 2.5  # seconds between them; in one window, the repeats would look like a loop and be redone
_PATIENCE = 60  # seconds that the long recording may be expected to take; a slow device gets a shorter one


@dataclass(frozen=True)
class Timing:
    device: str
    build: str = ""
    load_seconds: float | None = None  # once compiled and checked
    clip_speed: float | None = None  # seconds of audio a second
    long_speed: float | None = None
    text: str = ""  # of the clip
    error: str | None = None
    notes: list[str] = field(default_factory=list)


def bench(model: str, device: str, **options: Any) -> Timing:
    """Each call takes a process of its own, so that a driver's crash ends only that. Ctrl-C ends it without a word."""
    with ProcessPoolExecutor(1, get_context("spawn"), signal.signal, (signal.SIGINT, signal.SIG_DFL)) as pool:
        try:
            return pool.submit(_timing, model, device, options).result()
        except DeviceError as error:
            return Timing(device, error=str(error))
        except BrokenProcessPool:
            return Timing(device, error=f"{device}: the process that used it crashed")


def _timing(model: str, device: str, options: dict[str, Any]) -> Timing:
    with Recording(SAMPLE) as recording:
        clip = np.concatenate(list(recording))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        Transcriber(model, device=device, **options)  # downloads, compiles and checks; dropping it closes the GPU
        began = time.perf_counter()
        stt = Transcriber(model, device=device, **options)
        load = time.perf_counter() - began
        text = stt.transcribe(clip).text
        short = _seconds(lambda: stt.transcribe(clip), runs=3)
        repeats = max(1, min(_LONG, int(_PATIENCE / 2 / short)))
        long = np.tile(np.pad(clip, (0, int(_PAUSE * SAMPLE_RATE))), repeats)
        stt.transcribe(long)
        speeds = len(clip) / SAMPLE_RATE / short, len(long) / SAMPLE_RATE / _seconds(lambda: stt.transcribe(long), 1)
    notes = list(dict.fromkeys(str(warning.message) for warning in caught))
    return Timing(device, stt.build, load, *speeds, text, None, notes)


def _seconds(work: Callable[[], object], runs: int) -> float:
    times = []
    for _ in range(runs):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return statistics.median(times)
