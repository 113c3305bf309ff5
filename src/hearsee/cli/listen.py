"""`hearsee listen`."""

import os
import shutil
import sys
import threading
import warnings
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

import click

from hearsee.cli.flags import flags_for, options_in
from hearsee.cli.terminal import status, write_result
from hearsee.engine.devices import start_listing
from hearsee.errors import HearseeWarning
from hearsee.live.captions import Caption
from hearsee.live.options import DEFAULT_MODEL, ListenOptions, SinkOptions
from hearsee.media.interrupts import stop_requests
from hearsee.media.output import check_outputs, write_atomically
from hearsee.stt.options import WhisperOptions
from hearsee.stt.segments import UNSPACED

if TYPE_CHECKING:
    from hearsee.live.backlog import Backlog

_LONG_WAIT = 10  # seconds of sound
_SOURCE_HELP = (
    "A part of a device's name, loopback, a file, or - for raw 16-bit mono samples.  [default: the microphone]"
)
_FORMAT_HELP = "text has the final lines. jsonl has a line for each draft too."


@click.command()
@click.option("-m", "--model", default=DEFAULT_MODEL, show_default=True, help="As for `hearsee transcribe`.")
@click.option("--source", metavar="DEVICE|FILE|-", help=_SOURCE_HELP)
@click.option("--format", type=click.Choice(["text", "jsonl"], case_sensitive=False), default="text", help=_FORMAT_HELP)
@flags_for(ListenOptions)
@flags_for(SinkOptions)
@flags_for(WhisperOptions)
def listen(model: str, source: str | None, format: str, **flags: Any) -> None:
    """Caption a microphone, the system's sound, a file or a pipe, as it is spoken.

    Enter pauses and resumes. Ctrl-C ends the open line and exits. `hearsee devices` lists the sources.
    """
    settings, named = options_in(flags, ListenOptions), options_in(flags, SinkOptions)
    engine = options_in(flags, WhisperOptions)
    start_listing(engine.device)

    from hearsee.live.backlog import Backlog
    from hearsee.live.listener import Listener
    from hearsee.live.session import captions_from
    from hearsee.live.sinks import open_sinks
    from hearsee.live.sources import open_source
    from hearsee.media.sound_devices import find_loudspeaker

    with ExitStack() as stack:
        # All is opened first, so that a mistake does not wait for a download.
        sound = open_source(source, settings.sample_rate)
        loudspeaker = named.speak and find_loudspeaker(named.speak_to)
        read = [one for one in (sound.file, flags["replacements"], model) if one is not None]
        check_outputs(filter(None, (named.text_file, named.subtitles)), read)
        backlog, voice = Backlog(sound.sample_rate), None
        sinks = [_json_line if format == "jsonl" else _text_line, *open_sinks(named, backlog, _say, stack)]
        with status() as line:
            listener = Listener(
                model, notify=line.begin, **asdict(engine), **asdict(replace(settings, sample_rate=sound.sample_rate))
            )
            if loudspeaker:
                from hearsee.live.voice import Voice
                from hearsee.tts.speaker import Speaker

                speaker = Speaker(named.speak_model, notify=line.begin, device=engine.device, threads=engine.threads)
                voice = Voice(speaker, named.voice, "en" if settings.translate else None, lambda: backlog.added)
                stack.enter_context(voice.speaking(loudspeaker))
                sinks.append(voice.show)
        if named.text_file:  # an earlier run's lines leave the screen, but only once nothing can fail to load
            write_atomically(named.text_file, b"")
        if source != "-" and sys.stdin and sys.stdin.isatty():
            _say("listening; Enter pauses and resumes, and Ctrl-C ends")
            threading.Thread(target=_follow_keys, args=[backlog.signal], daemon=True).start()
        with stop_requests(lambda: _finish(backlog)):
            sound.start(backlog)
            for caption in captions_from(backlog, listener, lambda text: warnings.warn(text, HearseeWarning, 1)):
                is_echo = voice and sound.file is None and voice.is_echo(caption)
                if is_echo and caption.final:
                    _say(f"left out as the voice's echo: {caption.text}")
                for show in sinks:
                    show(replace(caption, text="", final=False) if is_echo else caption)


def _say(text: str) -> None:
    print(f"hearsee: {text}", file=sys.stderr)


def _finish(backlog: "Backlog") -> None:
    backlog.signal("end")
    if backlog.seconds > _LONG_WAIT:
        _say(f"finishing {backlog.seconds:.0f} s of sound; a second Ctrl-C gives that up")


def _follow_keys(signal: Callable[[Any], None]) -> None:
    is_paused = False
    while os.read(sys.stdin.fileno(), 1024):
        write_result("\x1b[A\r\x1b[K" * sys.stdout.isatty())  # Enter has left the draft on the line above
        signal("pause" if (is_paused := not is_paused) else "resume")
        _say("paused" if is_paused else "listening")


def _json_line(caption: Caption) -> None:
    write_result(f"{caption.as_json()}\n")


def _text_line(caption: Caption) -> None:
    """On a terminal, the end of the draft stands in grey where its final line will be."""
    if not sys.stdout.isatty():
        write_result(f"{caption.text}\n" * caption.final)
        return
    room = (shutil.get_terminal_size().columns - 1) // (1 + bool(UNSPACED.search(caption.text)))
    write_result("\r\x1b[K" + (f"{caption.text}\n" if caption.final else f"\x1b[2m{caption.text[-room:]}\x1b[0m"))
