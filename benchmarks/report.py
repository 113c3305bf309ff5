"""Markdown tables, and targets that decide the exit status."""

import resource
import sys
from pathlib import Path


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    print("\n".join(f"| {' | '.join(map(str, line))} |" for line in lines), end="\n\n", flush=True)


def peak_megabytes():
    """Of this process. Linux's getrusage would count what the parent held before this process began."""
    status = Path("/proc/self/status")
    if status.exists():
        return int(status.read_text().partition("VmHWM:")[2].split()[0]) / 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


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
