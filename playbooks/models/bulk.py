"""Writing many rows in one statement."""

import json
from collections.abc import Mapping
from typing import Any

from django.db import connection, models


def update_rows(model: type[models.Model], rows: Mapping[int, Mapping[str, Any]]) -> None:
    """Set the same columns of each row, by its id. This is many times quicker than `bulk_update`."""
    if not rows:
        return
    table = model._meta.db_table
    columns = ", ".join(f'"{name}" = given."{name}"' for name in next(iter(rows.values())))
    with connection.cursor() as cursor:
        cursor.execute(
            f"UPDATE {table} AS target SET {columns} "
            f"FROM jsonb_populate_recordset(NULL::{table}, %s) AS given "
            "WHERE target.id = given.id AND target.id = ANY(%s)",
            [json.dumps([{"id": pk, **row} for pk, row in rows.items()], default=str), list(rows)],
        )
