"""`hearsee devices`."""

import json
from dataclasses import asdict

import click

from hearsee.cli.terminal import write_result
from hearsee.errors import MediaError
from hearsee.media.tables import printable, table


@click.command()
@click.option("--json", "as_json", is_flag=True, help="List the GPUs and the CPU as JSON.")
def devices(as_json: bool) -> None:
    """List the GPUs, best first, the CPU, and the sound devices. A star marks those that are taken by default."""
    from hearsee.engine import devices as found
    from hearsee.media.sound_devices import sound_devices

    listed, automatic = found.devices(), found.choose("auto")
    if as_json:
        write_result(json.dumps([asdict(one) | {"auto": one == automatic} for one in listed], indent=2) + "\n")
        return
    rows = [
        [
            one.id + " *" * (one == automatic),
            one.name,
            one.kind,
            one.backend,
            "yes" if one.float16 else "no",
            one.driver,
        ]
        for one in listed
    ]
    write_result(table(["DEVICE", "NAME", "KIND", "BACKEND", "FP16", "DRIVER"], rows, left=6))
    try:
        write_result("\n" + table(["SOUND", "NAME"], [list(map(printable, one)) for one in sound_devices()], left=2))
    except MediaError as error:
        click.echo(f"No sound devices are listed: {error}.", err=True)
    if all(one.kind in ("cpu", "software") for one in listed):
        click.echo(f"No GPU was found. If there is one, {found.why_no_gpu()}.", err=True)
