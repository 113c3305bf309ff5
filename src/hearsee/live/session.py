"""Drives a listener from a backlog. Drafts give way first when the machine is slow, and lag is reported."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext

import numpy as np

from hearsee.live.backlog import Backlog
from hearsee.live.captions import Caption
from hearsee.live.listener import Listener

_STALL = 2.0  # seconds that sound may be overdue before the open line is ended
_LONGEST_BURST = 5.0  # seconds; some sources send that much at a time, and then nothing for as long
_BEHIND = 0.3  # seconds of waiting sound from which drafts are skipped
_LAG = 3.0  # seconds behind that are reported
_BETWEEN_REPORTS = 30  # seconds
_RELEASES = {"resume": "pause", "unmute": "mute"}


def captions_from(
    backlog: Backlog,
    listener: Listener,
    report: Callable[[str], None],
    working: Callable[[], AbstractContextManager[object]] = nullcontext,
) -> Iterator[Caption]:
    """Until the backlog ends. The listener is called inside `working`."""
    began, seconds, reported, dropped = time.monotonic(), 0.0, -np.inf, 0.0
    holds: set[object] = set()  # a key and the game's mute each hold the pause
    due = began  # when the sound so far would have been played
    while True:
        item = backlog.take(max(due - time.monotonic(), 0) + _STALL)
        if isinstance(item, np.ndarray):
            now = time.monotonic()
            due = min(max(due, now) + len(item) / listener.sample_rate, now + _LONGEST_BURST)
        with working():
            if isinstance(item, np.ndarray):
                captions = listener.feed(item, drafts=backlog.seconds < _BEHIND)
                seconds += len(item) / listener.sample_rate
            else:
                holds = (holds | {item} & {"pause", "mute"}) - {_RELEASES.get(str(item))}
                captions = listener.pause() if holds else [] if item in _RELEASES else listener.flush()
                if not holds:
                    listener.resume()
        yield from captions
        is_over, now = isinstance(item, BaseException) or (isinstance(item, str) and item == "end"), time.monotonic()
        lag = min(backlog.seconds, now - began - seconds)  # a file that is piped in at once is ahead, not behind
        is_due = now - reported >= _BETWEEN_REPORTS
        if backlog.dropped > dropped and (is_due or is_over):
            report(f"{backlog.dropped - dropped:.0f} s of sound were dropped, and later times are that much early")
            reported, dropped = now, backlog.dropped
        elif lag >= _LAG and is_due:
            report(f"captions are {lag:.0f} s behind; take a smaller model, or name the language")
            reported = now
        if isinstance(item, BaseException):
            raise item
        if is_over:
            return
