"""PostgreSQL advisory locks. They hold across machines and end with their process, so need no lease."""

import hashlib
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from django.db import Error, connection


class _Held(threading.local):
    """PostgreSQL grants a session a lock that it already has, so a thread has to keep track itself."""

    def __init__(self) -> None:
        self.names: set[str] = set()


_held = _Held()


def _call(function: str, name: str) -> bool:
    number = int.from_bytes(hashlib.sha256(name.encode()).digest()[:8], signed=True)
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT {function}(%s)", [number])
        return bool(cursor.fetchone()[0])


@contextmanager
def try_lock(name: str, slots: int = 1) -> Iterator[bool]:
    """Hold one of the name's slots for the block. Yields False, without waiting, if all are taken."""
    names = (f"{name}#{slot}" for slot in range(slots))
    mine = next((n for n in names if n not in _held.names and _call("pg_try_advisory_lock", n)), None)
    if mine is None:
        yield False
        return
    _held.names.add(mine)
    try:
        yield True
    finally:
        _held.names.discard(mine)
        with suppress(Error):  # A lost connection has released it already.
            _call("pg_advisory_unlock", mine)


@contextmanager
def wait_for_lock(name: str, slots: int = 1) -> Iterator[None]:
    if slots == 1:
        # PostgreSQL serves waiters in order, so a busy caller cannot keep another out for ever.
        _call("pg_advisory_lock", f"{name}#0")
        try:
            yield
        finally:
            with suppress(Error):
                _call("pg_advisory_unlock", f"{name}#0")
        return
    while True:
        with try_lock(name, slots) as taken:
            if taken:
                yield
                return
        time.sleep(0.1)
