"""The public face of pose estimation."""

import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Sized
from dataclasses import replace
from threading import Lock
from typing import TYPE_CHECKING, Any

from hearsee.engine.cores import usable_threads
from hearsee.engine.devices import Device, choose
from hearsee.engine.options import EngineOptions
from hearsee.engine.placement import Place, Placement
from hearsee.engine.profile import stage
from hearsee.engine.trace import Trace
from hearsee.errors import DeviceError, MediaError, OptionError
from hearsee.media.inputs import Input, Reporter, Sources, inputs_in
from hearsee.media.photo import Photo, PhotoSource
from hearsee.media.picture import Picture
from hearsee.pose.letterbox import Letterbox
from hearsee.pose.options import DEFAULT_MODEL, EstimateOptions, ModelOptions, StreamOptions
from hearsee.pose.overlaps import distinct
from hearsee.pose.pipeline import in_order
from hearsee.pose.results import Frame, People
from hearsee.pose.tracking import PoseTracker
from hearsee.pose.yolo.calibration import Calibration
from hearsee.pose.yolo.family import PoseFamily
from hearsee.pose.yolo.network import Network
from hearsee.pose.yolo.sources import find_network

if TYPE_CHECKING:
    from hearsee.pose.yolo.verification import Verification

_Result = tuple[int, Frame | MediaError]


class PoseEstimator:
    """People's poses with YOLO26-pose, YOLO11-pose or YOLOv8-pose. One instance may serve several threads.

    `model` is `yolo26n-pose`, a bundle's hub id or folder, or an ONNX or ExecuTorch export of Ultralytics'. It is
    downloaded and compiled on first use; `notify` is told when compiling starts. The other options are `size`,
    `revision`, `device`, `threads` and `precision`. For int8, `calibration` names pictures like those to come.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] = DEFAULT_MODEL,
        *,
        calibration: Sources | Iterable[Input] | None = None,
        notify: Callable[[str], None] = lambda stage: None,
        **options: Any,
    ) -> None:
        settings = ModelOptions(**options)
        if (settings.precision == "int8") != (calibration is not None):
            raise OptionError('precision="int8" and calibration, which names photos or a video of yours, go together')
        choose(device := "cpu" if calibration is not None else settings.device)  # before any download
        samples = None if calibration is None else Calibration(list(inputs_in(calibration)))
        self._threads, self._file = usable_threads(settings.threads), find_network(model, settings)
        self._family = PoseFamily(self._file, settings.size, samples, self._threads, notify)
        precision = "float16" if settings.precision == "auto" else settings.precision  # which is float32 on the CPU
        self._placement = Placement(self._family, EngineOptions(device, settings.threads, precision))
        self._about = about = self._placement.current()[0].about
        self._limit = about.limit(settings.size)
        if settings.size and max(self._limit) != settings.size:
            reason = f"a multiple of {about.head.strides[-1]}" if about.head else f"{max(self._limit)}, as exported"
            raise OptionError(f"{self._file.name}: size must be {reason}, not {settings.size}")
        self._single_core: tuple[Network, Place] | None = None
        self._lock = Lock()

    @property
    def device(self) -> Device:
        """Where the model runs now."""
        return self._placement.last.device

    @property
    def build(self) -> str:
        """In what numbers it runs there, in words."""
        build = self._placement.last.build
        numbers = "int8" if build.precision == "auto" else "float16" if build.half else "float32"
        return numbers if self._about.head else "the untouched graph"

    @property
    def size(self) -> int:
        """Pixels that a picture's longer side is scaled to."""
        return max(self._limit)

    @property
    def paths(self) -> list[os.PathLike[str]]:
        """Of the files that the model is read from."""
        return list(self._file.paths)

    def estimate(self, image: PhotoSource, **options: Any) -> People:
        """The people in a photo: a path, a binary file object, a PIL image or an RGB array.

        The options are `threshold`, `iou` and `max_people`.
        """
        return self._people(Photo(image), EstimateOptions(**options), alone=True)

    def stream(
        self,
        sources: Sources | Iterable[Input],
        *,
        images: bool = False,
        progress: Callable[[float, float | None], None] | None = None,
        on_error: Reporter | None = None,
        **options: Any,
    ) -> Iterator[Frame]:
        """A frame for each photo and for each frame of a video, in order and lazily.

        `sources` is whatever `estimate` takes, a video, a folder, a glob, a camera, or any iterable of those. With
        `images`, frames keep their pixels. `progress` gets the seconds of a video that are done, and those in all.
        With `on_error`, an input that cannot be read is reported to it and skipped. `smooth` is a further option.
        """
        inputs, settings = inputs_in(sources, on_error), StreamOptions(**options)
        is_stored = isinstance(sources, Sized | os.PathLike)
        for _, result in self.numbered(inputs, settings, images=images, progress=progress, is_stored=is_stored):
            if not isinstance(result, MediaError):
                yield result
            elif on_error:
                on_error(result)
            else:
                raise result

    def numbered(
        self,
        inputs: Iterable[Input],
        settings: StreamOptions,
        *,
        images: bool,
        progress: Callable[[float, float | None], None] | None,
        is_stored: bool = True,
    ) -> Iterator[_Result]:
        """As `stream`, with the number of each result's input. An error takes the place of what could not be read."""
        trackers, unnamed = dict[int, PoseTracker](), itertools.count()
        for number, frame in self._frames(inputs, settings, is_stored):
            if isinstance(frame, MediaError):
                yield number, frame
                continue
            if frame.source is None:
                frame = replace(frame, index=next(unnamed))
            elif frame.time is not None:
                trackers = {number: trackers.get(number) or PoseTracker(settings.smooth)}
                with stage("track"):
                    frame = replace(frame, people=trackers[number].follow(frame.people, frame.time))
            if progress and (timing := frame.kept_picture().timing):
                progress(frame.time or 0, timing.duration)
            yield number, frame if images else replace(frame, picture=None)

    def trace(self, image: PhotoSource | Picture) -> Trace:
        """The network's input and outputs for one picture."""
        picture, network = image if isinstance(image, Picture) else Photo(image), self._placement.current()[0]
        canvas = self._letterbox(picture, network).filled(picture)
        return Trace({"canvas": canvas, **network.tensors(canvas)})

    def verify(self, image: PhotoSource | Picture, **options: Any) -> "Verification":
        """Compare the people in a photo with those that the model's file gives when it runs untouched."""
        from hearsee.pose.yolo.verification import verify

        picture, (network, place) = image if isinstance(image, Picture) else Photo(image), self._placement.current()
        return verify(self._file, network, place.build, picture, EstimateOptions(**options), self._threads)

    def _frames(self, inputs: Iterable[Input], settings: EstimateOptions, all_stored: bool) -> Iterator[_Result]:
        def work(job: tuple[int, Picture | MediaError], alone: bool = False) -> _Result:
            number, picture = job
            if isinstance(picture, MediaError):
                return number, picture
            try:
                people = self._people(picture, settings, alone=alone)
            except MediaError as error:
                return number, error
            return number, Frame(picture.source, picture.index, picture.time, *picture.size, people, picture)

        # Files are read ahead, and a camera's frame is worked on at once. So is whatever a generator gives, since it
        # may wait long for the next picture, or put that in the place of this one.
        groups: Iterable[tuple[bool, Iterable[tuple[int, Input]]]]
        if all_stored:
            groups = itertools.groupby(enumerate(inputs), lambda pair: pair[1].kind != "camera")
        else:
            groups = ((pair[1].kind == "video", [pair]) for pair in enumerate(inputs))
        for is_stored, group in groups:
            jobs = ((number, picture) for number, one in group for picture in self._pictures(one))
            ahead = list(itertools.islice(jobs, 2 * is_stored))
            if len(ahead) == 2 and self._threads > 1:
                yield from in_order(work, itertools.chain(ahead, jobs), 2 if self.device.is_gpu else self._threads)
            else:
                yield from (work(job, alone=True) for job in itertools.chain(ahead, jobs))

    def _pictures(self, one: Input) -> Iterator[Picture | MediaError]:
        """There is at least one."""
        pictures = one.pictures(self._threads)
        try:
            for count in itertools.count():
                with stage("decode"):
                    picture = next(pictures, None)
                if picture:
                    yield picture
                elif count:
                    return
                else:
                    raise MediaError(f"{one.given}: has no pictures")
        except MediaError as error:
            yield error

    def _people(self, picture: Picture, settings: EstimateOptions, *, alone: bool) -> People:
        """If the picture is not `alone`, others are being worked on by the other cores."""
        while True:
            network, place = self._placement.current() if alone else self._for_one_core()
            with stage("read and scale"):
                canvas = (letterbox := self._letterbox(picture, network)).filled(picture)
            try:
                with stage("network"):
                    people = network(canvas, settings.threshold, settings.max_people)
                break
            except DeviceError as caught:
                error = caught.detached()
            del network
            self._placement.give_up(place, error)
        with stage("drop repeats"):
            people = distinct(people, settings.iou, settings.max_people, by_pose=self._about.is_nms_free)
            return letterbox.restored(people)

    def _letterbox(self, picture: Picture, network: Network) -> Letterbox:
        return network.about.letterbox(picture.size, self._limit)

    def _for_one_core(self) -> tuple[Network, Place]:
        network, place = self._placement.current()
        if place.device.is_gpu:
            return network, place
        with self._lock:
            if not self._single_core:
                with stage("load", whole=True):
                    self._single_core = self._family.load(place, threads=1), place
            return self._single_core
