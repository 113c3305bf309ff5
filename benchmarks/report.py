"""Markdown tables, measured processes, and targets that decide the exit status. Memory is read as Linux gives it."""

import itertools
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from pathlib import Path


def table(header, rows):
    for line in itertools.chain([header, ["---"] * len(header)], rows):
        print(f"| {' | '.join(map(str, line))} |", flush=True)
    print()


def peak_megabytes(process="self"):
    """getrusage would count what the parent held before the process began."""
    return int((Path(f"/proc/{process}/status").read_text().partition("VmHWM:")[2].split() or [0])[0]) / 1024


def run_measured(command, **settings):
    """Its seconds and peak megabytes."""
    began, peak = time.perf_counter(), 0
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes, **settings) as process, ThreadPoolExecutor() as pool:
        ended = pool.submit(process.communicate)
        while not wait([ended], 0.02).done:
            with suppress(OSError):
                peak = max(peak, peak_megabytes(process.pid))
    if process.returncode:
        sys.exit(ended.result()[1])
    return time.perf_counter() - began, peak


@contextmanager
def serving(*arguments):
    """The address and the process id of `hearsee serve`, with only the model that is named, once that is ready."""
    none = [part for task in ("stt", "live", "tts", "pose") for part in (f"--{task}", "none")]
    command = ["hearsee", "serve", "--port", "0", *none, *arguments]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            address = re.search(r"http://[^/]+", server.stderr.readline())[0]
            next(line for line in server.stderr if "is ready" in line)
            yield address, server.pid
        finally:
            server.terminate()


class Targets:
    def __init__(self):
        self.rows = []

    def at_least(self, name, value, bound):
        self.rows.append([name, f"{value:.2f}", f"at least {bound:g}", "met" if value >= bound else "MISSED"])

    def at_most(self, name, value, bound):
        self.rows.append([name, f"{value:.2f}", f"at most {bound:g}", "met" if value <= bound else "MISSED"])

    def finish(self):
        table(["Target", "Measured", "Bound", ""], self.rows)
        sys.exit(any(row[-1] == "MISSED" for row in self.rows))
