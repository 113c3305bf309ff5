"""Live captions at real-time pace, beside faster-whisper in the same loop; their accuracy; and an hour of them."""

import argparse
import itertools
import time

import numpy as np
import psutil
from corpus import RATE, word_error_rate, workloads
from engines import converted
from faster_whisper import WhisperModel
from report import Targets, table
from word_times import aligned

import hearsee
from hearsee.live.backlog import Backlog
from hearsee.live.session import captions_from
from hearsee.live.sources import Source, paced

PAUSE, WAIT = 1.5, 0.5  # seconds between clips; the default silence that ends a line


def with_peer(listener, size, threads):
    """The same detection, drafts and early final pass, with faster-whisper int8 as the recogniser."""
    model = WhisperModel(converted("ct2", size), device="cpu", compute_type="int8", cpu_threads=threads)

    def heard(window, *, is_over):
        text = "".join(one.text for one in model.transcribe(window.samples, language="en", beam_size=1)[0]).strip()
        return [hearsee.Segment(window.start / 100, window.end / 100 - 0.2, text, "en")] if text else []

    listener._hearing.heard = heard
    return listener


def hiss(seconds):
    return np.random.default_rng(0).normal(0, 3e-4, round(seconds * RATE)).astype(np.float32)


def conversation(clips, seconds):
    """Clips with pauses between them, and when each one's speech starts and ends, by a forced aligner."""
    parts, times = [], []
    for item, words in ((one, its) for one in clips[::2] + clips[1::2] if (its := aligned(one))):
        if (start := sum(map(len, parts)) / RATE) > seconds:
            break
        parts += [item.samples, hiss(PAUSE)]
        times.append((start + words[0][1], start + words[-1][2]))
    return np.concatenate(parts), times


def in_real_time(listener, samples, times):
    """Seconds from each clip's last word to its last line; drafts for each second of speech; the CPU's load."""
    Source(RATE, paced(iter([samples])), 0).start(backlog := Backlog(RATE))
    began, used = time.monotonic(), time.process_time()
    events = [(one, time.monotonic() - began) for one in captions_from(backlog, listener, print)]
    lines = [(one, when) for one, when in events if one.final]
    delays = [max((when for one, when in lines if one.start < end), default=np.inf) - end for _, end in times]
    drafts = sum(bool(one.text) and not one.final for one, _ in events) / sum(end - start for start, end in times)
    return np.array(delays), drafts, (time.process_time() - used) / (time.monotonic() - began)


def latency(stt, clips, arguments, targets):
    samples, times = conversation(clips, arguments.seconds)
    ours, peer = (
        hearsee.Listener(stt, language="en"),
        with_peer(hearsee.Listener(stt), arguments.model, arguments.threads),
    )
    runs = {name: in_real_time(one, samples, times) for name, one in {"hearsee": ours, "faster-whisper": peer}.items()}
    rows = [
        [name, f"{np.median(delays):.2f} s", f"{np.percentile(delays, 95):.2f} s", f"{drafts:.1f}", f"{load:.0%}"]
        for name, (delays, drafts, load) in runs.items()
    ]
    table([f"{len(times)} clips", "Median delay", "95%", "Drafts a second", "CPU"], rows)
    (delays, drafts, _), (theirs, *_) = runs.values()
    targets.at_most("median seconds to final text", np.median(delays), 0.7)
    targets.at_most("95th percentile", np.percentile(delays, 95), 1.2)
    targets.at_most(
        "delay past the wait, over the peer's", (np.median(delays) - WAIT) / (np.median(theirs) - WAIT), 1 / 3
    )
    targets.at_least("drafts a second", drafts, 2)
    targets.at_most("percent of a core in silence", 100 * in_real_time(hearsee.Listener(stt), hiss(15), [(0, 1)])[2], 3)


def finals(listener, samples):
    """The lines, and the seconds that each call which gave one took."""
    lines, seconds = [], []
    for first in range(0, len(samples), RATE // 5):
        began = time.perf_counter()
        lines += (new := listener.feed(samples[first : first + RATE // 5], drafts=False))
        seconds += [time.perf_counter() - began] * bool(new)
    return lines + listener.flush(), seconds


def accuracy(stt, sets, targets):
    rows = []
    for name in ("clips", "other languages", "chapters", "training chapters"):
        items = sets[name]
        lines = (finals(hearsee.Listener(stt, language=one.language), one.samples)[0] for one in items)
        live = word_error_rate(items, [" ".join(one.text for one in its) for its in lines])
        whole = word_error_rate(items, [stt.transcribe(one.samples, language=one.language).text for one in items])
        rows.append([name, f"{live:.1f}", f"{whole:.1f}"])
        targets.at_most(f"{name}: WER points above file mode", live - whole, 1.5)
    table(["WER", "Live", "File"], rows)


def hour(stt, chapters, targets):
    """Six times the same ten minutes."""
    listener, rows = hearsee.Listener(stt, language="en"), []
    samples = np.concatenate([one.samples for one in itertools.islice(itertools.cycle(chapters), 9)])[: 600 * RATE]
    for _ in range(6):
        rows.append([1000 * np.median(finals(listener, samples)[1]), psutil.Process().memory_info().rss / 1e6])
    table(
        ["After minutes", "ms for a final line", "MB"],
        [[10 * n, f"{a:.0f}", f"{b:.0f}"] for n, (a, b) in enumerate(rows, 1)],
    )
    targets.at_most("an hour: time for a line, over that at first", rows[-1][0] / rows[0][0], 1.25)
    targets.at_most("an hour: memory, over that at first", rows[-1][1] / rows[0][1], 1.05)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="base")
    parser.add_argument("--work", nargs="+", default=["latency", "accuracy", "hour"])
    parser.add_argument("--seconds", type=int, default=150, help="of speech for the latency")
    parser.add_argument("--threads", type=int, default=2)
    arguments, sets, targets = parser.parse_args(), workloads(), Targets()
    stt = hearsee.Transcriber(arguments.model, device="cpu", threads=arguments.threads)
    if "latency" in arguments.work:
        latency(stt, sets["clips"], arguments, targets)
    if "accuracy" in arguments.work:
        accuracy(stt, sets, targets)
    if "hour" in arguments.work:
        hour(stt, sets["chapters"], targets)
    targets.finish()


if __name__ == "__main__":
    main()
