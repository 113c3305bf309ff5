"""VRChat's chatbox and its mute switch, over OSC."""

import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from pythonosc.osc_message_builder import build_msg
from pythonosc.osc_packet import OscPacket, ParseError

from hearsee.errors import OptionError, cause
from hearsee.live.captions import Caption, Sink
from hearsee.stt.segments import space_between

_MOST_UNITS = 144  # of UTF-16, which is never fewer than the characters
_PACE = 1.5  # seconds between texts; VRChat blocks those who send faster
_MEMORY = 10  # seconds of silence after which a new line stands alone
_USUAL_PORT = 9000
_MUTE = "/avatar/parameters/MuteSelf"


def tail_of(text: str) -> str:
    """As much of its end as fits, from the start of a word if there is one nearby."""
    if len(units := text.encode("utf-16-le")) <= 2 * _MOST_UNITS:
        return text
    end = units[-2 * (_MOST_UNITS - 1) :].decode("utf-16-le", "ignore")
    return "…" + end[end.find(" ", 0, 20) + 1 :]


class _Chatbox:
    def __init__(self, send: Callable[[str, list[object]], None]) -> None:
        self._send, self._changed = send, threading.Condition()
        self._finals = self._wanted = self._sent = ""
        self._last_end, self._is_typing, self._is_over = 0.0, False, False

    def show(self, caption: Caption) -> None:
        if caption.start - self._last_end > _MEMORY and self._wanted == self._sent and caption.text:
            self._finals = ""
        text = (self._finals + space_between(self._finals, caption.text) + caption.text).strip()
        if caption.final:
            self._finals, self._last_end = text[-2 * _MOST_UNITS :], caption.end
        self._typing(bool(caption.text) and not caption.final)
        with self._changed:
            self._wanted = tail_of(text)
            self._changed.notify()

    def run(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._wanted != self._sent or self._is_over)
                if self._wanted == self._sent:
                    return
                self._sent = self._wanted
            self._send("/chatbox/input", [self._sent, True, False])  # at once, and without the sound
            with self._changed:
                self._changed.wait_for(lambda: self._is_over and self._wanted == self._sent, _PACE)

    def end(self) -> None:
        self._send("/chatbox/typing", [False])
        with self._changed:
            self._is_over = True
            self._changed.notify()

    def _typing(self, is_typing: bool) -> None:
        if is_typing != self._is_typing:
            self._is_typing = is_typing
            self._send("/chatbox/typing", [is_typing])


@contextmanager
def chatbox(address: str) -> Iterator[Sink]:
    """On leaving, the last text is still sent, and the typing indicator is cleared."""
    host, _, port = address.rpartition(":") if ":" in address.rpartition("]")[2] else (address, "", str(_USUAL_PORT))
    if not (port.isdecimal() and 0 < int(port) < 1 << 16) or address.isdecimal():
        raise OptionError(f"osc must be HOST:PORT, such as 127.0.0.1:{_USUAL_PORT}, not {address!r}")
    try:
        places = socket.getaddrinfo(host.strip("[]") or "127.0.0.1", int(port), type=socket.SOCK_DGRAM)
    except (OSError, UnicodeError) as error:
        raise OptionError(f"{host}: {cause(error)}") from error
    family, *_, place = min(places, key=lambda one: one[0] != socket.AF_INET)  # VRChat listens on IPv4
    with socket.socket(family, socket.SOCK_DGRAM) as outlet:

        def send(path: str, arguments: list[object]) -> None:
            with suppress(OSError):  # the game may not have started yet
                outlet.sendto(build_msg(path, arguments).dgram, place)

        box = _Chatbox(send)
        (thread := threading.Thread(target=box.run, name="hearsee-chatbox", daemon=True)).start()
        try:
            yield box.show
        finally:
            box.end()
            thread.join()


@contextmanager
def following_mute(port: int, on_mute: Callable[[bool], None]) -> Iterator[None]:
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as inlet:
        try:
            inlet.bind(("127.0.0.1", port))
        except OSError as error:
            advice = "close the OSC program that has it, or pass --osc-mute-port 0 to caption also while muted"
            raise OptionError(f"port {port}, for the in-game mute: {cause(error)}; {advice}") from error

        def receive() -> None:
            with suppress(OSError):  # it has been closed
                while True:
                    content = inlet.recv(1 << 16)
                    with suppress(ParseError, ValueError, RecursionError):
                        for one in OscPacket(content).messages if _MUTE.encode() in content else ():
                            if one.message.address == _MUTE and one.message.params:
                                on_mute(bool(one.message.params[0]))

        threading.Thread(target=receive, name="hearsee-mute", daemon=True).start()
        yield
