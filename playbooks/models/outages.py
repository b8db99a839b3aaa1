"""A database that fails: saying why, and going on without the writes that can be spared."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass

from django.db import Error, InterfaceError, OperationalError, connection, transaction

log = logging.getLogger(__name__)

# By SQLSTATE. Hosted databases turn read-only when their disk is nearly full.
UNWRITABLE = {
    "53100": "The database's disk is full, so nothing can be stored.",
    "25006": "The database is read-only, so nothing can be stored. Its disk may be full.",
}


def cause_of(error: BaseException) -> str | None:
    """A sentence for whoever sent the request, or None if the error is not the database's own failure."""
    code = getattr(error.__cause__, "sqlstate", None) or ""
    if code in UNWRITABLE:
        return UNWRITABLE[code]
    if not isinstance(error, OperationalError | InterfaceError):
        return None
    if code:
        return f"The database failed: {str(error).splitlines()[0].rstrip('.')}. Try again shortly."
    # With no connection there is no code, and the message would give away the server's address.
    if "too many clients" in str(error) or "connection slots" in str(error):
        return "The database has no connection to spare. Try again shortly."
    return "The database does not answer. Try again shortly."


@dataclass
class Write:
    failure: str = ""


@contextmanager
def optional_write() -> Iterator[Write]:
    """If the database can store nothing, the rest of the block is skipped and `failure` says why."""
    write = Write()
    try:
        with transaction.atomic() if connection.in_atomic_block else nullcontext():
            yield write
    except Error as error:
        write.failure = UNWRITABLE.get(getattr(error.__cause__, "sqlstate", ""), "")
        if not write.failure:
            raise
        log.error("%s (%s)", write.failure, error)
