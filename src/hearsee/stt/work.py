"""Transcription as the work of a batch."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from hearsee.batch.work import Item, Progress
from hearsee.errors import MediaError
from hearsee.stt.options import SubtitleOptions, TranscribeOptions, WhisperOptions
from hearsee.stt.results import Transcript
from hearsee.stt.transcriber import Transcriber
from hearsee.stt.whisper.loading import find_model


@dataclass(frozen=True)
class Transcription:
    """An item's outputs are named by their format. `show` is given each transcript as well."""

    model: str
    engine: WhisperOptions
    settings: TranscribeOptions
    limits: SubtitleOptions
    show: Callable[[str, Transcript], None] | None = None

    def recipe(self) -> tuple[object, Sequence[Path]]:
        paths = find_model(self.model, replace(self.engine, device="auto")).paths
        return (self.engine.precision, self.settings, self.limits), paths

    def load(self, notify: Callable[[str], None], threads: int | None = None) -> Transcriber:
        return Transcriber(
            self.model, notify=notify, **asdict(replace(self.engine, threads=self.engine.threads or threads))
        )

    def run(self, model: Transcriber, items: Sequence[Item], progress: Progress) -> Iterator[MediaError | None]:
        sources, settings = [one.source for one in items], {"progress": progress, **asdict(self.settings)}
        results = model.stream_many(sources, **settings) if sources[1:] else [_alone(model, sources[0], settings)]
        for item, result in zip(items, results, strict=True):
            try:
                if isinstance(result, MediaError):
                    raise result
                for format, path in item.outputs.items():
                    result.save(path, format, **asdict(self.limits))
            except MediaError as error:
                yield error
                continue
            if self.show:
                self.show(item.source, result)
            yield None


def _alone(model: Transcriber, source: str, settings: dict[str, Any]) -> Transcript | MediaError:
    """One short file is done sooner on all cores than in a batch, which gives each core its own."""
    try:
        return model.transcribe(source, **settings)
    except MediaError as error:
        return error
