"""Decodes one track of a file past any damage, and says afterwards what was lost."""

from collections.abc import Callable, Iterator

import av
from av.container import InputContainer
from av.frame import Frame
from av.stream import Stream

from hearsee.media.clock import timestamp
from hearsee.media.container import Opened

_SHORTFALL = 0.5  # seconds by which a header may overstate the length of a whole file
_MOST_FAILURES = 100  # reads in a row that fail before the rest of the file is given up


class Decoder:
    """`clock` tells how many seconds have been given out."""

    def __init__(self, opened: Opened, track: Stream, clock: Callable[[], float]) -> None:
        self._opened, self._track, self._clock = opened, track, clock
        self.damaged_at: list[float] = []

    def __iter__(self) -> Iterator[Frame]:
        failures = 0
        while failures < _MOST_FAILURES:
            try:
                for packet in self._opened.container.demux(self._track):
                    failures = 0
                    try:
                        yield from packet.decode()  # type: ignore[misc]
                    except av.FFmpegError:
                        self.note_damage()
                return
            except av.FFmpegError:
                failures += 1
                self.note_damage()

    def note_damage(self) -> None:
        self.damaged_at.append(self._clock())

    def problems(self, kind: str, end: float | None, *, is_whole: bool = True) -> str:
        """After reading, which `is_whole` unless it was broken off. `end` is when the track should have ended."""
        problems, clock = [], self._clock()
        if places := list(dict.fromkeys(timestamp(int(time), decimals=0) for time in self.damaged_at)):
            more = f" and {len(places) - 5} more places" if len(places) > 5 else ""
            problems.append(f"{kind} is damaged or missing at {', '.join(places[:5])}{more}")
        if self.damaged_at and self.damaged_at[-1] == clock:
            problems.append(f"nothing could be read after {timestamp(clock)}")
        if is_whole and end and clock < end - _SHORTFALL:
            problems.append(f"cut short: the {kind} ends at {timestamp(clock)} of {timestamp(end)}")
        elif is_whole and self._opened.is_cut_short:
            problems.append(f"cut short: the {kind} ends at {timestamp(clock)}")
        return "; ".join(problems)


def stated_end(container: InputContainer, track: Stream, origin: float) -> float | None:
    """When the track ends according to a header, in seconds. None where FFmpeg could only guess from the bit rate."""
    kind = container.format.name
    if kind.startswith("matroska"):  # the container's length is that of its longest track
        hours, _, rest = track.metadata.get("DURATION", "").partition(":")
        minutes, _, seconds = rest.partition(":")
        try:
            return int(hours) * 3600 + int(minutes) * 60 + float(seconds) - origin
        except ValueError:
            return None
    has_length_header = kind.startswith(("mov", "flac", "aiff", "wv")) or (kind == "mp3" and track.start_time)
    if has_length_header and track.duration and track.time_base:
        return float(((track.start_time or 0) + track.duration) * track.time_base) - origin
    return None
