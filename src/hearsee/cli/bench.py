"""`hearsee bench`."""

import json
import sys
from dataclasses import asdict
from typing import Any

import click

from hearsee.cli.flags import flags_for, model_flag
from hearsee.cli.terminal import show_warning, status, write_result
from hearsee.engine.options import EngineOptions
from hearsee.media.tables import duration, table


@click.command()
@model_flag
@flags_for(EngineOptions)
@click.option("--json", "as_json", is_flag=True, help="Give the figures as JSON.")
def bench(model: str, as_json: bool, **options: Any) -> None:
    """Time a model on the CPU and on each GPU, or on the one --device names.

    It transcribes a bundled clip of 8 s, and three minutes of the same. Speeds are multiples of real time.
    """
    from hearsee.engine.devices import choose, devices
    from hearsee.stt.bench import bench as time_on

    wanted = EngineOptions(**options).device
    chosen = [one for one in devices() if one.kind != "software"] if wanted == "auto" else [choose(wanted)]
    timings = []
    with status() as line:
        for device in chosen:
            line.begin(f"Timing {device.id}")
            timings.append(time_on(model, **options | {"device": device.id}))
    for note in (note for timing in timings for note in timing.notes):
        show_warning(note)
    if as_json:
        write_result(json.dumps([asdict(timing) for timing in timings], indent=2) + "\n")
    else:
        rows = [
            [device.id, device.name, one.build, duration(one.load_seconds)]
            + [f"{speed:.1f}x" for speed in (one.clip_speed, one.long_speed)]
            for device, one in zip(chosen, timings, strict=True)
            if one.load_seconds is not None
        ]
        write_result(table(["DEVICE", "NAME", "NUMBERS", "LOAD", "CLIP", "LONG"], rows, left=3) if rows else "")
    if errors := [f"hearsee: {timing.error}" for timing in timings if timing.error]:
        sys.exit("\n".join(errors))
