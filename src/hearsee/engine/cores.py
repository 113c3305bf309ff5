"""How many threads are worth running on this machine."""

import math
import os
from pathlib import Path

import psutil

_QUOTA = Path("/sys/fs/cgroup/cpu.max")  # "200000 100000" in a container limited to two cores


def usable_threads(cap: int | None) -> int:
    """Threads beyond the cores that this process may use would spin while they wait for each other."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if _QUOTA.is_file():
        quota, period = _QUOTA.read_text().split()
        if quota != "max":
            allowed = min(allowed, math.ceil(int(quota) / int(period)))
    # Two hardware threads on one core share its vector units, so by default only one is used.
    return min(allowed, cap or psutil.cpu_count(logical=False) or allowed)
