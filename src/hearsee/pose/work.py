"""Pose estimation as the work of a batch."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import asdict, dataclass, replace
from itertools import groupby
from pathlib import Path

from hearsee.batch.work import Item, Progress
from hearsee.engine.profile import stage
from hearsee.errors import MediaError
from hearsee.media.inputs import Input, inputs_in
from hearsee.media.interrupts import stop_requests
from hearsee.pose.estimator import PoseEstimator
from hearsee.pose.options import ModelOptions, StreamOptions
from hearsee.pose.overlay import Overlay
from hearsee.pose.results import Frame
from hearsee.pose.writer import PoseWriter
from hearsee.pose.yolo.sources import find_network

DRAWING = "drawing"  # an item's other outputs are named by their format
_KEPT_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp")


def drawing_suffix(one: Input) -> str:
    own = one.path.suffix if one.path else ""
    return ".mp4" if one.kind != "photo" else own if own.lower() in _KEPT_SUFFIXES else ".jpg"


@dataclass(frozen=True)
class Estimation:
    """`gather` is given every frame as well."""

    model: str
    engine: ModelOptions
    settings: StreamOptions
    calibration: Sequence[Input] | None
    gather: Callable[[Frame], None] | None = None

    def recipe(self) -> tuple[object, Sequence[Path]]:
        samples = [one.path for one in self.calibration or () if one.path]
        return (self.engine.precision, self.engine.size, self.settings), [
            *find_network(self.model, self.engine).paths,
            *samples,
        ]

    def load(self, notify: Callable[[str], None], threads: int | None = None) -> PoseEstimator:
        engine = replace(self.engine, threads=self.engine.threads or threads)
        return PoseEstimator(self.model, calibration=self.calibration, notify=notify, **asdict(engine))

    def run(self, model: PoseEstimator, items: Sequence[Item], progress: Progress) -> Iterator[MediaError | None]:
        inputs = [next(inputs_in([one.source])) for one in items]
        images = any(DRAWING in one.outputs for one in items)
        results = model.numbered(inputs, self.settings, images=images, progress=progress)
        stop = threading.Event()
        with stop_requests(stop.set) if any(one.kind == "camera" for one in inputs) else nullcontext():
            for number, its in groupby(results, lambda result: result[0]):
                yield self._written(items[number], (result for _, result in its), stop)
                if stop.is_set():
                    return

    def _written(self, item: Item, results: Iterator[Frame | MediaError], stop: threading.Event) -> MediaError | None:
        is_gathering = False
        try:
            with ExitStack() as stack:
                writers: list[Overlay | PoseWriter] = []
                for kind, path in item.outputs.items():
                    writers.append(
                        Overlay(path, threads=self.engine.threads) if kind == DRAWING else PoseWriter(path, kind)
                    )
                    stack.enter_context(writers[-1])
                for frame in results:
                    if isinstance(frame, MediaError):
                        raise frame
                    with stage("write"):
                        is_gathering = True
                        if self.gather:
                            self.gather(frame)
                        is_gathering = False
                    for writer in writers:
                        writer.write(frame)
                    if stop.is_set():
                        break
        except MediaError as error:
            if is_gathering:  # the results of all inputs cannot be written
                raise
            return error
        return None
