"""A page of captions for OBS's browser source. It is served on this computer alone, and needs no extra."""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from hearsee.errors import OptionError, cause
from hearsee.live.captions import Caption, Sink
from hearsee.live.origins import refusal

_PAGE = Path(__file__).with_suffix(".html")
_KEPT = 50  # captions, for a page that is slow to read them
_HEARTBEAT = 10  # seconds; writing is the only way to notice that a page has gone
_POLICY = "default-src 'unsafe-inline'; connect-src 'self'; frame-ancestors 'none'"


class _Server(ThreadingHTTPServer):
    def __init__(self, port: int) -> None:
        self.changed, self.captions = threading.Condition(), deque[str](maxlen=_KEPT)
        self.count, self.is_over = 0, False
        super().__init__(("127.0.0.1", port), _Handler)

    def show(self, caption: Caption) -> None:
        with self.changed:
            self.captions.append(caption.as_json())
            self.count += 1
            self.changed.notify_all()

    def events(self) -> Iterator[str]:
        """From now on."""
        seen = self.count
        yield "retry: 1000\n\n"
        while not self.is_over:
            with self.changed:
                if self.count == seen:
                    self.changed.wait(_HEARTBEAT)
                new, seen = list(self.captions)[max(len(self.captions) - (self.count - seen), 0) :], self.count
            yield "".join(f"data: {one}\n\n" for one in new) or ":\n\n"


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 30

    def do_GET(self) -> None:
        path = self.path.partition("?")[0]
        if (reason := refusal(self.headers["Host"], self.headers["Origin"])) or path not in ("/", "/captions"):
            self.send_error(403 if reason else 404, reason or None)
            return
        self.send_response(200)
        self.send_header("Content-Type", f"text/{'html' if path == '/' else 'event-stream'}; charset=utf-8")
        self.send_header("Content-Security-Policy", _POLICY)
        self.send_header("Cross-Origin-Resource-Policy", "same-origin")
        self.send_header("Cache-Control", "no-store")
        self.end_headers()
        with suppress(OSError):
            for text in [_PAGE.read_text("utf-8")] if path == "/" else self.server.events():
                self.wfile.write(text.encode())

    def log_message(self, *_: object) -> None:
        """Standard error is for warnings."""


@contextmanager
def overlay(port: int, announce: Callable[[str], None]) -> Iterator[Sink]:
    try:
        server = _Server(port)
    except OSError as error:
        raise OptionError(f"port {port}, for the overlay: {cause(error)}") from error
    with server:
        threading.Thread(target=server.serve_forever, name="hearsee-overlay", daemon=True).start()
        announce(f"the overlay is at http://127.0.0.1:{server.server_port}/")
        try:
            yield server.show
        finally:
            with server.changed:
                server.is_over = True
                server.changed.notify_all()
            server.shutdown()
