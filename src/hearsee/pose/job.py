"""One run over many inputs, with one file of results and a drawing for each input."""

import os
import signal
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hearsee.engine.profile import stage
from hearsee.errors import MediaError, cause
from hearsee.media.inputs import Input
from hearsee.pose.estimator import PoseEstimator
from hearsee.pose.overlay import Overlay, check_overlay
from hearsee.pose.writer import PoseWriter

_KEPT_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".mp4")


def drawings_for(inputs: Sequence[Input], draw: str | None, *, overwrite: bool) -> list[Path]:
    """A file for each input, or none. In a folder, which is made, they lie as the inputs do below their common one."""
    if draw is None:
        return []
    folder = Path(draw)
    if not (folder.is_dir() or draw.endswith(("/", os.sep)) or not folder.suffix):
        if inputs[1:]:
            raise MediaError(f"{draw}: holds one drawing, and there are {len(inputs)} inputs; name a folder")
        check_overlay(folder, is_video=inputs[0].kind != "photo")
        return [folder]
    sources = [Path(os.path.abspath(one.path or "camera")) for one in inputs]  # noqa: PTH100  (links keep their names)
    root, paths = os.path.commonpath([one.parent for one in sources]), []
    for one, source in zip(inputs, sources, strict=True):
        suffix = source.suffix.lower()
        is_kept = suffix in _KEPT_SUFFIXES and (suffix == ".mp4") == (one.kind != "photo")
        paths.append(
            folder / f"{source.relative_to(root)}{'' if is_kept else '.jpg' if one.kind == 'photo' else '.mp4'}"
        )
        if os.path.lexists(paths[-1]) and not overwrite:
            raise MediaError(f"{paths[-1]}: is there already; name another folder, or pass --overwrite")
    try:
        for parent in {one.parent for one in paths}:
            parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise MediaError(f"{error.filename}: cannot be made: {cause(error)}") from error
    return paths


@dataclass
class Job:
    """Of several inputs, one that cannot be read is reported and the rest go on."""

    estimator: PoseEstimator
    inputs: Sequence[Input]
    drawings: Sequence[Path]
    threads: int | None
    on_seconds: Callable[[float, float | None], None]  # of a video on its own
    on_inputs: Callable[[int, int], None]  # done, and in all
    report: Callable[[MediaError], None]
    failures: int = field(default=0, init=False)

    def run(self, target: Path | Callable[[str], None], format: str, settings: Mapping[str, Any]) -> None:
        names, is_alone = [str(one.given) for one in self.inputs], len(self.inputs) == 1
        frames = self.estimator.stream(
            self.inputs,
            images=bool(self.drawings),
            progress=self.on_seconds if is_alone else None,
            on_error=None if is_alone else self._failed,
            **settings,
        )
        is_live, place, last = any(one.kind == "camera" for one in self.inputs), -1, None
        with _stop_requests(is_live) as stop, PoseWriter(target, format) as writer, ExitStack() as drawing:
            for frame in frames:
                if not last or frame.source != last.source or frame.index <= last.index:
                    place = names.index(str(frame.source), place + 1)
                    drawing.close()
                    if self.drawings:
                        overlay = drawing.enter_context(Overlay(self.drawings[place], threads=self.threads))
                    if not is_alone:
                        self.on_inputs(place, len(names))
                with stage("write"):
                    writer.write(last := frame)
                if self.drawings:
                    overlay.write(frame)
                if stop.is_set():
                    break
            if not last:  # an earlier file of results is worth more than an empty one
                raise MediaError(f"none of the {len(names)} inputs could be read")

    def _failed(self, error: MediaError) -> None:
        self.failures += 1
        self.report(error)


@contextmanager
def _stop_requests(is_live: bool) -> Iterator[threading.Event]:
    """A camera has no end, so Ctrl-C or a request to terminate finishes the outputs. A second one gives them up."""
    stop = threading.Event()

    def handle(*_: object) -> None:
        if stop.is_set():
            raise KeyboardInterrupt
        stop.set()

    with ExitStack() as undo:
        for number in (signal.SIGINT, signal.SIGTERM) * is_live:
            undo.callback(signal.signal, number, signal.signal(number, handle))
        yield stop
