"""The `hearsee` command. A subcommand is imported when it is named, and what it needs only when it runs."""

import os
import sys
import warnings
from importlib import import_module
from typing import Any

import click

from hearsee.cli.signals import INTERRUPTED, handle_signals
from hearsee.cli.terminal import prepare_streams, show_warning
from hearsee.errors import HearseeError, HearseeWarning, cause
from hearsee.media.tables import printable

_COMMANDS = {  # each is the function of its name, in the module of its name
    "transcribe": "Turn speech into text or subtitles.",
    "listen": "Caption a microphone or a stream, live.",
    "speak": "Turn text into speech.",
    "pose": "Find people's poses in photos and video.",
    "serve": "Serve a page and OpenAI's audio routes.",
    "inspect": "Describe a .pte file or a bundle.",
    "check": "Check a .pte file or a bundle.",
    "run": "Call a .pte file's method on arrays.",
    "models": "List or remove the stored models.",
    "devices": "List the GPUs and the sound devices.",
    "bench": "Time Whisper on each device.",
    "trace": "Look into recorded tensors.",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return getattr(import_module(f"hearsee.cli.{cmd_name}"), cmd_name) if cmd_name in _COMMANDS else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(_COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            sys.exit(INTERRUPTED)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="hearsee")
def hearsee() -> None:
    """Fast transcription, speech and poses, and the ExecuTorch bundles of phones, on your own computer."""


def main() -> None:
    # NumPy's BLAS would start a spinning thread on each core, for products that hearsee never asks of it.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    prepare_streams()
    handle_signals()
    warnings.showwarning = show_warning
    warnings.simplefilter("always", HearseeWarning)
    warnings.filterwarnings("ignore", "Image size .* exceeds limit")  # Pillow's, at half the limit that counts
    try:
        hearsee(prog_name="hearsee", windows_expand_args=False)  # that would also rewrite a text or a prompt
    except HearseeError as error:
        sys.exit(f"hearsee: {printable(str(error))}")
    except OSError as error:
        sys.exit(f"hearsee: {printable(str(error.filename or 'input or output'))}: {cause(error)}")
