"""Get a database that matches this version of the code."""

from collections.abc import Iterator
from contextlib import contextmanager

import django
from django.core.management import call_command
from django.db import DatabaseError, connection
from django.db.migrations.executor import MigrationExecutor

from filmroom.runtime.embedded import POSTGRES
from filmroom.runtime.errors import SetupError
from filmroom.runtime.leases import Lease, servers
from filmroom.runtime.processes import say

SCHEMA_LOCK = int.from_bytes(b"filmroom")


def pending_migrations() -> list[str]:
    executor = MigrationExecutor(connection)
    return [str(step) for step, _ in executor.migration_plan(executor.loader.graph.leaf_nodes())]


@contextmanager
def schema_lock() -> Iterator[None]:
    """Held in PostgreSQL, so that it also orders processes on different machines."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_lock(%s)", [SCHEMA_LOCK])
    try:
        yield
    finally:
        connection.close()


def migrate() -> list[str]:
    """Apply what is pending, and return its names."""
    from filmroom.runtime import backups  # It imports models, so Django must be set up first.

    if not pending_migrations():
        return []
    with schema_lock():
        if pending := pending_migrations():
            if POSTGRES.is_embedded() and backups.holds_filmroom():
                say(f"Saved the database as it was to {backups.safety_copy('before-migrating')}")
            say(f"Migrating the database ({len(pending)} steps)")
            try:
                call_command("migrate", interactive=False, verbosity=0, skip_checks=True)
            except DatabaseError as error:
                raise SetupError(f"Migrating failed: {error} (`filmroom doctor` may tell more)") from error
        return pending


@contextmanager
def migrated() -> Iterator[list[Lease]]:
    django.setup()
    with servers() as leases:
        try:
            migrate()
            yield leases
        finally:
            connection.close()
