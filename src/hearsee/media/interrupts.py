"""For inputs that have no end."""

import signal
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager


@contextmanager
def stop_requests(stop: Callable[[], None]) -> Iterator[None]:
    """Ctrl-C or a request to terminate calls `stop`, so that outputs can be finished. A second gives them up."""
    is_asked = False

    def handle(*_: object) -> None:
        nonlocal is_asked
        if is_asked:
            raise KeyboardInterrupt
        is_asked = True
        stop()

    with ExitStack() as undo:
        for number in (signal.SIGINT, signal.SIGTERM):
            undo.callback(signal.signal, number, signal.signal(number, handle))
        yield
