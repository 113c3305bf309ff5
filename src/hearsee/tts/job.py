"""Speaks one text into files, a pipe and the loudspeaker, as it is made."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hearsee.engine.profile import stage
from hearsee.errors import MediaError
from hearsee.media.arrays import Floats
from hearsee.media.audio_output import audio_file, check_audio_path
from hearsee.media.output import check_outputs
from hearsee.tts.captions import caption_file, is_caption_path
from hearsee.tts.spool import spool_for

if TYPE_CHECKING:
    from hearsee.tts.speaker import Speaker, Text


@dataclass(frozen=True)
class Sinks:
    audio: Path | None = None
    captions: Path | None = None
    live: Sequence[Callable[[Floats], None]] = ()  # someone is waiting for the samples that these get

    def check(self) -> None:
        if self.audio:
            check_audio_path(self.audio)
        if self.captions and not is_caption_path(self.captions):
            raise MediaError(f"{self.captions}: captions must end in .srt or .vtt")


def speak_into(
    sinks: Sinks,
    speaker: "Speaker",
    text: "Text",
    options: dict[str, Any],
    progress: Callable[[int, float], None] | None,
) -> list[str]:
    """Gives the passages that `verify` doubts."""
    sinks.check()
    named = [
        one
        for one in (options.get("pronunciations"), options.get("voice"), getattr(text, "name", None))
        if isinstance(one, str | Path)
    ]
    check_outputs(filter(None, (sinks.audio, sinks.captions)), [*speaker.paths, *named])
    doubts: list[str] = []
    with ExitStack() as stack:
        is_resumable = sinks.audio and not sinks.live
        spool = stack.enter_context(spool_for(sinks.audio, speaker.identity)) if sinks.audio and is_resumable else None
        reading, chunks = speaker.resumable(text, spool, options)
        writers = [stack.enter_context(audio_file(sinks.audio, speaker.sample_rate))] if sinks.audio else []
        add_captions = sinks.captions and stack.enter_context(caption_file(sinks.captions))
        for chunk in stack.enter_context(closing(chunks)):
            with stage("write"):
                for write in [*sinks.live, *writers]:
                    write(chunk.samples)
                if add_captions:
                    add_captions(chunk.captions)
            doubts += chunk.doubts
            if progress:
                progress(reading.characters, chunk.start + chunk.duration)
    return doubts
