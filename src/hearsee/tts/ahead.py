"""Makes the next chunks on another thread while the caller plays or writes this one."""

import queue
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from typing import TypeVar

_Item = TypeVar("_Item")

_MOST_AHEAD = 8  # chunks, which with their silences are two or three passages
_GLANCE = 0.1  # seconds between looks at whether the caller has left


class _UnwantedError(Exception):
    """The caller has left."""


def made_ahead(
    make: Callable[[Iterable[str], Callable[[], None]], Iterator[_Item]], text: Iterable[str]
) -> Generator[_Item]:
    """`make` gets the text, and a function to call now and then, which raises once the caller has left."""
    made: queue.Queue[tuple[_Item] | BaseException | None] = queue.Queue(_MOST_AHEAD)
    has_left, busy = threading.Event(), threading.Lock()

    def check() -> None:
        if has_left.is_set():
            raise _UnwantedError

    def arriving() -> Iterator[str]:
        """The wait for text may never end, so the caller does not wait for it when it leaves."""
        pieces = iter(text)
        while True:
            busy.release()
            try:
                piece = next(pieces)
            except StopIteration:
                return
            finally:
                busy.acquire()
            check()
            yield piece

    def hand_over(item: tuple[_Item] | BaseException | None) -> None:
        while not has_left.is_set():
            try:
                return made.put(item, timeout=_GLANCE)
            except queue.Full:
                continue
        return None

    def work() -> None:
        with busy:
            try:
                for item in make(arriving(), check):
                    hand_over((item,))
                    check()
            except BaseException as error:  # the caller raises it
                hand_over(error)
            else:
                hand_over(None)

    threading.Thread(target=work, name="hearsee-speak", daemon=True).start()
    try:
        while (item := made.get()) is not None:
            if isinstance(item, BaseException):
                raise item
            yield item[0]
    finally:
        has_left.set()
        with busy:  # Python must not exit while the runtime is at work
            pass
