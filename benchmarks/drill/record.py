"""What the database holds. Plain SQL, so that none of Filmroom's code vouches for itself."""

from dataclasses import dataclass
from typing import Any

import psycopg
from psycopg.rows import dict_row

from filmroom.runtime import places

Row = dict[str, Any]
UNFINISHED = "status IN ('queued', 'reflecting')"
QUERIES = {
    "runs": """
        SELECT public_id::int AS number, status, error,
            EXISTS (SELECT FROM playbooks_transcript WHERE run_id = r.id) AS has_transcript
        FROM playbooks_run r""",
    "entries": """
        SELECT key, content, served, cited, helpful, harmful
        FROM playbooks_entry e JOIN playbooks_revision r ON r.id = e.revision_id""",
    "deltas": """
        SELECT id, status, content, support,
            ARRAY(SELECT public_id::int FROM playbooks_support s JOIN playbooks_run r ON r.id = s.run_id
                WHERE s.holder_id = d.id) AS runs,
            ARRAY(SELECT number FROM playbooks_change c JOIN playbooks_release r ON r.id = c.release_id
                WHERE c.delta_id = d.id) AS releases
        FROM playbooks_delta d WHERE origin = 'curator'""",
    "decisions": "SELECT action FROM playbooks_event WHERE actor LIKE '%reviewer%' AND action <> 'token'",
    "jobs": "SELECT id, kind, status, crashes FROM playbooks_job",
}


@dataclass
class Record:
    runs: list[Row]
    entries: list[Row]
    deltas: list[Row]
    decisions: list[Row]
    jobs: list[Row]


def read() -> Record:
    with psycopg.connect(places.database_url(), row_factory=dict_row) as database:
        database.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
        return Record(**{name: database.execute(query).fetchall() for name, query in QUERIES.items()})


def count(table: str, condition: str) -> int:
    with psycopg.connect(places.database_url()) as database:
        return database.execute(f"SELECT count(*) FROM playbooks_{table} WHERE {condition}").fetchall()[0][0]


def unfinished() -> int:
    return count("run", UNFINISHED)


def reflected() -> int:
    return count("run", "status = 'reflected'")


def open_jobs() -> int:
    return count("job", "status IN ('queued', 'running')")
