"""The flags of Const-me/Whisper and whisper.cpp that hearsee spells in another way."""

import re
from collections.abc import Callable
from typing import Any

import click

from hearsee.cli.devices import devices
from hearsee.errors import DeviceError

_WRITTEN = ("txt", "srt", "vtt", "lrc")
_MISSING = {  # each would otherwise be taken for -o and a name
    **dict.fromkeys(("-oj", "-ojf", "-owts"), "--format json, which has word times"),
    **{"-ocsv": "--format tsv", "-of": "-o", "-on": "nothing in its place"},
}


def _refuse(_: click.Context, flag: click.Parameter, is_given: bool) -> None:
    if is_given:
        raise click.UsageError(f"hearsee has no {flag.opts[0]}; take {_MISSING[flag.opts[0]]}")


def _list_adapters(context: click.Context, _: click.Parameter, is_asked: bool) -> None:
    if is_asked:
        context.invoke(devices)
        context.exit()


_FLAGS = [
    click.option("-f", "--file", multiple=True, metavar="PATH", help="An input. Text then has times."),
    *(
        click.option(f"-o{one}", f"--output-{one}", is_flag=True, help=f"Write a .{one} file, named after the input.")
        for one in _WRITTEN
    ),
    *(click.option(one, is_flag=True, hidden=True, expose_value=False, callback=_refuse) for one in _MISSING),
    click.option("-nt", "--no-timestamps", is_flag=True, help="Leave times out of the text of -f and -otxt."),
    click.option("-ot", "--offset-t", type=int, metavar="MS", help="--offset, in milliseconds."),
    click.option("-d", "duration_ms", type=int, metavar="MS", help="--duration, in milliseconds."),
    click.option("-ml", "--max-len", type=int, help="The most characters in a segment, on one line."),
    click.option("-nc", "--no-colors", is_flag=True, help="Do not colour text by confidence."),
    click.option("-ps", "--print-special", is_flag=True, help="Print the model's timestamp tokens too."),
    click.option("-gpu", "--use-gpu", metavar="NAME", help="The GPU with this in its name, or of this number."),
    click.option(
        "-la",
        "--list-adapters",
        is_flag=True,
        is_eager=True,
        expose_value=False,
        callback=_list_adapters,
        help="List the devices.",
    ),
]


def const_me_flags(command: Callable[..., None]) -> Callable[..., None]:
    for flag in reversed(_FLAGS):
        command = flag(command)
    return command


def in_own_terms(flags: dict[str, Any]) -> dict[str, Any]:
    """Adds `written`, the formats to write, and `printed`, the one to print whatever is written, or None."""
    text, given = "text" if flags["no_timestamps"] else "timed", dict(flags)
    given["inputs"] = (*flags["inputs"], *flags["file"])
    given["written"] = [text if one == "txt" else one for one in _WRITTEN if flags[f"output_{one}"]]
    given["printed"] = (
        text if given["written"] or (flags["file"] and not (flags["output"] or flags["formats"])) else None
    )
    if flags["offset_t"]:
        given["offset"] = flags["offset_t"] / 1000
    if flags["duration_ms"]:
        given["duration"] = flags["duration_ms"] / 1000
    if flags["max_len"]:
        given |= {"max_line_length": flags["max_len"], "max_lines": 1}
    if flags["use_gpu"] is not None:
        given["device"] = _adapter(flags["use_gpu"])
    return given


def _adapter(name: str) -> str:
    if re.fullmatch("(gpu:)?[0-9]{1,2}", name):
        return f"gpu:{name.removeprefix('gpu:')}"
    from hearsee.engine.devices import devices

    found = [one.id for one in devices() if one.is_gpu and name.casefold() in one.name.casefold()]
    if not found:
        raise DeviceError(f"no GPU has {name!r} in its name; -la lists them")
    return found[0]
