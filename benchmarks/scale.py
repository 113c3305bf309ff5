"""Time and peak memory of the command on half an hour and on ten times that, from a compressed stereo file."""

import argparse
import itertools

import av
import numpy as np
from corpus import RATE, SHORT_CLIP, WORK, workloads
from report import Targets, run_measured, table

from hearsee.media.audio_output import AAC_OPTIONS


def recording(hours):
    """The chapters over and over, as 44.1 kHz stereo AAC. One round is encoded, and its packets are repeated."""
    path = WORK / f"talk-{hours:g}h.aac"
    if not path.exists():
        sets, once = workloads(), WORK / "talk.aac"
        with av.open(once, "w") as container:
            track = container.add_stream("aac", 44_100, AAC_OPTIONS, layout="stereo")
            for item in sets["chapters"] + sets["training chapters"]:
                frame = av.AudioFrame.from_ndarray(item.samples[None], "flt", "mono")
                frame.sample_rate = RATE
                container.mux(track.encode(frame))
            container.mux(track.encode())
        with av.open(once) as container:
            packets = [bytes(packet) for packet in container.demux()]
        count = int(np.ceil(hours * 3600 * 44_100 / 1024))
        with path.open("wb") as file:
            file.writelines(itertools.islice(itertools.cycle(packets), count))
    return path


def measure(path, size, threads):
    flags = ["-m", size, "--device", "cpu", "-t", str(threads), "-o", WORK / "talk.srt"]
    return run_measured(["hearsee", "transcribe", path, *flags])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="base")
    parser.add_argument("--hours", type=float, default=5)
    parser.add_argument("--threads", type=int, default=2)
    arguments = parser.parse_args()
    paths = {hours: recording(hours) for hours in (0.5, arguments.hours)}
    measure(SHORT_CLIP, arguments.model, arguments.threads)  # compiles
    results = {hours: measure(path, arguments.model, arguments.threads) for hours, path in paths.items()}
    rows = [
        [f"{hours:g} h", f"{seconds:.0f} s", f"{hours * 3600 / seconds:.0f}x", f"{peak:.0f} MB"]
        for hours, (seconds, peak) in results.items()
    ]
    table([arguments.model, "Time", "Times real time", "Peak memory"], rows)
    targets = Targets()
    targets.at_most("memory over that of half an hour", results[arguments.hours][1] / results[0.5][1], 1.2)
    targets.finish()


if __name__ == "__main__":
    main()
