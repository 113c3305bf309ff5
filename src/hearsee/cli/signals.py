"""How the command ends on Ctrl-C, or when it is told to: at once, and without leaving drafts of its outputs."""

import os
import signal
import sys
import threading
import time

INTERRUPTED = 128 + signal.SIGINT  # the exit status that shells expect
_CLEANING_UP = 3  # seconds in which a second Ctrl-C is ignored: the runtime aborts if Python ends under it


def handle_signals() -> None:
    for name in ("SIGTERM", "SIGHUP"):
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) == signal.SIG_DFL:
            signal.signal(getattr(signal, name), lambda number, _: sys.exit(128 + number))
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, _interrupt)
    sys.unraisablehook = _keep_interrupts


def _interrupt(*_: object) -> None:
    deadline = time.monotonic() + _CLEANING_UP
    signal.signal(signal.SIGINT, lambda *_: time.monotonic() > deadline and os._exit(INTERRUPTED))
    raise KeyboardInterrupt


def _keep_interrupts(failure: "sys.UnraisableHookArgs") -> None:
    """Ctrl-C inside one of FFmpeg's callbacks would be swallowed."""
    if failure.exc_type is KeyboardInterrupt:
        signal.signal(signal.SIGINT, _interrupt)
        threading.Timer(0.01, signal.raise_signal, [signal.SIGINT]).start()
    else:
        sys.__unraisablehook__(failure)
