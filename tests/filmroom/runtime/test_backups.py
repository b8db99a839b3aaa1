import itertools
import threading

import psycopg
import pytest
from django.db import Error, connection, transaction
from django.db.migrations.recorder import MigrationRecorder

from filmroom.runtime import backups, database, places
from filmroom.runtime.errors import SetupError
from playbooks.errors import Invalid
from playbooks.models import Job, Playbook
from playbooks.serving import snapshots
from tests.fixtures.playbooks import add_entry, fresh
from tests.fixtures.site import eventually


@pytest.fixture(autouse=True)
def installation(transactional_db, monkeypatch):
    """Point PostgreSQL's programs at the test database."""
    url = f"{places.database_url().rpartition('/')[0]}/{connection.settings_dict['NAME']}"
    monkeypatch.setattr(places, "database_url", lambda: url)
    Playbook.objects.create(slug="first", name="退款 \\. 'é'\n\ttwo lines")


def contents():
    with connection.cursor() as cursor:
        tables = {}
        for table in connection.introspection.table_names():
            cursor.execute(f"SELECT (to_jsonb(t) - 'incarnation')::text FROM {table} t ORDER BY 1")
            tables[table] = cursor.fetchall()
    return tables


def slugs():
    return set(Playbook.objects.values_list("slug", flat=True))


@pytest.mark.slow
def test_a_restore_brings_back_every_row_and_can_itself_be_undone(tmp_path):
    file, before = tmp_path / "-my backup", contents()
    backups.back_up(file)
    assert file.stat().st_mode & 0o077 == 0
    Playbook.objects.create(slug="later")
    after = contents()

    saved = backups.restore(file)
    assert contents() == before
    backups.restore(saved)
    assert contents() == after
    Playbook.objects.create(slug="sequences-carry-on")


@pytest.mark.parametrize("since", [["New."], ["New.", "Newer."]])
@pytest.mark.slow
def test_a_running_process_serves_nothing_that_a_restore_took_away(tmp_path, since):
    playbook = Playbook.objects.get()
    backups.back_up(tmp_path / "early")
    add_entry(playbook, "Taken away.")
    assert "Taken away." in snapshots.current(fresh(playbook)).text

    backups.restore(tmp_path / "early")
    for content in since:  # The first gets the id and number of the release that is gone.
        add_entry(playbook, content)
    assert [entry.content for entry in snapshots.current(fresh(playbook)).entries] == since


@pytest.mark.slow
def test_a_busy_database_is_saved_whole_and_loses_no_acknowledged_write(tmp_path):
    acknowledged, stop = [], threading.Event()

    def write():
        for number in itertools.takewhile(lambda _: not stop.wait(0.005), itertools.count()):
            try:
                with transaction.atomic():
                    Job.objects.exists()  # Holding one table and then wanting another invites a deadlock.
                    Job.objects.create(playbook=Playbook.objects.create(slug=f"p{number}"), kind="test")
                acknowledged.append(f"p{number}")
            except Error:
                connection.close()
        connection.close()

    writer = threading.Thread(target=write)
    writer.start()
    try:
        eventually(lambda: acknowledged)
        backups.back_up(tmp_path / "busy")
        saved = backups.restore(tmp_path / "busy")
        so_far = len(acknowledged)
        eventually(lambda: len(acknowledged) > so_far)
    finally:
        stop.set()
        writer.join()

    assert Job.objects.filter(kind="test").count() == Playbook.objects.count() - 1
    restored = slugs()
    backups.restore(saved)
    assert restored | slugs() >= set(acknowledged)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda whole: whole[:-200], "damaged"),
        (lambda whole: b"", "not a file made by"),
        (lambda whole: whole.replace(b"playbooks_playbook", b"something_else_abc"), "other database"),
        (lambda whole: whole.replace(b"ADD CONSTRAINT", b"ADD CONSTRAINS"), "nothing was changed"),
    ],
)
def test_a_bad_backup_changes_nothing(tmp_path, spoil, cause):
    file = tmp_path / "backup"
    backups.back_up(file)
    file.write_bytes(spoil(file.read_bytes()))
    Playbook.objects.create(slug="later")
    with pytest.raises((Invalid, SetupError), match=cause):
        backups.restore(file)
    assert slugs() == {"first", "later"}


def test_a_backup_replaces_no_other_kind_of_file(tmp_path):
    notes = tmp_path / "notes.txt"
    notes.write_text("mine")
    with pytest.raises(Invalid, match="not a backup"):
        backups.back_up(notes)
    assert notes.read_text() == "mine"


@pytest.mark.slow
def test_the_embedded_database_is_saved_before_it_is_migrated():
    with connection.cursor() as cursor:
        cursor.execute("DROP TABLE django_session")
    MigrationRecorder(connection).record_unapplied("sessions", "0001_initial")

    assert database.migrate() == ["sessions.0001_initial"]

    backups.restore(max(places.in_home("backups").glob("*-before-migrating.dump")))
    assert slugs() == {"first"}
    assert database.migrate() == ["sessions.0001_initial"]


@pytest.mark.slow
def test_a_backup_moves_to_another_server_but_not_over_someone_elses_tables(
    tmp_path, make_site, request, monkeypatch
):
    backups.back_up(tmp_path / "moving")
    monkeypatch.undo()
    site = make_site(**request.getfixturevalue("external_servers"))
    with psycopg.connect(site.env["DATABASE_URL"], autocommit=True) as other:
        other.execute("CREATE TABLE invoices ()")
        assert "not Filmroom's" in site.run("restore", tmp_path / "moving", check=False).stderr

        other.execute(
            "ALTER TABLE invoices RENAME TO django_migrations"
        )  # As a failed first start leaves it.
        site.run("restore", tmp_path / "moving")
        assert other.execute("SELECT slug FROM playbooks_playbook").fetchall() == [("first",)]
