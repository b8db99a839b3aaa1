"""DATABASE_URL and REDIS_URL, checked and put as Django and Celery want them.

Errors never repeat an address, since it may hold a password.
"""

from typing import Any

import psycopg
import redis.connection
from psycopg.conninfo import conninfo_to_dict

from filmroom.runtime.errors import SetupError


def django_database(url: str) -> dict[str, Any]:
    """Read by libpq, so that Django and the backup programs cannot disagree on which database is meant."""
    try:
        parts = conninfo_to_dict(url)
    except psycopg.ProgrammingError:
        parts = {}
    if not parts.get("dbname") or not str(parts.get("port", 5432)).replace(",", "").isdecimal():
        raise SetupError(
            "DATABASE_URL must look like postgresql://user:password@host:5432/database, "
            "with special characters in the password percent-encoded."
        )
    return {
        "ENGINE": "django.db.backends.postgresql",
        "NAME": parts.pop("dbname"),
        **{name.upper(): parts.pop(name, "") for name in ("user", "password", "host", "port")},
        "OPTIONS": {"connect_timeout": 5, **parts},
    }


def celery_broker(url: str) -> str:
    try:
        parts = redis.connection.parse_url(url)
    except ValueError:
        raise SetupError(
            "REDIS_URL must look like redis://host:6379/0, rediss://host:6379/0 or unix:///path."
        ) from None
    if url.startswith("unix://"):
        return f"{url.replace('unix', 'redis+socket', 1).partition('?')[0]}?virtual_host={parts.get('db', 0)}"
    if url.startswith("rediss://") and "ssl_cert_reqs" not in parts:
        # Left to itself, Celery would accept any certificate.
        return f"{url}{'&' if '?' in url else '?'}ssl_cert_reqs=required"
    return url
