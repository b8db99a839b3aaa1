"""What the database holds. Plain SQL, so that none of Filmroom's code vouches for itself."""

from dataclasses import dataclass
from typing import Any

import psycopg
from psycopg.rows import dict_row

from filmroom.runtime import places

Row = dict[str, Any]
QUERIES = {
    "runs": """
        SELECT public_id::int AS number, status, error,
            EXISTS (SELECT FROM playbooks_transcript WHERE run_id = r.id) AS has_transcript,
            (SELECT jsonb_array_length(messages) FROM playbooks_transcript WHERE run_id = r.id) AS messages,
            (SELECT count(*) FROM playbooks_turn WHERE run_id = r.id) AS turns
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
    "canaries": "SELECT status, baseline FROM playbooks_canary ORDER BY id",
    "jobs": "SELECT id, kind, status, error FROM playbooks_job",
    "settings": "SELECT name, setting FROM pg_settings WHERE name IN ('fsync', 'synchronous_commit')",
}


@dataclass
class Record:
    runs: list[Row]
    entries: list[Row]
    deltas: list[Row]
    decisions: list[Row]
    canaries: list[Row]
    jobs: list[Row]
    settings: list[Row]


def read() -> Record:
    with psycopg.connect(places.database_url(), row_factory=dict_row) as database:
        database.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
        return Record(**{name: database.execute(query).fetchall() for name, query in QUERIES.items()})


def _number(query: str) -> int:
    with psycopg.connect(places.database_url()) as database:
        return database.execute(query).fetchall()[0][0]


def unfinished() -> int:
    return _number("SELECT count(*) FROM playbooks_run WHERE status IN ('queued', 'reflecting')")


def reflected() -> int:
    return _number("SELECT count(*) FROM playbooks_run WHERE status = 'reflected'")


def open_jobs() -> int:
    return _number("SELECT count(*) FROM playbooks_job WHERE status IN ('queued', 'running')")


def halted_canaries() -> int:
    return _number("SELECT count(*) FROM playbooks_canary WHERE status = 'halted'")


def jobs_cut() -> int:
    """How often a job was found running with no worker."""
    return _number("SELECT coalesce(sum(crashes), 0) FROM playbooks_job")
