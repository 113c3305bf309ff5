"""Microphones, the system's own sound, and loudspeakers."""

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from hearsee.errors import MediaError, cause, extra
from hearsee.media.arrays import Floats

LOOPBACK = "loopback"
_BUFFERED = 0.1  # seconds
_RATES = (48_000, 44_100, 16_000)  # a device does not tell its own, so the usual ones are tried
_FAILURES = (RuntimeError, IndexError, AssertionError, TypeError, OSError)  # soundcard asserts, too
_IS_MAC = sys.platform == "darwin"  # it has no loopback, and refuses blocks of more than some 500 samples


def _soundcard() -> Any:
    try:
        import soundcard
    except ModuleNotFoundError as error:
        raise MediaError(f"microphones and loudspeakers need {extra('audio')}") from error
    except Exception as error:
        reason = f" ({cause(error)})" * bool(str(error))
        raise MediaError(f"no sound system answers{reason}; in Linux, PulseAudio or PipeWire must run") from error
    return soundcard


def _sources() -> list[Any]:
    return list(_soundcard().all_microphones(not _IS_MAC))


def sound_devices() -> list[list[str]]:
    """The kind, with a star for the defaults, and the name of each."""
    card, rows = _soundcard(), []
    for devices, default in (
        (_sources(), card.default_microphone),
        (card.all_speakers(), card.default_speaker),
    ):
        with _explained("the list of sound devices"):
            usual = devices and default().id
        for one in devices:
            source = LOOPBACK if getattr(one, "isloopback", False) else "microphone"
            kind = source if hasattr(one, "record") else "loudspeaker"
            rows.append([kind + " *" * (one.id == usual), one.name])
    return rows


def find_loudspeaker(name: str | None = None) -> Any:
    with _explained("the search for a loudspeaker"):
        return _named(_soundcard().all_speakers(), name, "loudspeaker") if name else _soundcard().default_speaker()


def find_microphone(name: str | None) -> Any:
    """`loopback` is what the default loudspeaker plays."""
    card = _soundcard()
    with _explained("the search for a microphone"):
        if name != LOOPBACK:
            found = _named(_sources(), name, "source of sound") if name else card.default_microphone()
            if not name and found.isloopback:  # a system without a microphone offers that in its place
                raise MediaError("there is no microphone; for the system's own sound, pass --source loopback")
            return found
        own = card.default_speaker().id
        if not (found := [one for one in _sources() if one.isloopback and one.id in (own, f"{own}.monitor")]):
            raise MediaError("this system cannot record its own sound; install a virtual device, and name that")
        return found[0]


def _named(devices: Sequence[Any], name: str, kind: str) -> Any:
    found = [one for one in devices if name in (one.name, one.id)]
    found = found[:1] or [one for one in devices if name.casefold() in one.name.casefold()]
    if len(found) != 1:
        problem = f"names several devices: {', '.join(one.name for one in found)}" if found else f"is no {kind}"
        raise MediaError(f"{name}: {problem}; `hearsee devices` lists them")
    return found[0]


def recording(microphone: Any, seconds: float) -> tuple[int, Iterator[Floats]]:
    """A rate that it offers, and endless mono blocks of that length. It records only from when they are asked for."""

    def opened(rate: int) -> Any:
        size = rate if sys.platform == "win32" else round(seconds * rate)  # there it is the whole buffer
        return microphone.recorder(rate, blocksize=None if _IS_MAC else size)

    def blocks(rate: int) -> Iterator[Floats]:
        with _explained(microphone.name), opened(rate) as recorder:
            while True:
                yield recorder.record(round(seconds * rate)).mean(axis=1)

    for rate in _RATES:
        try:
            with _explained(microphone.name), opened(rate):
                return rate, blocks(rate)
        except MediaError as caught:
            error = caught
    raise error


@contextmanager
def playing(loudspeaker: Any, rate: int) -> Iterator[Callable[[Floats], None]]:
    """A function that returns when its samples have nearly been played."""
    with ExitStack() as stack:
        with _explained("the loudspeaker"):
            size = None if _IS_MAC else round(_BUFFERED * rate)
            player = stack.enter_context(loudspeaker.player(rate, channels=1, blocksize=size))

        def play(samples: Floats) -> None:
            with _explained("the loudspeaker"):
                player.play(samples)

        yield play
        time.sleep(2 * _BUFFERED)  # not every system waits for its buffer on closing


@contextmanager
def _explained(what: str) -> Iterator[None]:
    try:
        yield
    except _FAILURES as error:
        raise MediaError(f"{what} has failed: {cause(error)}") from error
