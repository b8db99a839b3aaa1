"""Requests to addresses that an admin typed, which must not become a way into the server's own network."""

import http.client
import ipaddress
import socket
import ssl
import threading
from collections.abc import Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from urllib.parse import quote, urlsplit

from django.conf import settings

from playbooks.errors import Invalid
from playbooks.limits import MAX_RUN_BYTES

MAX_URL_CHARS = 2000
# IPv6 ranges whose last 32 bits are the IPv4 address that a packet ends up at.
_WRAPPERS = [ipaddress.ip_network(name) for name in ("::ffff:0:0/96", "64:ff9b::/96", "::/96")]


class Unreachable(Exception):
    """No whole answer came. Unlike a refused address, this may pass."""


@dataclass(frozen=True)
class Target:
    secure: bool
    host: str
    port: int
    path: str
    addresses: list[str]


@dataclass(frozen=True)
class Response:
    status: int
    body: bytes


def is_public(address: str) -> bool:
    ip = ipaddress.ip_address(address)
    if isinstance(ip, ipaddress.IPv6Address):
        if any(ip in network for network in _WRAPPERS):
            ip = ipaddress.IPv4Address(int(ip) & 0xFFFFFFFF)
        elif ip.is_site_local or ip.sixtofour:
            return False
    return ip.is_global and not ip.is_multicast


def check_url(url: str) -> None:
    """For forms: raises Invalid unless `post` would try this URL now. It connects to nothing."""
    try:
        _resolve(url)
    except Unreachable as error:
        raise Invalid(str(error)) from None


def post(url: str, body: bytes, headers: Mapping[str, str] | None = None, *, seconds: float = 10) -> Response:
    """Send JSON and return the answer, whatever its status: a redirect is not followed.

    Raises Invalid for a refused URL, and Unreachable if no whole answer comes within `seconds`.
    """
    target = _resolve(url)
    late = threading.Event()
    try:
        # `handle` outlives the wrapping for TLS, so the timer can end even a reply that trickles in.
        with _connect(target, seconds) as plain, plain.dup() as handle:
            timer = threading.Timer(seconds, _hang_up, [handle, late])
            timer.start()
            try:
                answer = _exchange(target, plain, body, headers or {})
            finally:
                timer.cancel()
    except (OSError, http.client.HTTPException) as error:
        if not (late.is_set() or isinstance(error, TimeoutError)):
            raise Unreachable(f"{target.host} could not be reached ({error}).") from error
    else:
        if not late.is_set():
            return answer
    raise Unreachable(f"{target.host} did not answer within {seconds:g} seconds.")


def _resolve(url: str) -> Target:
    try:
        parts = urlsplit(url)
        secure = parts.scheme == "https"
        host, port = (parts.hostname or "").encode("idna").decode(), parts.port or (443 if secure else 80)
    except ValueError as error:
        raise Invalid(f"That is not a URL: {error}.") from None
    if parts.scheme not in ("http", "https") or not host:
        raise Invalid("A URL starts with https:// or http://, followed by a host.")
    if len(url) > MAX_URL_CHARS or " " in url or not url.isprintable():
        raise Invalid(f"A URL has at most {MAX_URL_CHARS:,} characters, and no spaces or line breaks.")
    if parts.username is not None:
        raise Invalid("Leave the user name and password out of the URL.")
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    except OSError as error:
        raise Unreachable(f"The host {host} was not found ({error.strerror}).") from None
    addresses = list(dict.fromkeys(str(item[4][0]) for item in found))
    if not settings.FILMROOM_ALLOW_PRIVATE_URLS and not all(map(is_public, addresses)):
        raise Invalid(
            f"{host} is a private, loopback or link-local address. "
            "To allow those, start Filmroom with FILMROOM_ALLOW_PRIVATE_URLS=1."
        )
    path = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
    return Target(secure, host, port, quote(path, safe="%/?&=:@!$'()*+,;[]~"), addresses)


def _connect(target: Target, seconds: float) -> socket.socket:
    """By address: looking the name up again could give one that was never checked."""
    for address in target.addresses[:-1]:
        with suppress(OSError):
            return socket.create_connection((address, target.port), min(seconds, 5))
    return socket.create_connection((target.addresses[-1], target.port), min(seconds, 10))


def _exchange(target: Target, plain: socket.socket, body: bytes, headers: Mapping[str, str]) -> Response:
    plain.settimeout(None)  # The timer is the limit from here on.
    with closing(http.client.HTTPConnection(target.host, target.port)) as connection:
        connection.sock = plain
        if target.secure:
            connection.default_port = 443
            connection.sock = ssl.create_default_context().wrap_socket(plain, server_hostname=target.host)
        usual = {"Content-Type": "application/json", "User-Agent": "Filmroom"}
        connection.request("POST", target.path, body, {**usual, **headers})
        with connection.getresponse() as response:
            received = response.read(MAX_RUN_BYTES + 1)
            if len(received) > MAX_RUN_BYTES:
                raise Unreachable(f"{target.host} answered with more than {MAX_RUN_BYTES:,} bytes.")
            if response.length:
                raise http.client.IncompleteRead(received, response.length)
            return Response(response.status, received)


def _hang_up(handle: socket.socket, late: threading.Event) -> None:
    late.set()
    with suppress(OSError):
        handle.shutdown(socket.SHUT_RDWR)
