"""A connection to PostgreSQL keeps a buffer the size of the largest row that it has carried."""

from django.db import connection


def free_buffers() -> None:
    """Have Django close this thread's connection once its request or task is over."""
    connection.close_at = 0
