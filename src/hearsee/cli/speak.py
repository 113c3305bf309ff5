"""`hearsee speak`."""

import os
import sys
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from hearsee.cli.diagnostics import Timings
from hearsee.cli.flags import flags_for, options_in, values_for
from hearsee.cli.terminal import status, write_bytes
from hearsee.engine.devices import start_listing
from hearsee.errors import InputError, MediaError, OptionError
from hearsee.media.text import arriving_text, text_of
from hearsee.tts.options import DEFAULT_MODEL, SpeakOptions, VoiceModelOptions

_MODEL_HELP = "Supertonic's files or bundle, by hub id or folder, or a Piper voice such as en_US-ljspeech-medium."
_OUTPUT_HELP = "A .wav, .flac, .mp3, .opus, .ogg, .m4a, .m4b, .aac or .pcm file, or - for raw 16-bit samples."


@click.command()
@click.argument("words", nargs=-1, metavar="[TEXT]")
@click.option("-f", "--file", type=Path, help="Read the text from this UTF-8 file.")
@click.option("-m", "--model", default=DEFAULT_MODEL, show_default=True, help=_MODEL_HELP)
@click.option("-o", "--output", metavar="PATH", help=_OUTPUT_HELP)
@click.option("--play", is_flag=True, help="Play it. That is the default in a terminal, without --output.")
@click.option("--captions", type=Path, help="Write captions to this .srt or .vtt file.")
@flags_for(SpeakOptions)
@flags_for(VoiceModelOptions)
@flags_for(Timings)
def speak(
    words: tuple[str, ...],
    file: Path | None,
    model: str,
    output: str | None,
    play: bool,
    captions: Path | None,
    **options: Any,
) -> None:
    """Say TEXT, a file, or standard input as it arrives.

    <pause 1.5s> in the text is a pause of that length. An interrupted run to a file goes on when it is started again.
    """
    if not (output or play):
        output, play = (None, True) if sys.stdout.isatty() else ("-", False)
    if output == "-" and sys.stdout.isatty():
        raise MediaError("raw samples would garble the terminal; pipe them into a program, or name a file with -o")
    if output and output.endswith(("/", os.sep)):
        raise MediaError(f"{output}: names a folder; name a file in it")
    settings, engine = values_for(SpeakOptions, options), options_in(options, VoiceModelOptions)
    SpeakOptions(**settings)
    start_listing(engine.device)
    text, total, source = _text(words, file)

    from hearsee.media.audio_output import as_pcm
    from hearsee.media.sound_devices import find_loudspeaker, playing
    from hearsee.tts.job import Sinks, speak_into
    from hearsee.tts.speaker import Speaker

    # All is checked first, so that a mistake does not wait for a download.
    target, timings = None if output in (None, "-") else Path(str(output)), options_in(options, Timings)
    Sinks(target, captions).check()
    timings.check(
        [target, captions], [one for one in (source, settings["voice"], settings["pronunciations"]) if one is not None]
    )
    loudspeaker = play and find_loudspeaker()

    with timings.profiled(), status() as line, ExitStack() as stack:
        speaker = Speaker(model, notify=line.begin, **asdict(engine))
        timings.check([target, captions], speaker.paths)
        live = [stack.enter_context(playing(loudspeaker, speaker.sample_rate))] if play else []
        live += [lambda samples: write_bytes(as_pcm(samples).tobytes())] * (output == "-")
        line.begin(f"Speaking, at {speaker.sample_rate} Hz" if output == "-" else "Speaking")
        doubts = speak_into(
            Sinks(target, captions, live),
            speaker,
            text,
            settings,
            lambda done, seconds: line.share(done, total, seconds),
        )
    if doubts:
        raise InputError(
            f"{len(doubts)} passage{'s' * bool(doubts[1:])} could not be verified; the best takes were kept"
        )


def _text(words: tuple[str, ...], file: Path | None) -> tuple[Iterable[str], int | None, Path | int | None]:
    """With its length, if that is known, and where it comes from."""
    if words and file:
        raise OptionError("give either a text or --file")
    if file and str(file) != "-":
        length = sum(map(len, text_of(file))) if not file.is_fifo() else None  # which also finds a wrong encoding now
        return text_of(file), length, file
    if words and words != ("-",):
        if len(words) == 1 and words[0].lower().endswith((".txt", ".md")) and os.path.isfile(words[0]):  # noqa: PTH113
            raise OptionError(f"{words[0]}: is a file; to have it read aloud, put -f before it")
        return [text := " ".join(words)], len(text), None
    if sys.stdin is None or (sys.stdin.isatty() and not (words or file)):
        raise OptionError("give a text, a file with -f, or pipe text in")
    return arriving_text(sys.stdin.fileno(), "standard input"), None, sys.stdin.fileno()
