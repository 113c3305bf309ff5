"""Every feature through Python, the command and the server, on a small input and a large one, beside its peer."""

import argparse
import json
import subprocess
import sys
import tempfile
from contextlib import nullcontext
from pathlib import Path

import httpx
import numpy as np
from corpus import Item, word_error_rate
from report import Targets, peak_megabytes, run_measured, serving, table
from websockets.sync.client import connect

from .calls import EXPORTS, THREADS, timed
from .chart import save_chart
from .features import FEATURES
from .inputs import FOLDER, make

SIZES = ("small", "large")
WITH_EXPORTS = ("supertonic_sdk", "ultralytics", "executorch")  # these peers live in the environment of exports/run
ON_CPU = ["--device", "cpu", "--threads", str(THREADS)]


def in_python(call, paths):
    """The seconds of a whole script on the small input, and a measurement for each size."""
    python = EXPORTS / "venv/bin/python" if call[0] in WITH_EXPORTS else sys.executable
    with tempfile.TemporaryDirectory() as scratch:
        command = [python, "-m", "matrix.calls", json.dumps([*call, *map(str, paths)])]
        run = subprocess.run(command, cwd=scratch, capture_output=True, text=True)
    if run.returncode:
        sys.exit(run.stderr)
    return json.loads(run.stdout.splitlines()[-1])


def by_command(feature, paths):
    def once(path):
        side = np.load(path).shape[-1] if path.suffix == ".npy" else ""
        words = [one.format(path).replace("SIDE", str(side)) for one in feature.command.split()]
        with tempfile.TemporaryDirectory() as scratch, path.open() if "-" in words else nullcontext() as source:
            return run_measured(["hearsee", *words, *ON_CPU * (words[0] != "inspect")], cwd=scratch, stdin=source)[1]

    once(paths[0])  # compiles
    return [timed(once, path)[::2] for path in paths]


def by_server(feature, paths):
    *model, route = feature.route.split()

    def once(path):
        if route == "listen":
            with connect(f"ws{address[4:]}/v1/listen?language=en", proxy=None, max_queue=None) as socket:
                for block in np.array_split(content := np.fromfile(path, "<i2"), len(content) // 16_000):
                    socket.send(block.tobytes())
                socket.send("end")
                list(socket)
        elif route == "audio/speech":
            client.post(route, json=feature.form | {"input": path.read_text()}).raise_for_status()
        else:
            client.post(route, data=feature.form, files={"file": path.read_bytes()}).raise_for_status()
        return peak_megabytes(process)

    with serving(*model, *ON_CPU) as (address, process), httpx.Client(base_url=f"{address}/v1", timeout=600) as client:
        once(paths[0])
        return [timed(once, path)[::2] for path in paths]


def score(path, result):
    """The word error rate of a text, or else the count."""
    if not isinstance(result, str):
        return "" if result is None else f"{result:,}"
    languages, texts = zip(*json.loads(path.with_suffix(".json").read_text()), strict=True)
    return f"{word_error_rate([Item(None, languages[0], ' '.join(texts))], [result]):.1f}%"


def cell(measured):
    return (
        f"{measured[0]:.{2 + (measured[0] < 0.1) - (measured[0] >= 10)}f} s, {measured[1]:.0f} MB" if measured else ""
    )


def rows_of(name, feature, charted):
    paths, none = [FOLDER / feature.input.format(size) for size in SIZES], [None, None]
    commands = by_command(feature, paths) if feature.command else none
    own = in_python(feature.call, paths)[1:] if feature.call else none
    script, *peers = in_python(feature.peer, paths) if feature.peer else [None, *none]
    served = by_server(feature, paths) if feature.route else none
    if feature.peer:
        charted[name, feature.peer[0]] = [theirs[0] / ours[0] for ours, theirs in zip(own, peers, strict=True)]
    for size, path, ours, command, server, peer in zip(SIZES, paths, own, commands, served, peers, strict=True):
        ratios = [f"{peer[0] / ours[0]:.1f}x", f"{script / command[0]:.1f}x" * (size == "small")] if peer else ["", ""]
        scores = " / ".join(score(path, one[2]) for one in (ours, peer) if one)
        yield [name, size, *map(cell, (ours, command, server, peer)), *ratios, scores]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[""], help=f"the beginnings of some of: {', '.join(FEATURES)}")
    parser.add_argument("--chart", type=Path, help="a picture to write, as docs/speed.png")
    arguments, targets, charted = parser.parse_args(), Targets(), {}
    chosen = {name: one for name, one in FEATURES.items() if name.startswith(tuple(arguments.names))}
    make()
    columns = ["Python", "Command", "Server", "Peer", "Ratio", "With start-up", "Result / the peer's"]
    table(["Feature", "Input", *columns], (row for name, one in chosen.items() for row in rows_of(name, one, charted)))
    if arguments.chart:
        save_chart(charted, arguments.chart)
    targets.at_most("seconds for hearsee --help", timed(run_measured, ["hearsee", "--help"])[0], 0.3)
    targets.finish()


main()
