"""Each saved installation is restored into an empty database and migrated to today's schema."""

import json
from pathlib import Path

import pytest
from django.contrib.auth.hashers import PBKDF2PasswordHasher
from django.contrib.auth.models import User
from django.db import connection
from django.test import Client

from agents.jobs.worker import drain
from filmroom.runtime import backups, database, places
from playbooks.models import Job, Playbook
from playbooks.review import counters
from playbooks.serving.snapshots import Snapshot
from tests.fixtures.replies import all_different, findings
from tests.upgrades import record

DUMPS = sorted(Path(__file__).parent.glob("saved/*.dump"))
assert DUMPS, "With no fixture, pytest would skip the upgrade."


@pytest.fixture
def empty_database(external_servers, django_db_blocker, monkeypatch):
    """Not the test database, which a failed migration would leave in an old schema for later tests."""
    url = external_servers["DATABASE_URL"]
    with django_db_blocker.unblock(), monkeypatch.context() as patch:
        connection.close()
        patch.setattr(places, "database_url", lambda: url)
        patch.setitem(connection.settings_dict, "NAME", url.rpartition("/")[2])
        yield
        connection.close()


def _correct_pinned_heading(record):
    """Version 0.1.0 served the pinned entry of the section Tone under "Always", which was a fault."""
    for playbook in record["playbooks"].values():
        for release in playbook["releases"]:
            if "## Always" in release["text"]:
                release["text"] = release["text"].replace("\n## Tone\n", "").replace("## Always", "## Tone")


def _correct_merged_counter(record):
    """Version 0.1.0 counted twice the four runs that were served both parts of a merged entry."""
    counted = record["playbooks"]["support"]["counters"]
    counted[:] = [row.replace("ton-00002 | 10 |", "ton-00002 | 6 |") for row in counted]


@pytest.mark.parametrize("dump", DUMPS, ids=lambda dump: dump.stem)
@pytest.mark.slow
def test_an_earlier_installation_is_whole_and_works_after_the_upgrade(dump, empty_database, model):
    then = json.loads(dump.with_suffix(".json").read_text("utf-8"))
    _correct_pinned_heading(then)
    _correct_merged_counter(then)
    backups.restore(dump)
    database.migrate()
    assert database.pending_migrations() == []

    now = {name: part for name, part in record.take().items() if name in then}
    now["rows"] = {table: now["rows"].get(table) for table in then["rows"]}  # Tables may have been added.
    assert now == then
    playbook = Playbook.objects.get(slug="support")
    counters.recount(playbook, playbook.entries.values_list("pk", flat=True))
    assert record.take()["playbooks"] == then["playbooks"]
    assert PBKDF2PasswordHasher().verify(record.PASSWORD, User.objects.get(username="ada").password)

    delta = playbook.deltas.pending().filter(op="add").earliest("pk")
    answer = Client(headers={"Authorization": f"Bearer {record.TOKEN}"}).post(
        "/api/v1/playbooks/support/deltas/approve", {"ids": [delta.pk]}, "application/json"
    )
    assert answer.json() == {"release": playbook.release + 1}
    assert delta.content in Snapshot(playbook, playbook.release + 1).text

    model.always("reflector", findings())
    model.always("judge", all_different)
    assert playbook.runs.filter(status="queued").exists()
    drain()
    assert set(playbook.runs.values_list("status", flat=True)) == {"reflected"}
    assert set(Job.objects.values_list("status", flat=True)) == {"done"}
