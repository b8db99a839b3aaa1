"""The embedded servers, as commands share them."""

import os
import signal
import stat
import time

import psycopg
import pytest
from kombu.exceptions import OperationalError

from filmroom.celery import app
from filmroom.runtime import places
from filmroom.runtime.embedded import POSTGRES, VALKEY
from filmroom.runtime.errors import SetupError
from filmroom.runtime.leases import Lease, servers
from tests.fixtures.site import eventually


@pytest.fixture
def home(tmp_path, monkeypatch):
    """Under a private folder, with spaces and accents, and far too long for a socket's path."""
    tmp_path.chmod(0o700)
    folder = tmp_path / ("a long name " * 12 + "é") / "it's home"
    monkeypatch.setenv("FILMROOM_HOME", str(folder))
    return folder


def query(sql):
    with psycopg.connect(places.database_url()) as connection:
        cursor = connection.execute(sql)
        return cursor.fetchall() if cursor.description else None


def postmaster(home):
    return int((home / "postgres" / "postmaster.pid").read_text().split()[0])


@pytest.mark.slow
def test_servers_outlive_their_starter_and_stop_with_their_last_user(home, tmp_path):
    first = Lease(POSTGRES)
    first.wait()
    started = postmaster(home)
    with servers(POSTGRES):
        first.release()
        time.sleep(0.2)  # Several of the keeper's rounds.
        assert query("SHOW listen_addresses") == [("",)]
        assert postmaster(home) == started
    first.keeper.wait()
    assert not POSTGRES.answers()
    assert not places.sockets("postgres").exists()
    assert [stat.S_IMODE(folder.stat().st_mode) for folder in (tmp_path, home)] == [0o700, 0o700]


@pytest.mark.slow
def test_a_killed_server_comes_back_with_its_data(home):
    with servers(POSTGRES) as (lease,):
        query("CREATE TABLE kept AS SELECT 7")
        killed = postmaster(home)
        os.kill(killed, signal.SIGKILL)
        eventually(lambda: POSTGRES.answers() and postmaster(home) != killed)

        lease.keeper.kill()
        eventually(lambda: not POSTGRES.answers())
        lease.wait()
        assert query("TABLE kept") == [(7,)]


@pytest.mark.slow
def test_a_server_that_cannot_start_says_why(home):
    POSTGRES.prepare()
    (home / "postgres" / "PG_VERSION").write_text("9\n")
    with pytest.raises(SetupError, match=r"PostgreSQL did not start.*incompatible"), servers():
        pass
    assert not VALKEY.answers()


def test_an_external_server_replaces_only_its_own_counterpart(home, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", "postgresql://127.0.0.1/unused")
    with servers():
        assert VALKEY.answers()
    assert not (home / "postgres").exists()


def test_publishing_gives_up_at_once_without_a_broker(tmp_path, monkeypatch):
    pauses = []
    monkeypatch.setattr("kombu.utils.functional.sleep", pauses.append)
    with (
        app.connection_for_write(f"redis+socket://{tmp_path}/gone") as broker,
        pytest.raises(OperationalError, match="No such file"),
    ):
        app.send_task("agents.tasks.sweep", connection=broker, ignore_result=True)
    assert pauses == []
