"""`hearsee transcribe`."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from hearsee.batch.naming import names_folder, output_paths
from hearsee.batch.options import BatchOptions
from hearsee.cli.const_me import const_me_flags, in_own_terms
from hearsee.cli.diagnostics import Diagnostics
from hearsee.cli.flags import flags_for, model_flag, options_in
from hearsee.cli.printing import Printer
from hearsee.cli.terminal import Status, status, write_result
from hearsee.engine.devices import start_listing
from hearsee.errors import MediaError, OptionError
from hearsee.media.listing import AUDIO_SUFFIXES, VIDEO_SUFFIXES, distinct, files_in, is_many
from hearsee.media.tables import printable, table
from hearsee.stt.formats import FORMATS, format_for
from hearsee.stt.options import SubtitleOptions, TranscribeOptions, WhisperOptions

_FORMAT_HELP = f"{', '.join(FORMATS)}, or several with commas.  [default: by the extension of --output, or text]"
_OUTPUT_HELP = "A file to write, which may be repeated, or a folder/.  [default: standard output, or beside the inputs]"


@click.command()
@click.argument("inputs", nargs=-1, metavar="INPUT...")
@model_flag
@click.option("--format", "formats", multiple=True, metavar="NAME", help=_FORMAT_HELP)
@click.option("-o", "--output", multiple=True, metavar="PATH", help=_OUTPUT_HELP)
@flags_for(TranscribeOptions)
@click.option("--list-tracks", is_flag=True, help="List the audio tracks instead.")
@flags_for(SubtitleOptions)
@flags_for(BatchOptions)
@flags_for(WhisperOptions)
@flags_for(Diagnostics)
@const_me_flags
def transcribe(**flags: Any) -> None:
    """Turn the speech in audio or video into text or subtitles.

    An INPUT is a file, a folder, a glob, or - for standard input. Of several, each gets files named after it, and a
    second run does only what has changed. Put -- before a name that starts with a dash.
    """
    flags = in_own_terms(flags)
    if not (names := flags["inputs"]):
        raise click.UsageError("Missing argument 'INPUT...'.")
    for kind in (TranscribeOptions, SubtitleOptions):
        options_in(flags, kind)
    named = [format_for(None, one.strip().lower()) for listed in flags["formats"] for one in listed.split(",")]
    formats, outputs = list(dict.fromkeys([*named, *flags["written"]])), flags["output"]
    is_batch = names[1:] or is_many(names[0]) or flags["written"] or flags["scheduler"]
    if flags["list_tracks"]:
        _list_tracks(_files(names))
    elif is_batch or any(map(names_folder, outputs)) or (formats[1:] and not outputs):
        _many(_files(names), formats, flags)
    else:
        _one(names[0], formats, flags)


def _files(names: tuple[str, ...]) -> list[str]:
    if "-" in names:
        raise OptionError("standard input has no name to name outputs after; take it alone, and name each with -o")
    suffixes = AUDIO_SUFFIXES | VIDEO_SUFFIXES
    return distinct([one for name in names for one in files_in(name, suffixes, "audio or video files")])


def _list_tracks(files: list[str]) -> None:
    from hearsee.media.audio import list_tracks

    rows = [[*map(printable, row), printable(file)] for file in files for row in list_tracks(file)]
    write_result(table(["TRACK", "LANGUAGE", "TITLE", "CODEC", "CHANNELS", "FILE"], rows, left=6))


def _printer(line: Status, format: str, flags: dict[str, Any]) -> Printer:
    return Printer(
        line.print, format, options_in(flags, SubtitleOptions), not flags["no_colors"], flags["print_special"]
    )


def _one(file: str, formats: list[str], flags: dict[str, Any]) -> None:
    """To standard output, or to files that the user has named."""
    targets = [None if one == "-" else Path(one) for one in flags["output"] or "-"]
    if len(formats) not in (0, 1, len(targets)):
        raise OptionError("name one format, or one for each --output; or name a folder, with a / at its end")
    named = formats if formats[1:] else [formats[0] if formats else flags["printed"]] * len(targets)
    chosen = {target: format_for(target, name) for target, name in zip(targets, named, strict=True)}
    if file == "-" and (sys.stdin is None or sys.stdin.isatty()):
        raise MediaError("nothing is piped into standard input; pipe audio into it, or name a file")
    diagnostics, engine = options_in(flags, Diagnostics), options_in(flags, WhisperOptions)
    if diagnostics.trace and (file == "-" or Path(file).is_fifo()):
        raise MediaError("--trace reads the input a second time, so it needs a file and not a pipe")
    diagnostics.check(targets, [sys.stdin.fileno() if file == "-" else Path(file), flags["model"]])
    start_listing(engine.device)

    from hearsee.stt.recording import Recording
    from hearsee.stt.transcriber import Transcriber

    # The input is opened first, so that a wrong name does not wait for a download.
    settings, source = asdict(options_in(flags, TranscribeOptions)), sys.stdin.buffer if file == "-" else file
    with Recording(source, settings["track"]) as recording, diagnostics.profiled(), status() as line:
        transcriber = Transcriber(flags["model"], notify=line.begin, **asdict(engine))
        line.begin("Transcribing")
        if targets == [None] and FORMATS[chosen[None]].cue:
            _printer(line, chosen[None], flags).segments(
                transcriber.stream(recording, progress=line.advance, **settings)
            )
        else:
            transcript = transcriber.transcribe(recording, progress=line.advance, **settings)
            for target in filter(None, targets):
                transcript.save(target, chosen[target], **asdict(options_in(flags, SubtitleOptions)))
            if None in chosen:
                _printer(line, chosen[None], flags).transcript(transcript)
    if diagnostics.trace:
        transcriber.trace(file, **settings).save(diagnostics.trace)


def _many(files: list[str], formats: list[str], flags: dict[str, Any]) -> None:
    """To files that are named after the inputs."""
    outputs, printed, batch = flags["output"], flags["printed"], options_in(flags, BatchOptions)
    if outputs[1:] or (outputs and Path(outputs[0]).suffix and not names_folder(outputs[0])):
        raise OptionError(
            f"{outputs[-1]}: here each input has outputs of its own; name one folder, with a / at its end"
        )
    if outputs == ("-",):
        if formats[1:] or batch.scheduler or not set(formats) <= {"text", "timed", "json"}:
            raise OptionError("of several inputs, standard output takes one of text, timed and json; name a folder")
        printed, formats, outputs = (formats or [printed or "text"])[0], [], ()
    formats = formats or ([] if printed and not batch.scheduler else ["text"])
    if {"text", "timed"} <= set(formats):
        raise OptionError("text and timed both go to a .txt file; take one of them")
    diagnostics, engine = options_in(flags, Diagnostics), options_in(flags, WhisperOptions)
    if diagnostics.trace:
        raise OptionError("--trace takes one input, and outputs that you name")
    start_listing(engine.device)

    from hearsee.batch.work import Item
    from hearsee.cli.batches import from_anywhere, run_batch
    from hearsee.stt.results import Transcript
    from hearsee.stt.whisper.sources import HUB_IDS
    from hearsee.stt.work import Transcription

    folder = Path(outputs[0]) if outputs else None
    paths = {name: output_paths(files, folder, [FORMATS[name].extension] * len(files)) for name in formats}
    items = [Item(file, {name: paths[name][number] for name in formats}) for number, file in enumerate(files)]
    diagnostics.check([], files)
    with diagnostics.profiled(), status() as line:

        def show(file: str, transcript: Transcript) -> None:
            _printer(line, printed, flags).transcript(transcript, file if files[1:] else None)

        settings = options_in(flags, TranscribeOptions), options_in(flags, SubtitleOptions)
        model = from_anywhere(flags["model"], HUB_IDS, batch)
        work = Transcription(model, engine, *settings, show if printed and not batch.scheduler else None)
        resume = bool(files[1:] or not work.show)  # one input's text is printed each time
        run_batch(work, items, batch, line, resume=resume)
