"""Shares the cores. Requests take turns, so each runs as fast as it would alone, and all give way to live captions."""

import asyncio
import threading
import time
from collections import deque
from collections.abc import AsyncGenerator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

from starlette.requests import Request

from hearsee.server.errors import ApiError

Check = Callable[[], None]
_Item = TypeVar("_Item")

_UNDER_WAY = 2  # long requests at once, and as many short ones; each holds its caches while it waits for its turn
_TURN = 1.0  # seconds, after which a long request lets the next one in
_GIVING_WAY = 0.3  # seconds at most for each step, so that live captions starve nothing either


class Turns:
    def __init__(self) -> None:
        self._changed, self._line, self._urgent = threading.Condition(), deque[object](), 0
        self._pools = {is_long: ThreadPoolExecutor(_UNDER_WAY, "hearsee-request") for is_long in (False, True)}
        self._since = 0.0

    @contextmanager
    def urgently(self) -> Iterator[None]:
        with self._changed:
            self._urgent += 1
        try:
            yield
        finally:
            with self._changed:
                self._urgent -= 1
                self._changed.notify_all()

    async def results(
        self, request: Request, work: Callable[[Check], Iterator[_Item]], *, is_long: bool
    ) -> AsyncGenerator[_Item]:
        """`work` runs on another thread, and must call its check often. It is ended when the client leaves."""
        loop, has_left = asyncio.get_running_loop(), threading.Event()
        made: asyncio.Queue[tuple[_Item] | None] = asyncio.Queue()

        def run() -> None:
            with self._taken(has_left) as check:
                check()
                for item in work(check):
                    loop.call_soon_threadsafe(made.put_nowait, (item,))
                    check()

        async def watch() -> None:
            while (await request.receive())["type"] != "http.disconnect":
                pass
            has_left.set()
            done.cancel()

        done, watcher = loop.run_in_executor(self._pools[is_long], run), asyncio.create_task(watch())
        done.add_done_callback(lambda _: made.put_nowait(None))
        try:
            while item := await made.get():
                yield item[0]
            if done.cancelled():
                raise _left()
            done.result()
        finally:
            has_left.set()
            watcher.cancel()
            done.cancel()

    async def result(self, request: Request, work: Callable[[Check], _Item], *, is_long: bool) -> _Item:
        [item] = [one async for one in self.results(request, lambda check: iter([work(check)]), is_long=is_long)]
        return item

    @contextmanager
    def _taken(self, has_left: threading.Event) -> Iterator[Check]:
        def check() -> None:
            with self._changed:
                if self._line[0] is has_left and len(self._line) > 1 and time.monotonic() - self._since > _TURN:
                    self._pass_on()
                    self._line.append(has_left)
                self._changed.wait_for(lambda: self._line[0] is has_left)
                self._changed.wait_for(lambda: not self._urgent, _GIVING_WAY)
            if has_left.is_set():
                raise _left()

        with self._changed:
            self._since = self._since if self._line else time.monotonic()
            self._line.append(has_left)
        try:
            yield check
        finally:
            with self._changed:
                if self._line[0] is has_left:
                    self._pass_on()
                else:
                    self._line.remove(has_left)

    def _pass_on(self) -> None:
        self._line.popleft()
        self._since = time.monotonic()
        self._changed.notify_all()


def _left() -> ApiError:
    return ApiError(499, "the client has left")
