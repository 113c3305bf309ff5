"""Plays samples on the default loudspeaker."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from hearsee.errors import MediaError, cause
from hearsee.media.arrays import Floats

_BUFFERED = 0.1  # seconds


def default_loudspeaker() -> Any:
    try:
        import soundcard

        return soundcard.default_speaker()
    except ModuleNotFoundError as error:
        raise MediaError('playing needs the audio extra: pip install ".[audio]"') from error
    except Exception as error:  # it asserts, or passes on what the system's library raises
        raise MediaError(
            f"no loudspeaker was found ({cause(error)}); in Linux, PulseAudio or PipeWire must run"
        ) from error


@contextmanager
def playing(loudspeaker: Any, rate: int) -> Iterator[Callable[[Floats], None]]:
    """A function that returns when its samples have nearly been played."""
    with ExitStack() as stack:
        with _explained():
            player = stack.enter_context(loudspeaker.player(rate, channels=1, blocksize=round(_BUFFERED * rate)))

        def play(samples: Floats) -> None:
            with _explained():
                player.play(samples)

        yield play
        time.sleep(2 * _BUFFERED)  # not every system waits for its buffer on closing


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (RuntimeError, IndexError, AssertionError) as error:
        raise MediaError(f"the loudspeaker has failed: {cause(error)}") from error
