"""`hearsee pose`."""

import os
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from hearsee.batch.naming import names_folder, output_paths
from hearsee.batch.options import BatchOptions
from hearsee.cli.diagnostics import Diagnostics
from hearsee.cli.flags import flags_for, options_in, values_for
from hearsee.cli.terminal import Status, status, write_result
from hearsee.engine.devices import start_listing
from hearsee.errors import MediaError, OptionError
from hearsee.media.listing import distinct
from hearsee.pose.formats import FORMATS, format_for
from hearsee.pose.options import DEFAULT_MODEL, EstimateOptions, ModelOptions, StreamOptions

if TYPE_CHECKING:
    from hearsee.batch.work import Item
    from hearsee.media.inputs import Input
    from hearsee.pose.work import Estimation

_OUTPUT_HELP = "A file for all results, or a folder/ for a file for each input.  [default: standard output]"
_MODEL_HELP = "A bundle's hub id or folder, or Ultralytics' ONNX or ExecuTorch export of a YOLO pose model."
_FORMAT_HELP = "json has a line for each picture.  [default: by the extension of --output, or json]"
_DRAW_HELP = "Draw the skeletons into this photo or MP4 video, or for several inputs into this folder."
_CALIBRATION_HELP = "Photos or a video to calibrate int8 on. It may be repeated.  [default: the inputs]"
_VERIFY_HELP = "In place of results, compare the first picture's people with those of the model's untouched file."


@click.command()
@click.argument("sources", nargs=-1, required=True, metavar="INPUT...")
@click.option("-m", "--model", default=DEFAULT_MODEL, show_default=True, help=_MODEL_HELP)
@flags_for(StreamOptions)
@click.option("--format", "format_name", type=click.Choice(list(FORMATS), case_sensitive=False), help=_FORMAT_HELP)
@click.option("-o", "--output", metavar="PATH", help=_OUTPUT_HELP)
@click.option("--draw", metavar="PATH", help=_DRAW_HELP)
@flags_for(BatchOptions)
@flags_for(ModelOptions)
@click.option("--calibration", multiple=True, metavar="PATH", help=_CALIBRATION_HELP)
@click.option("--verify", is_flag=True, help=_VERIFY_HELP)
@flags_for(Diagnostics)
def pose(sources: tuple[str, ...], model: str, format_name: str | None, output: str | None, **flags: Any) -> None:
    """Find people and their keypoints in photos, folders, globs, videos or a camera.

    An INPUT of camera or camera:N runs until Ctrl-C, which keeps the outputs. Put -- before a name that starts with
    a dash.
    """
    folder = Path(output) if output and names_folder(output) else None
    target = None if folder or output in (None, "-") else Path(str(output))
    format_name, batch = format_for(target, format_name), options_in(flags, BatchOptions)
    if flags["verify"] and (folder or target or flags["draw"]):
        raise OptionError("--verify gives no results, so it does not go with --output or --draw")
    if batch.scheduler and not folder:
        raise OptionError("on a cluster each input has results of its own; name a folder with -o, with a / at its end")
    diagnostics, engine = options_in(flags, Diagnostics), options_in(flags, ModelOptions)
    settings = options_in(flags, StreamOptions)
    start_listing(engine.device)

    from hearsee.cli.batches import from_anywhere, run_batch
    from hearsee.media.inputs import inputs_in
    from hearsee.pose.work import Estimation
    from hearsee.pose.yolo.sources import HUB_IDS

    # The inputs and outputs are checked first, so that a wrong name does not wait for a download.
    found = {str(one.given): one for one in inputs_in(sources)}
    inputs = [found[name] for name in distinct(list(found))]
    if len(inputs) == 1:
        inputs[0].check()
    samples = list(inputs_in(flags["calibration"])) or inputs * (engine.precision == "int8")
    samples = [replace(one, given=from_anywhere(str(one.given), (), batch)) for one in samples]
    work = Estimation(from_anywhere(model, HUB_IDS, batch), engine, settings, samples or None)
    items, drawing = _items(inputs, folder, format_name, flags["draw"])
    named = [target, drawing]
    diagnostics.check(named, [model, *(one.path for one in [*inputs, *samples] if one.path)])
    diagnostics.check(named, work.recipe()[1])

    with diagnostics.profiled(), status() as line:
        if flags["verify"]:
            verdict = work.load(line.begin).verify(inputs[0].first_picture(), **values_for(EstimateOptions, flags))
        elif folder:
            run_batch(work, items, batch, line)
        else:
            _into_one_file(work, items, drawing, target, format_name, batch, line)
    if diagnostics.trace:
        work.load(line.begin).trace(inputs[0].first_picture()).save(diagnostics.trace)
    if flags["verify"]:
        write_result(f"{verdict}\n")
        sys.exit(not verdict.passed)


def _items(
    inputs: "list[Input]", folder: Path | None, format: str, draw: str | None
) -> "tuple[list[Item], Path | None]":
    """With the drawing, if the user has named its file."""
    from hearsee.batch.work import Item
    from hearsee.pose.overlay import check_overlay
    from hearsee.pose.work import DRAWING, drawing_suffix

    names, paths = [os.fspath(one.path or "camera") for one in inputs], {}
    drawing = Path(draw) if draw and Path(draw).suffix and not names_folder(draw) else None
    if drawing and (inputs[1:] or folder):
        raise MediaError(f"{draw}: holds one drawing, and here each input has its own; name a folder")
    if drawing:
        check_overlay(drawing, is_video=inputs[0].kind != "photo")
        paths[DRAWING] = [drawing]
    elif draw:
        paths[DRAWING] = output_paths(names, Path(draw), list(map(drawing_suffix, inputs)))
    if folder:
        paths[format] = output_paths(names, folder, [(*FORMATS[format].suffixes, ".json")[0]] * len(names))
    items = [
        Item(str(one.given), {kind: its[number] for kind, its in paths.items()}) for number, one in enumerate(inputs)
    ]
    return items, drawing


def _into_one_file(
    work: "Estimation",
    items: "list[Item]",
    drawing: Path | None,
    target: Path | None,
    format: str,
    batch: BatchOptions,
    line: Status,
) -> None:
    """An earlier file of results is worth more than an empty one, so it stays unless some input could be read."""
    from hearsee.batch.runner import Batch
    from hearsee.pose.writer import PoseWriter

    with PoseWriter(target or line.print, format) as writer:
        work = replace(work, gather=writer.write)
        if items[1:] or (items[0].outputs and not drawing):
            summary = Batch(work, batch, line, resume=False).run(items)
            if not summary.done:
                summary.check()
        else:
            estimator, summary = work.load(line.begin), None
            line.begin("Finding poses")
            for error in filter(None, list(work.run(estimator, items, line.advance))):
                raise error
    if summary:
        summary.check()
