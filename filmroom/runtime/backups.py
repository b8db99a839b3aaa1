"""Back up and restore the database, which is the whole record, with PostgreSQL's own programs."""

import os
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, Any

import psycopg
from django.contrib.auth.models import User
from django.db import connection
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from filmroom.runtime import places
from filmroom.runtime.errors import SetupError
from filmroom.runtime.programs import program
from playbooks.errors import Invalid

MAGIC = b"PGDMP"
MARKER_TABLE = "playbooks_playbook"
PORTABLE = ["--no-owner", "--no-privileges", "--no-comments"]  # Another server has other roles.
UNREDACTED = "--exclude-table-data=intake_piece"  # Uploads that no worker has read yet.
RESTORER = "filmroom restore"

# Extensions stay: on a managed server our role may not be allowed to create them again.
DROP_FUNCTIONS = """
SELECT format('DROP ROUTINE IF EXISTS %s CASCADE', oid::regprocedure) FROM pg_proc
WHERE pronamespace = current_schema()::regnamespace AND pg_has_role(proowner, 'USAGE')
AND oid NOT IN (SELECT objid FROM pg_depend WHERE classid = 'pg_proc'::regclass AND deptype = 'e') \\gexec
"""
# Running processes then drop what they hold in memory. An older backup gets the column from its migration.
RENEW_CACHE_IDS = f"""
RESET search_path;
DO $$ BEGIN UPDATE {MARKER_TABLE} SET incarnation = gen_random_uuid();
EXCEPTION WHEN undefined_column THEN END $$;
"""


def holds_filmroom() -> bool:
    return MARKER_TABLE in connection.introspection.table_names()


def _holds_something_else() -> bool:
    """Django's own tables, left with no users by a first migration that failed, do not count."""
    tables = set(connection.introspection.table_names())
    if tables - {"django_migrations", *connection.introspection.django_table_names()}:
        return True
    return User._meta.db_table in tables and User.objects.exists()


def _client(name: str, *arguments: str | Path, **options: Any) -> "subprocess.Popen[bytes]":
    """The password travels in the environment, since other users can read a command line."""
    address: dict[str, Any] = conninfo_to_dict(places.database_url())
    env = {**os.environ, **({"PGPASSWORD": address.pop("password")} if "password" in address else {})}
    command = [program(name), "--no-password", "--dbname", make_conninfo(**address), *arguments]
    return subprocess.Popen(command, env=env, **options)


def _text(output: bytes) -> str:
    return " ".join(output.decode(errors="replace").split())


def _is_archive(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(MAGIC)) == MAGIC


def back_up(path: Path) -> None:
    """Write one consistent snapshot, whatever else is going on. A failure leaves an earlier file whole."""
    if not holds_filmroom():
        raise SetupError(
            "The database holds no Filmroom data to back up. "
            f"Check FILMROOM_HOME ({places.home()}) and DATABASE_URL."
        )
    if not path.parent.is_dir():
        raise Invalid(f"The folder {path.parent} does not exist.")
    if path.exists() and not (path.is_file() and (path.stat().st_size == 0 or _is_archive(path))):
        raise Invalid(f"{path} exists and is not a backup, so it was left alone. Choose another name.")
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".filmroom-") as folder:
        draft = Path(folder) / "draft"
        draft.touch(mode=0o600)
        dump = _client(
            "pg_dump", "--format=custom", *PORTABLE, UNREDACTED, "--file", draft, stderr=subprocess.PIPE
        )
        _, errors = dump.communicate()
        if dump.returncode:
            raise SetupError(f"The backup failed: {_text(errors)}")
        draft.replace(path)


def safety_copy(reason: str) -> Path:
    path = places.in_home("backups") / f"{datetime.now(UTC):%Y%m%dT%H%M%S.%fZ}-{reason}.dump"
    back_up(path)
    return path


def _as_sql(path: Path, script: IO[bytes]) -> None:
    """Read the whole archive first, so that a damaged one is refused before anything is touched."""
    if not _is_archive(path):
        raise Invalid(f"{path} is not a file made by `filmroom backup`.")
    path = path.resolve()
    done = subprocess.run(
        [program("pg_restore"), *PORTABLE, "--file=-", path], stdout=script, stderr=subprocess.PIPE
    )
    if done.returncode:
        raise Invalid(f"{path} is damaged, and nothing was changed: {_text(done.stderr)}")
    listing = subprocess.run([program("pg_restore"), "--list", path], capture_output=True).stdout
    if f" {MARKER_TABLE} ".encode() not in listing:
        raise Invalid(f"{path} is a backup of some other database, not of Filmroom.")
    script.seek(0)


@contextmanager
def _right_of_way() -> Iterator[None]:
    """End transactions that block the restore, which would otherwise deadlock with a busy site."""
    done = threading.Event()

    def clear_the_way() -> None:
        with psycopg.connect(places.database_url(), autocommit=True) as own:
            while not done.wait(0.2):
                with suppress(psycopg.errors.InsufficientPrivilege):  # Another role's: wait for it.
                    own.execute(
                        "SELECT pg_terminate_backend(unnest(pg_blocking_pids(pid))) FROM pg_stat_activity"
                        " WHERE application_name = %s AND datname = current_database()",
                        [RESTORER],
                    )

    thread = threading.Thread(target=clear_the_way)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def restore(path: Path) -> Path | None:
    """Replace the database in one transaction. Return where its former contents were saved."""
    tables = ", ".join(map(connection.ops.quote_name, connection.introspection.table_names()))
    in_use = holds_filmroom()
    if not in_use and _holds_something_else():
        raise SetupError("The database holds tables that are not Filmroom's. Restore into an empty one.")
    saved = None
    # In the home: the script is as large as the data, and /tmp may be memory.
    with tempfile.TemporaryFile(dir=places.in_home()) as script, tempfile.TemporaryFile() as errors:
        _as_sql(path, script)
        quietly = ["--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1", f"--output={os.devnull}"]
        psql = _client("psql", *quietly, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors)
        assert psql.stdin and psql.stdout
        # If anything here fails, psql sees its input end with no COMMIT, and PostgreSQL rolls back.
        with _right_of_way(), suppress(BrokenPipeError), psql:
            opening = f"SET application_name = '{RESTORER}'; SET client_min_messages = error; BEGIN;\n"
            psql.stdin.write(opening.encode())
            if in_use:
                # Writers wait from here on, so that the safety copy misses nothing that was acknowledged.
                psql.stdin.write(f"LOCK {tables} IN EXCLUSIVE MODE;\n\\echo locked\n".encode())
                psql.stdin.flush()
                if psql.stdout.readline():
                    saved = safety_copy("before-restoring")
            if tables:
                psql.stdin.write(f"DROP TABLE {tables} CASCADE;{DROP_FUNCTIONS}".encode())
            # Servers before PostgreSQL 17 do not know this setting, which is in the script's first lines.
            psql.stdin.write(script.read(4096).replace(b"SET transaction_timeout = 0;", b"", 1))
            shutil.copyfileobj(script, psql.stdin)
            psql.stdin.write(f"{RENEW_CACHE_IDS}COMMIT;\n".encode())
        if psql.wait():
            errors.seek(0)
            raise SetupError(f"The restore failed, and nothing was changed: {_text(errors.read(1000))}")
    with connection.cursor() as cursor:
        cursor.execute("ANALYZE")  # A backup carries no planner statistics.
    return saved
