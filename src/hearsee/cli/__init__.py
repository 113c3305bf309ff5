"""The `hearsee` command. Each subcommand imports what it needs only when it runs."""

import os
import signal
import sys
import threading
import warnings

import click

from hearsee.cli.bench import bench
from hearsee.cli.check import check
from hearsee.cli.devices import devices
from hearsee.cli.inspect import inspect
from hearsee.cli.listen import listen
from hearsee.cli.models import models
from hearsee.cli.pose import pose
from hearsee.cli.run import run
from hearsee.cli.serve import serve
from hearsee.cli.speak import speak
from hearsee.cli.terminal import show_warning, use_utf8
from hearsee.cli.trace import trace
from hearsee.cli.transcribe import transcribe
from hearsee.errors import HearseeError, HearseeWarning
from hearsee.media.tables import printable


@click.group(
    commands=[transcribe, listen, speak, pose, serve, inspect, check, run, models, devices, bench, trace],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="hearsee")
def hearsee() -> None:
    """Fast transcription, speech and poses, and the ExecuTorch bundles of phones, on your own computer."""


def _keep_interrupts(failure: "sys.UnraisableHookArgs") -> None:
    """Ctrl-C inside one of FFmpeg's callbacks would be swallowed."""
    if failure.exc_type is KeyboardInterrupt:
        threading.Timer(0.01, signal.raise_signal, [signal.SIGINT]).start()
    else:
        sys.__unraisablehook__(failure)


def main() -> None:
    # NumPy's BLAS would start a spinning thread on each core, for products that hearsee never asks of it.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    use_utf8()
    warnings.showwarning = show_warning
    warnings.simplefilter("always", HearseeWarning)
    warnings.filterwarnings("ignore", "Image size .* exceeds limit")  # Pillow's, at half the limit that counts
    for name in ("SIGTERM", "SIGHUP"):  # so that the drafts of outputs are removed
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) == signal.SIG_DFL:
            signal.signal(getattr(signal, name), lambda number, _: sys.exit(128 + number))
    sys.unraisablehook = _keep_interrupts
    try:
        hearsee(prog_name="hearsee")
    except HearseeError as error:
        sys.exit(f"hearsee: {printable(str(error))}")
