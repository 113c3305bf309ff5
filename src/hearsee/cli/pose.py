"""`hearsee pose`."""

import os
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from hearsee.cli.diagnostics import Diagnostics
from hearsee.cli.flags import flags_for, values_for
from hearsee.cli.terminal import status, write_result
from hearsee.engine.devices import start_listing
from hearsee.errors import MediaError, OptionError
from hearsee.media.tables import printable
from hearsee.pose.formats import FORMATS, format_for
from hearsee.pose.options import DEFAULT_MODEL, EstimateOptions, ModelOptions, StreamOptions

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
@click.option("-o", "--output", metavar="PATH", help="The file for the results.  [default: standard output]")
@click.option("--draw", metavar="PATH", help=_DRAW_HELP)
@click.option("--overwrite", is_flag=True, help="Replace files that are already in the folder of --draw.")
@flags_for(ModelOptions)
@click.option("--calibration", multiple=True, metavar="PATH", help=_CALIBRATION_HELP)
@click.option("--verify", is_flag=True, help=_VERIFY_HELP)
@flags_for(Diagnostics)
def pose(sources: tuple[str, ...], model: str, format_name: str | None, output: str | None, **options: Any) -> None:
    """Find people and their keypoints in photos, folders, globs, videos or a camera.

    An INPUT of camera or camera:N runs until Ctrl-C, which keeps the outputs. Put -- before a name that starts with
    a dash.
    """
    target = None if output in (None, "-") else Path(str(output))
    format_name = format_for(target, format_name)
    if output and output.endswith(("/", os.sep)):
        raise MediaError(f"{output}: names a folder; name a file in it")
    if options["verify"] and (target or options["draw"]):
        raise OptionError("--verify gives no results, so it does not go with --output or --draw")
    diagnostics = Diagnostics(**values_for(Diagnostics, options))
    engine, settings = (kind(**values_for(kind, options)) for kind in (ModelOptions, StreamOptions))
    start_listing(options["device"])

    from hearsee.media.inputs import inputs_in
    from hearsee.pose.estimator import PoseEstimator
    from hearsee.pose.job import Job, drawings_for

    # The inputs and outputs are checked first, so that a wrong name does not wait for a download.
    inputs = list(inputs_in(sources))
    if len(inputs) == 1:
        inputs[0].check()
    calibration = options["calibration"] or (inputs if options["precision"] == "int8" else None)
    drawings = drawings_for(inputs, options["draw"], overwrite=options["overwrite"])
    read = [Path(model), *(one.path for one in [*inputs, *inputs_in(options["calibration"])] if one.path)]
    diagnostics.check([target, *drawings], read)

    with diagnostics.profiled(), status() as line:
        estimator = PoseEstimator(model, calibration=calibration, notify=line.begin, **asdict(engine))
        diagnostics.check([target, *drawings], estimator.paths)
        if options["verify"]:
            line.begin("Verifying")
            verdict = estimator.verify(inputs[0].first_picture(), **values_for(EstimateOptions, options))
        else:
            line.begin("Finding poses")
            job = Job(estimator, inputs, drawings, options["threads"], line.advance, line.count, _report)
            job.run(target or line.print, format_name, asdict(settings))
    if diagnostics.trace:
        estimator.trace(inputs[0].first_picture()).save(diagnostics.trace)
    if options["verify"]:
        write_result(f"{verdict}\n")
        sys.exit(not verdict.passed)
    if job.failures:
        raise MediaError(f"{job.failures} of {len(inputs)} inputs could not be read")


def _report(error: MediaError) -> None:
    print(f"hearsee: {printable(str(error))}", file=sys.stderr)
