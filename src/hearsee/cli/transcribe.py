"""`hearsee transcribe`."""

import os
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from hearsee.cli.diagnostics import Diagnostics
from hearsee.cli.flags import flags_for, model_flag, values_for
from hearsee.cli.terminal import status
from hearsee.engine.devices import start_listing
from hearsee.engine.options import EngineOptions
from hearsee.errors import MediaError
from hearsee.stt.formats import FORMATS, format_for
from hearsee.stt.options import TranscribeOptions

_FORMAT_HELP = "[default: by the extension of --output, or text]"


@click.command()
@click.argument("file")
@model_flag
@flags_for(TranscribeOptions)
@click.option("--format", "format_name", type=click.Choice(list(FORMATS), case_sensitive=False), help=_FORMAT_HELP)
@click.option("-o", "--output", metavar="PATH", help="The file to write.  [default: standard output]")
@flags_for(EngineOptions)
@flags_for(Diagnostics)
def transcribe(file: str, model: str, format_name: str | None, output: str | None, **options: Any) -> None:
    """Turn the speech in an audio or video FILE into text or subtitles.

    A FILE of - is standard input. Put -- before a name that starts with a dash.
    """
    target = None if output in (None, "-") else Path(str(output))
    format_name = format_for(target, format_name)
    if output and output.endswith(("/", os.sep)):
        raise MediaError(f"{output}: names a folder; name a file in it")
    if file == "-" and (sys.stdin is None or sys.stdin.isatty()):
        raise MediaError("nothing is piped into standard input; pipe audio into it, or name a file")
    diagnostics = Diagnostics(**values_for(Diagnostics, options))
    if diagnostics.trace and (file == "-" or Path(file).is_fifo()):
        raise MediaError("--trace reads the input a second time, so it needs a file and not a pipe")
    diagnostics.check([target], [sys.stdin.fileno() if file == "-" else Path(file)])

    engine = EngineOptions(**values_for(EngineOptions, options))
    start_listing(engine.device)

    from hearsee.stt.recording import Recording
    from hearsee.stt.transcriber import Transcriber

    # The input is opened first, so that a wrong name does not wait for a download.
    with Recording(sys.stdin.buffer if file == "-" else file) as recording, diagnostics.profiled(), status() as line:
        transcriber = Transcriber(model, notify=line.begin, **asdict(engine))
        line.begin("Transcribing")
        settings = {"progress": line.advance, **values_for(TranscribeOptions, options)}
        form = FORMATS[format_name]
        if target:
            transcriber.transcribe(recording, **settings).save(target, format_name)
        elif form.cue is None:
            line.print(transcriber.transcribe(recording, **settings).render(format_name))
        else:
            line.print(form.head)
            for number, segment in enumerate(transcriber.stream(recording, **settings), 1):
                line.print(form.cue(number, segment))
    if diagnostics.trace:
        transcriber.trace(file, **values_for(TranscribeOptions, options)).save(diagnostics.trace)
