"""Beam search, word times and a folder of short files beside faster-whisper int8, and a GGML file beside its source."""

import argparse
import itertools
import subprocess
import sys
import tempfile
import time
import wave
from pathlib import Path

import numpy as np
from corpus import RATE, word_error_rate, workloads
from engines import converted
from faster_whisper import BatchedInferencePipeline, WhisperModel
from report import Targets, table
from word_times import aligned, errors

import hearsee

FILES = 200
FOLDER_SCRIPT = """
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
import numpy as np
from faster_whisper import WhisperModel
workers = int(sys.argv[2])  # a file for each core is its fastest way
model = WhisperModel(sys.argv[1], device="cpu", compute_type="int8", cpu_threads=1, num_workers=workers)
def write(path):
    samples = np.fromfile(path, "<i2", offset=44) / np.float32(32768)
    segments = model.transcribe(samples, language="en", beam_size=1)[0]
    Path(sys.argv[4], path.stem + ".txt").write_text("".join(one.text for one in segments))
list(ThreadPoolExecutor(workers).map(write, Path(sys.argv[3]).iterdir()))
"""


def in_turns(engines, items):
    """Each one's seconds and segments. They take turns on each item, so that a slow minute slows them all."""
    seconds, found = dict.fromkeys(engines, 0.0), {name: [] for name in engines}
    for number, item in enumerate([items[0], *items]):  # the first run warms up
        for name, run in engines.items():
            time.sleep(0.05)
            began = time.perf_counter()
            segments = list(run(item.samples if number else item.samples[: 3 * RATE], item.language))
            if number:
                seconds[name] += time.perf_counter() - began
                found[name].append(segments)
    return seconds, found


def judged(label, seconds, rates, targets):
    """A table's row. The peer's faster way is the one to beat, and its better text the one to match."""
    ours, *peers = seconds
    ratio = min(seconds[one] for one in peers) / seconds[ours]
    targets.at_least(f"{label}: times faster-whisper", ratio, 2)
    targets.at_most(f"{label}: WER points above it", rates[ours] - min(rates[one] for one in peers), 0.5)
    cells = [f"{seconds[one]:.1f} s, {rates[one]:.1f}%" for one in seconds]
    return [label, *cells, *[""] * (3 - len(cells)), f"**{ratio:.1f}x**"]


def feature(label, stt, peer, items, ours, theirs, targets):
    ways = {"plain": peer} | ({"batched": BatchedInferencePipeline(peer)} if len(items[0].samples) > 30 * RATE else {})
    engines = {"hearsee": lambda samples, language: stt.transcribe(samples, language=language, **ours).segments}
    for name, way in ways.items():
        engines[name] = lambda samples, language, way=way: way.transcribe(samples, language=language, **theirs)[0]
    seconds, found = in_turns(engines, items)
    texts = {name: [" ".join(one.text for one in each) for each in its] for name, its in found.items()}
    return judged(label, seconds, {name: word_error_rate(items, its) for name, its in texts.items()}, targets), found


def word_starts(size, items, found, targets):
    references, row = list(map(aligned, items)), [size]
    for name, its in found.items():
        words = [
            [(getattr(w, "word", None) or w.text, w.start, w.end) for one in each for w in one.words] for each in its
        ]
        late = 1000 * np.abs(np.concatenate(list(map(errors, references, words))))[:, 0]
        row.append(f"{np.median(late):.0f} ms, {np.percentile(late, 90):.0f} ms ({len(late)} words)")
        if name == "hearsee":
            targets.at_most(f"{size}: median error of word starts, ms", np.median(late), 100)
    table(["Error of word starts: median, 90%", "hearsee", "faster-whisper"], [row])


def folder(size, clips, threads, targets):
    """Whole commands, start-up and writing included."""
    items, seconds, rates = list(itertools.islice(itertools.cycle(clips), FILES)), {}, {}
    with tempfile.TemporaryDirectory() as scratch:
        inputs, ours, theirs = (Path(scratch, one) for one in ("in", "ours", "theirs"))
        inputs.mkdir(), theirs.mkdir()
        for number, item in enumerate(items):
            with wave.open(str(inputs / f"{number}.wav"), "wb") as file:
                file.setparams((1, 2, RATE, 0, "NONE", ""))
                file.writeframes((item.samples * 32_767).astype("<i2").tobytes())
        flags = ["-m", size, "--device", "cpu", "-l", "en", "-t", str(threads), "-o", f"{ours}/"]
        commands = {
            ours: ["hearsee", "transcribe", inputs, *flags],
            theirs: [sys.executable, "-c", FOLDER_SCRIPT, converted("ct2", size), str(threads), inputs, theirs],
        }
        for place, command in commands.items():
            began = time.perf_counter()
            subprocess.run(command, check=True, capture_output=True)
            seconds[place] = time.perf_counter() - began
            rates[place] = word_error_rate(items, [(place / f"{number}.txt").read_text() for number in range(FILES)])
    return judged(f"{size}: a folder of {FILES} clips", seconds, rates, targets)


def ggml(size, stt, items, threads, targets):
    models = {
        "safetensors": stt,
        "GGML q8_0": hearsee.Transcriber(Path(converted("ggml", size)), device="cpu", threads=threads),
    }
    engines = {
        name: lambda samples, language, one=one: [one.transcribe(samples, language=language).text]
        for name, one in models.items()
    }
    seconds, found = in_turns(engines, items)
    cells = [
        f"{seconds[name]:.1f} s, {word_error_rate(items, [text for [text] in found[name]]):.1f}%" for name in models
    ]
    table([size, *models], [["clips", *cells]])
    targets.at_most(f"{size}: GGML's time over safetensors'", seconds["GGML q8_0"] / seconds["safetensors"], 1.05)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", default=["base"])
    parser.add_argument("--work", nargs="+", default=["beams", "words", "folder", "ggml"])
    parser.add_argument("--threads", type=int, default=2)
    arguments, sets, targets = parser.parse_args(), workloads(), Targets()
    features = {
        "beams": ({"beams": 5, "words": False}, {"beam_size": 5}),
        "words": ({"words": True}, {"beam_size": 1, "word_timestamps": True}),
    }
    for size in arguments.models:
        stt, rows = hearsee.Transcriber(size, device="cpu", threads=arguments.threads), []
        peer = WhisperModel(converted("ct2", size), device="cpu", compute_type="int8", cpu_threads=arguments.threads)
        for name, work in itertools.product([one for one in features if one in arguments.work], ("clips", "chapters")):
            row, found = feature(f"{size}: {name}, {work}", stt, peer, sets[work], *features[name], targets)
            rows.append(row)
            if (name, work) == ("words", "clips"):
                word_starts(size, sets[work], found, targets)
        if "folder" in arguments.work:
            rows.append(folder(size, sets["clips"], arguments.threads, targets))
        table(["Time, WER", "hearsee", "faster-whisper", "The same, batched", "Speed-up"], rows)
        if "ggml" in arguments.work:
            ggml(size, stt, sets["clips"], arguments.threads, targets)
    targets.finish()


if __name__ == "__main__":
    main()
