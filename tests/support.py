"""Audio and checkpoints that tests make for themselves."""

import json
import re
import shutil
from fractions import Fraction
from functools import cache
from pathlib import Path

import av
import jiwer
import numpy as np
from safetensors.numpy import load_file, save_file

from hearsee.media.audio import AudioReader
from hearsee.media.audio_output import AAC_OPTIONS
from hearsee.models.locate import locate
from hearsee.stt.whisper.sources import HUB_IDS, choose_files

RATE = 16_000
DATA = Path(__file__).parent / "data"
SHARED_SPEECH = Path(__file__).parents[2] / "shared" / "data" / "speech"


def read(source, rate=RATE):
    with AudioReader(source, rate) as reader:
        return np.concatenate([np.zeros(0, np.float32), *reader])


@cache
def sentences(rate=RATE):
    """(samples, text) of thirteen sentences, each trimmed to its speech."""
    audio = read(DATA / "sentences.opus", rate)
    rows = (line.split("\t") for line in (DATA / "sentences.tsv").read_text().splitlines())
    return [(audio[int(float(start) * rate) : int(float(end) * rate)], text) for start, end, text in rows]


def silence(seconds, rate=RATE):
    return np.zeros(round(seconds * rate), np.float32)


def speech(numbers, pause=0.3, rate=RATE):
    """These sentences with a pause after each: the samples, the text, and each one's (start, end)."""
    chosen = [sentences(rate)[number] for number in numbers]
    starts = np.cumsum([0, *(len(samples) / rate + pause for samples, _ in chosen)])
    times = [(start, start + len(samples) / rate) for start, (samples, _) in zip(starts, chosen, strict=False)]
    audio = np.concatenate([part for samples, _ in chosen for part in (samples, silence(pause, rate))])
    return audio, " ".join(text for _, text in chosen), times


def noise(seconds, level, seed=0):
    return np.random.default_rng(seed).normal(0, level, round(seconds * RATE)).astype(np.float32)


def tune(seconds):
    """A square-wave melody over a plucked bass, unlike the music that checkpoints are calibrated on."""
    time = np.arange(RATE // 4) / RATE
    steps = np.random.default_rng(1).choice([0, 2, 4, 5, 7, 9, 12], round(seconds * 4))
    pitches = 330 * 2 ** (steps / 12)
    notes = [np.sign(np.sin(2 * np.pi * one * time)) * 0.4 + np.sin(np.pi * one / 2 * time) for one in pitches]
    return (0.1 * np.concatenate(notes) * np.tile(np.exp(-6 * time), len(notes))).astype(np.float32)


def words(text):
    return re.sub(r"[^\w\s]", "", text.lower()).split()


def error_rate(said, heard):
    return jiwer.wer(" ".join(words(said)), " ".join(words(heard)))


def write_media(path, channels, codec, rate=RATE, *, layout=None, start=0, video_seconds=0, format=None, options=None):
    """Encode (samples,) or (channels, samples), beginning at `start` seconds, beside a black video if asked."""
    channels = np.atleast_2d(channels).astype(np.float32)
    layout = layout or {1: "mono", 2: "stereo", 6: "5.1", 8: "7.1"}[len(channels)]
    with Path(path).open("wb") as file, av.open(file, "w", format=format, container_options=options) as container:
        video = container.add_stream("mpeg4", 2, width=16, height=16) if video_seconds else None
        settings = {"options": AAC_OPTIONS if codec == "aac" else {}, "bit_rate": 64_000 * len(channels)}
        track = container.add_stream(codec, rate, layout=layout, **settings) if codec else None
        if video:
            for number in range(2 * video_seconds):
                picture = av.VideoFrame.from_ndarray(np.zeros((16, 16, 3), np.uint8))
                picture.pts = number
                container.mux(video.encode(picture))
            container.mux(video.encode())
        if track:
            container.start_encoding()
            for first in range(0, channels.shape[1], 1024):
                frame = av.AudioFrame.from_ndarray(channels[:, first : first + 1024].T.reshape(1, -1), "flt", layout)
                frame.sample_rate, frame.time_base, frame.pts = rate, Fraction(1, rate), start * rate + first
                container.mux(track.encode(frame))
            container.mux(track.encode())
    return path


def model_of(transcriber):
    return transcriber.placed.placement.current()[0]


def folder_of(transcriber):
    return transcriber.placed.placement.current()[1].folder


def checkpoint(size="tiny"):
    return locate(size, HUB_IDS, choose_files)[1]


def copy_checkpoint(folder, edit=None, **config):
    """The tiny checkpoint in `folder`, with its tensors changed in place by `edit` and these settings."""
    folder.mkdir(exist_ok=True)
    source = checkpoint()
    for name in ("tokenizer.json", "generation_config.json"):
        shutil.copyfile(source / name, folder / name)
    (folder / "config.json").write_text(json.dumps(json.loads((source / "config.json").read_bytes()) | config))
    if edit:
        tensors = load_file(source / "model.safetensors")
        edit(tensors)
        save_file(tensors, folder / "model.safetensors")
    else:
        shutil.copyfile(source / "model.safetensors", folder / "model.safetensors")
    return folder
