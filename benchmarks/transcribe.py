"""Speed, word error rate and memory of hearsee beside its peers, on the same weights and threads."""

import argparse
import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack

from corpus import SHORT_CLIP, word_error_rate, workloads
from engines import ENGINES, converted
from report import Targets, peak_megabytes, table

SPEED_TARGETS = {"clips": 3, "chapters": 2, "training chapters": 2, "columbia": 2}
PEER_SCRIPT = """
import sys
from faster_whisper import WhisperModel
model = WhisperModel(sys.argv[1], device="cpu", compute_type="int8", cpu_threads=int(sys.argv[2]))
print("".join(segment.text for segment in model.transcribe(sys.argv[3], language="en", beam_size=1)[0]))
"""

_engine = None  # in a worker process


def _load(name, size, threads):
    global _engine
    _engine = ENGINES[name](size, threads)


def _timed(item):
    began = time.perf_counter()
    text = _engine(item.samples, item.language)
    return time.perf_counter() - began, text


def compare_engines(size, names, sets, threads, rounds, targets):
    """Each engine has its own process. They take turns on each item, so that a slow minute slows them all."""
    with ExitStack() as stack:
        spawn = multiprocessing.get_context("spawn")
        workers = {name: stack.enter_context(ProcessPoolExecutor(1, spawn)) for name in names}
        for name, worker in workers.items():
            worker.submit(_load, name, size, threads).result()
            worker.submit(_timed, next(iter(sets.values()))[0]).result()  # warm up

        rows = []
        for work, items in sets.items():
            seconds, texts = dict.fromkeys(names, 0.0), {name: [] for name in names}
            for item in items:
                runs = {name: [] for name in names}
                for _ in range(rounds if len(items) < 10 else 1):
                    for name, worker in workers.items():
                        time.sleep(0.05)  # lets the threads of the engine before stop spinning
                        runs[name].append(worker.submit(_timed, item).result())
                for name in names:
                    seconds[name] += statistics.median(taken for taken, _ in runs[name])
                    texts[name].append(runs[name][0][1])
            errors = {name: word_error_rate(items, texts[name]) for name in names}
            ratio = min(seconds[name] for name in names[1:]) / seconds["hearsee"]
            cells = [f"{seconds[name]:.2f} s" + (f", {errors[name]:.1f}%" if errors[name] else "") for name in names]
            audio = sum(len(item.samples) for item in items) / 16_000
            rows.append([f"{work} ({len(items)}, {audio:.0f} s)", *cells, f"**{ratio:.1f}x**"])
            if work in SPEED_TARGETS:
                targets.at_least(f"{size}: {work}, times the fastest peer", ratio, SPEED_TARGETS[work])
            if errors["hearsee"] is not None and "faster-whisper" in names:
                excess = errors["hearsee"] - errors["faster-whisper"]
                targets.at_most(f"{size}: {work}, WER points above faster-whisper", excess, 0.5)

        memory = {name: worker.submit(peak_megabytes).result() for name, worker in workers.items()}
        rows.append(["peak memory", *(f"{memory[name]:.0f} MB" for name in names), ""])
        table([f"{size}: time, WER", *names, "Speed-up"], rows)
        if "faster-whisper batched" in names:
            share = memory["hearsee"] / memory["faster-whisper batched"]
            targets.at_most(f"{size}: memory over batched faster-whisper's", share, 1)


def _seconds(command, **settings):
    began = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True, **settings)
    return time.perf_counter() - began


def compare_commands(size, threads, targets):
    """The whole command on a 3 s clip: with an empty compile cache, then with a warm one beside a peer's script."""
    ours = ["hearsee", "transcribe", SHORT_CLIP, "-m", size, "--device", "cpu", "-l", "en", "-t", str(threads)]
    theirs = [sys.executable, "-c", PEER_SCRIPT, converted("ct2", size), str(threads), SHORT_CLIP]
    _seconds(ours)  # downloads and compiles, so that no engine's memory includes that
    with tempfile.TemporaryDirectory() as empty:
        first = _seconds(ours, env=os.environ | {"HEARSEE_CACHE": empty})
    os.sync()
    pairs = [(_seconds(ours), _seconds(theirs)) for _ in range(9)]
    warm, peer = (statistics.median(times) for times in zip(*pairs, strict=True))
    table([f"{size}: whole command", "First run", "Later runs", "faster-whisper script"],
          [["3 s clip", f"{first:.1f} s", f"{warm:.2f} s", f"{peer:.2f} s"]])  # fmt: skip
    targets.at_most(f"{size}: command's time over the script's", warm / peer, 0.5)
    if size == "base":
        targets.at_most("base: seconds of the first run, compile included", first, 15)


def main():
    peers = list(ENGINES)[1:]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", default=["base", "small"])
    parser.add_argument("--peers", nargs="+", default=peers, choices=peers)
    parser.add_argument("--work", nargs="+", help="only these workloads, such as clips or columbia")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=1, help="runs of each long item; their median counts")
    arguments = parser.parse_args()
    sets = {name: items for name, items in workloads().items() if name in (arguments.work or [name])}
    targets = Targets()
    for size in arguments.models:
        compare_commands(size, arguments.threads, targets)
        compare_engines(size, ["hearsee", *arguments.peers], sets, arguments.threads, arguments.rounds, targets)
    targets.finish()


if __name__ == "__main__":
    main()
