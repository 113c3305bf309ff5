"""Keeps web pages of other sites away from a local server: directly, and through a name that they point at it."""

import ipaddress
from collections.abc import Collection
from urllib.parse import urlsplit


def is_loopback(host: str) -> bool:
    return host.lower() == "localhost" or bool((address := _address(host)) and address.is_loopback)


def refusal(host: str | None, origin: str | None, names: Collection[str] = (), *, is_public: bool = False) -> str:
    """Why a request with these headers is refused, or nothing. A public server may be called by any IP address."""
    try:
        name, source = urlsplit(f"//{host}").hostname or "", origin and urlsplit(origin).netloc
    except ValueError:
        return "the Host or Origin header cannot be read"
    if not host or "@" in host or not (is_loopback(name) or name in names or (is_public and _address(name))):
        return "the Host header does not name this server"
    is_foreign = origin is not None and str(source).lower() != host.lower()
    return "pages of other origins may not call this server" if is_foreign else ""


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None
