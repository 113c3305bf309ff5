"""A profile as text, and as a Chrome trace."""

import json
from pathlib import Path
from typing import Any

from hearsee.engine.profile import Profile
from hearsee.media.output import check_output, write_atomically
from hearsee.media.tables import duration, size, table

_SMALLEST_SHARE = 0.005  # kernels under this are summed in one row


def as_text(profile: Profile) -> str:
    return "\n".join([_stages(profile), _kernels(profile), _memory(profile)])


def _timing(seconds: float, calls: float) -> list[str]:
    return [duration(seconds), f"{calls:,.0f}", duration(seconds / calls)]


def _stages(profile: Profile) -> str:
    first_seen = {path: index for index, path in enumerate(profile.stages)}
    paths = sorted(profile.stages, key=lambda path: [first_seen[path[: end + 1]] for end in range(len(path))])
    rows = [
        ["  " * (len(path) - 1) + path[-1], *_timing(tally.total, tally.count)]
        for path in paths
        if (tally := profile.stages[path]).count
    ]
    return table(["STAGE", "TOTAL", "CALLS", "AVERAGE"], [*rows, ["all, by the clock", duration(profile.seconds)]])


def _kernels(profile: Profile) -> str:
    total = sum(kernel.seconds for kernel in profile.kernels) or 1
    rows = [
        [one.op, one.graph, one.device, *_timing(one.seconds, one.calls), f"{one.seconds / total:.0%}"]
        for one in profile.kernels
        if one.seconds >= _SMALLEST_SHARE * total
    ]
    if small := profile.kernels[len(rows) :]:
        seconds, calls = sum(one.seconds for one in small), sum(one.calls for one in small)
        rows.append([f"{len(small)} others", "", "", *_timing(seconds, calls), f"{seconds / total:.0%}"])
    return table(["KERNEL", "GRAPH", "DEVICE", "TOTAL", "CALLS", "AVERAGE", "SHARE"], rows, left=3)


def _memory(profile: Profile) -> str:
    rows = [["process, at most", size(profile.memory["process"])]]
    if weights := {graph.path.with_suffix(".weights") for graph in profile.calls if graph.device.is_gpu}:
        rows.append(["GPU: weights", size(sum(path.stat().st_size for path in weights))])
        rows.append(["GPU: caches, at most", size(profile.memory["gpu_tensors"])])
    rows += [[f"copied {way} the GPU", size(tally.total), f"{tally.count:,}"] for way, tally in profile.copies.items()]
    return table(["MEMORY", "SIZE", "COPIES" if profile.copies else ""], rows)


def save_chrome_trace(profile: Profile, path: Path) -> None:
    """Stages are as they happened. Kernels are those of the sampled calls, laid end to end from each call's start."""
    check_output(path)
    tracks: dict[str, int] = {}

    def event(name: str, track: str, start: float, seconds: float, **details: Any) -> dict[str, Any]:
        place = {"pid": 0, "tid": tracks.setdefault(track, len(tracks))}
        return {"name": name, "ph": "X", "ts": start * 1e6, "dur": seconds * 1e6, "args": details, **place}

    events = [event(span.name, span.thread, span.start, span.seconds) for span in profile.spans]
    events += [
        event(node.op, f"{kernel.graph} kernels, replayed", start, node.seconds, node=node.name, inputs=node.inputs)
        for kernel in profile.kernels
        for start, node in kernel.runs
    ]
    names = [{"name": "thread_name", "ph": "M", "pid": 0, "tid": tid, "args": {"name": n}} for n, tid in tracks.items()]
    write_atomically(path, json.dumps({"traceEvents": names + events, "displayTimeUnit": "ms"}).encode())
