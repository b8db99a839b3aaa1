"""PostgreSQL advisory locks. They hold across machines and end with their process, so need no lease."""

import hashlib
import threading
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress

from django.db import Error, connection


class _Held(threading.local):
    """PostgreSQL grants a session a lock that it already has, so a thread has to keep track itself."""

    def __init__(self) -> None:
        self.names: set[str] = set()


_held = _Held()


def _number(name: str) -> int:
    return int.from_bytes(hashlib.sha256(name.encode()).digest()[:8], signed=True)


def _call(function: str, name: str) -> bool:
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT {function}(%s)", [_number(name)])
        return bool(cursor.fetchone()[0])


def not_held(names: Collection[str]) -> list[str]:
    """Of these locks with one slot, those that nobody holds at this moment. It takes none of them."""
    if not names:
        return []
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT (classid::bigint << 32) | objid::bigint FROM pg_locks WHERE locktype = 'advisory'"
            " AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"
        )
        held = {number for (number,) in cursor.fetchall()}
    return [name for name in names if _number(f"{name}#0") not in held]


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
