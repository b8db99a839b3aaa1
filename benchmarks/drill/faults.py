"""The faults. Each is a context manager that lasts as long as its outage, and yields a count of its hits."""

import os
import signal
import socket
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from urllib.parse import urlsplit

import redis

from benchmarks.drill.clients import PLAYBOOK
from benchmarks.drill.stand_in import Player
from filmroom.runtime import places
from tests.fixtures.processes import family, first, living
from tests.fixtures.site import Site, eventually

Hits = Callable[[], int]


def _find(site: Site, command: str) -> int:
    """Among the descendants of the drill's own `serve` only."""
    return eventually(lambda: first(site, command))


def _kill(pids: Iterable[int]) -> int:
    killed = []
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
            killed.append(pid)
    eventually(lambda: not living(killed))
    return len(killed)


@contextmanager
def _frozen(pid: int) -> Iterator[None]:
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


@contextmanager
def kill(site: Site, command: str) -> Iterator[Hits]:
    """With its children, so that no request or transaction gets to finish. `serve` must bring it back."""
    killed = _kill(family(_find(site, command)))
    yield lambda: killed


@contextmanager
def kill_supervisor(site: Site) -> Iterator[Hits]:
    """Started again at once, as a service manager would, while its servers are still on their way out."""
    status = site.server.stop(signal.SIGKILL)
    site.serve("--port", urlsplit(site.url).port)
    yield lambda: int(status == -signal.SIGKILL)


@contextmanager
def flush_valkey() -> Iterator[Hits]:
    with redis.Redis.from_url(places.redis_url()) as valkey:
        keys, _ = valkey.pipeline().dbsize().flushall().execute()
    yield lambda: keys


def _valkey_is_silent() -> int:
    try:
        with redis.Redis.from_url(places.redis_url(), socket_timeout=0.5, retry=None) as valkey:
            return int(not valkey.ping())
    except (redis.ConnectionError, redis.TimeoutError):
        return 1


@contextmanager
def hold_valkey_down(site: Site) -> Iterator[Hits]:
    with _frozen(_find(site, "keeper valkey")):  # Or it would be back in half a second.
        _kill([_find(site, "valkey-server")])
        yield _valkey_is_silent


@contextmanager
def freeze_valkey(site: Site) -> Iterator[Hits]:
    """It takes connections and answers nothing."""
    with _frozen(_find(site, "valkey-server")):
        yield _valkey_is_silent


@contextmanager
def stall_uploads(site: Site, token: str, count: int) -> Iterator[Hits]:
    """Clients send the start of a run, and then nothing. A hit is one that the server has dropped."""
    address = urlsplit(site.url)
    start = (
        f"POST /api/v1{PLAYBOOK}/runs HTTP/1.1\r\nHost: {address.netloc}\r\nAuthorization: Bearer {token}\r\n"
        'Content-Type: application/json\r\nContent-Length: 100000\r\n\r\n{"task": "'
    )
    with ExitStack() as stack:
        place = (address.hostname, address.port)
        clients = [stack.enter_context(socket.create_connection(place, timeout=1)) for _ in range(count)]
        for client in clients:
            client.sendall(start.encode())
        yield lambda: sum(map(_has_timed_out, clients))


def _has_timed_out(client: socket.socket) -> bool:
    try:
        return client.recv(100).startswith(b"HTTP/1.1 408")
    except OSError:
        return False


@contextmanager
def spoil_model(player: Player, fault: str) -> Iterator[Hits]:
    before, player.fault = player.faulted[fault], fault
    try:
        yield lambda: player.faulted[fault] - before
    finally:
        player.fault = ""
