"""A small and a large input for each feature. They differ from those of the other benchmarks."""

import itertools
import json
import re
import shutil
from fractions import Fraction
from pydoc_data.topics import topics

import numpy as np
from corpus import RATE, ROOT, WORK, workloads
from PIL import Image

import hearsee
from hearsee.media.audio_output import as_pcm
from hearsee.media.effects import resampled
from hearsee.media.picture import Timing
from hearsee.media.video_output import video_file

from .calls import TWIN

FOLDER, PHOTOS = WORK / "matrix", sorted((ROOT.parent / "shared/data/pose/images").glob("*.jpg"))
NOISE = 0.18  # of the speech's level: 15 dB below it


def prose():
    """The plain sentences of Python's own manual."""
    sentences = re.split(r"(?<=\.) ", " ".join(" ".join(topics.values()).split()))
    return list(dict.fromkeys(one for one in sentences if re.fullmatch(r"[A-Z][a-z][A-Za-z, ]{50,200}\.", one)))


def text_of(sentences, characters):
    lengths = np.cumsum([len(one) + 1 for one in sentences])
    return " ".join(sentences[: np.searchsorted(lengths, characters) + 1])


def write_speech(name, samples, texts):
    """In brown noise. `texts` are pairs of a language and what is said in it."""
    noise = np.convolve(np.random.default_rng(len(samples)).normal(size=len(samples)), np.ones(12), "same")
    samples = (samples + noise * NOISE * samples.std() / noise.std()).astype(np.float32) / 2
    hearsee.Audio(resampled(samples, RATE, 44_100), 44_100, 0).save(path := FOLDER / name)
    path.with_suffix(".json").write_text(json.dumps(texts))
    return samples


def speech(sentences):
    voices = [hearsee.Speaker(one, device="cpu") for one in ("en_GB-cori-high", "en_US-john-medium")]

    def said(voice, text):
        return resampled(voices[voice].speak(text, quick_start=False).samples, voices[voice].sample_rate, RATE)

    clips = [(said(number % 8 > 0, one), one) for number, one in enumerate(sentences[:100])]
    for name, some in {"small": clips[:1], "large": clips}.items():
        samples = np.concatenate([part for one, _ in some for part in (one, np.zeros(RATE // 2, np.float32))])
        noisy = write_speech(f"talk-{name}.m4a", samples, [("en", " ".join(text for _, text in some))])
        (FOLDER / f"talk-{name}.pcm").write_bytes(as_pcm(noisy).tobytes())
    for name, some in {"small": clips[:10], "large": clips}.items():
        (FOLDER / f"clips-{name}").mkdir(exist_ok=True)
        for number, (samples, _) in enumerate(some):
            write_speech(f"clips-{name}/{number:03}.mp3", samples, [])
        (FOLDER / f"clips-{name}.json").write_text(json.dumps([("en", " ".join(text for _, text in some))]))
    spaced = [one for one in workloads()["other languages"] if one.language not in ("ja", "zh")]
    for name, some in {"small": spaced[:1], "large": spaced}.items():
        samples = np.concatenate([one.samples / one.samples.std() / 10 for one in some])
        write_speech(f"languages-{name}.opus", samples, [(one.language, one.text) for one in some])


def crowd(size, across):
    """Photos of people, side by side."""
    canvas, side = Image.new("RGB", size), size[0] // across
    places = itertools.product(range(0, size[1], side), range(0, size[0], side))
    for (top, left), path in zip(places, itertools.cycle(PHOTOS[::-1])):
        canvas.paste(Image.open(path).convert("RGB").resize((side, side), Image.Resampling.BICUBIC), (left, top))
    return canvas


def write_pan(name, size, across, count):
    """The camera moves over a crowd."""
    scene = np.asarray(crowd((size[0] + 2 * count, size[1]), across))
    with video_file(FOLDER / name, size, Timing(Fraction(30), None), None, 2) as video:
        for number in range(count):
            video.write(scene[:, 2 * number :][:, : size[0]], number / 30)
        video.finish(is_whole=True)


def make():
    if (done := FOLDER / "done").exists():
        return
    FOLDER.mkdir(parents=True, exist_ok=True)
    speech(sentences := prose())
    for name, characters in {"small": 100, "large": 2000}.items():
        (FOLDER / f"text-{name}.txt").write_text(text_of(sentences[100:], characters))
    crowd((1280, 853), 3).save(FOLDER / "crowd-small.jpg", quality=90)
    crowd((3024, 4032), 3).save(FOLDER / "crowd-large.jpg", quality=90)
    write_pan("pan-small.mp4", (1080, 1920), 2, 30)
    write_pan("pan-large.mp4", (3840, 2160), 4, 150)
    for name, side in {"small": 384, "large": 640}.items():
        pixels = np.asarray(crowd((side, side), 2), np.float32) / 255
        np.save(FOLDER / f"image-{name}.npy", np.ascontiguousarray(pixels.transpose(2, 0, 1)[None]))
    for name, path in {"small": ROOT.parent / "shared/data/pte/quantized.pte", "large": TWIN}.items():
        shutil.copy(path, FOLDER / f"model-{name}.pte")
    done.touch()
