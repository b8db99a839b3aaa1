"""A playbook's two locks, each held until the transaction ends.

The review lock orders deltas and releases. The run lock, which is the playbook's row, orders runs, counters
and problems. Most writers take both, in that order. An arriving run takes only the second, and long work
takes the second only for its last step, so agents never wait for it.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from django.db import connection

_is_arrival: ContextVar[bool] = ContextVar("is_arrival", default=False)


@contextmanager
def arrival() -> Iterator[None]:
    """For storing a run or an outcome, and no delta or release: inside, the review lock is left alone.

    It does nothing within a larger transaction, which might go on to take the two locks out of order.
    """
    token = _is_arrival.set(_is_arrival.get() or not connection.in_atomic_block)
    try:
        yield
    finally:
        _is_arrival.reset(token)


def lock_review(playbook_id: int) -> None:
    if not _is_arrival.get():
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_xact_lock(hashtextextended(%s, 0))", [f"review:{playbook_id}"])
