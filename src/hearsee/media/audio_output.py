"""Writes mono audio files. A new format is one row of `_FORMATS`."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from hearsee.errors import MediaError, cause
from hearsee.media.arrays import Array, Floats
from hearsee.media.effects import as_frame
from hearsee.media.output import atomic_file

FULL_SCALE = 32_768


@dataclass(frozen=True)
class _Format:
    container: str
    codec: str
    bit_rate: int = 0
    sample_rate: int = 0  # if the codec has one of its own


_FORMATS = {
    ".wav": _Format("wav", "pcm_s16le"),
    ".flac": _Format("flac", "flac"),
    ".mp3": _Format("mp3", "libmp3lame", 96_000),
    **dict.fromkeys((".opus", ".ogg"), _Format("ogg", "libopus", 48_000, 48_000)),
    **dict.fromkeys((".m4a", ".m4b"), _Format("ipod", "aac", 80_000)),
    ".aac": _Format("adts", "aac", 80_000),
    ".pcm": _Format("s16le", "pcm_s16le"),
}
_SETTINGS = {"fflags": "+bitexact"}  # the same audio gives the same file
AAC_OPTIONS = {"aac_coder": "fast"}  # the default of FFmpeg 9.1 never returns from some sounds that follow silence


def as_pcm(samples: Floats) -> Array:
    """16 bits, little-endian."""
    return np.asarray(np.rint(samples * FULL_SCALE).clip(-FULL_SCALE, FULL_SCALE - 1), "<i2")


def check_audio_path(path: Path) -> None:
    if path.suffix.lower() not in _FORMATS:
        raise MediaError(f"{path}: audio must end in one of {', '.join(_FORMATS)}")


@contextmanager
def audio_file(path: Path, rate: int) -> Iterator[Callable[[Floats], None]]:
    """A function that adds samples. The file appears when the block ends without an error."""
    import av

    check_audio_path(path)
    try:
        with atomic_file(path) as draft:
            target = f"file:{draft.name}" if isinstance(draft.name, str) else f"pipe:{draft.name}"
            form = _FORMATS[path.suffix.lower()]
            settings = {"rf64": "auto"} if form.container == "wav" else {}  # so that it may pass 4 GB
            with _encoding(target, form, rate, **settings) as write:
                yield write
    except av.FFmpegError as error:
        raise MediaError(f"{path}: cannot be written: {cause(error)}") from error


def encoded(blocks: Iterable[Floats], rate: int, suffix: str, wanted_rate: int) -> Iterator[bytes]:
    """A file's bytes as they can be sent, so its header does not state its length."""
    parts: list[bytes] = []
    form = replace(_FORMATS[suffix], sample_rate=_FORMATS[suffix].sample_rate or wanted_rate)
    with _encoding(SimpleNamespace(write=parts.append), form, rate, flush_packets="1") as write:
        for block in blocks:
            write(block)
            yield b"".join(parts)
            parts.clear()
    yield b"".join(parts)


@contextmanager
def _encoding(target: Any, form: _Format, rate: int, **settings: str) -> Iterator[Callable[[Floats], None]]:
    import av

    with av.open(target, "w", form.container, container_options=_SETTINGS | settings) as container:
        options, position = AAC_OPTIONS if form.codec == "aac" else {}, 0
        track = container.add_stream(form.codec, form.sample_rate or rate, options, layout="mono")
        assert isinstance(track, av.AudioStream)
        track.codec_context.bit_rate = form.bit_rate

        def write(samples: Floats) -> None:
            nonlocal position
            for block in (samples[start : start + rate] for start in range(0, len(samples), rate)):
                container.mux(track.encode(as_frame(block, rate, position)))
                position += len(block)

        container.start_encoding()
        yield write
        container.mux(track.encode(None))
