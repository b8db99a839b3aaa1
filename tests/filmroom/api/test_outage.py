from contextlib import contextmanager

import pytest
from django.db import OperationalError, connection

from filmroom.runtime import health
from playbooks.models import Revision
from tests.fixtures.playbooks import add_entry


@pytest.mark.django_db(transaction=True)
def test_a_lost_database_is_a_503_with_its_cause(agent_api):
    with pytest.raises(OperationalError), connection.cursor() as cursor:
        cursor.execute("SELECT pg_terminate_backend(pg_backend_pid())")
    try:
        answer = agent_api.post("context", {"task": "Refund an order."}, expect=503)
    finally:
        connection.close()
    assert "database" in answer["detail"]
    assert agent_api.post("context", {"task": "Refund an order."})["context_id"]


def disk_full(execute, sql, params, many, context):
    """PostgreSQL itself raises the error, for every statement that writes."""
    if sql.startswith(("INSERT", "UPDATE", "CREATE")):
        sql, params = "DO $$ BEGIN RAISE disk_full; END $$", None
    return execute(sql, params, many, context)


@contextmanager
def read_only():
    with connection.cursor() as cursor:
        cursor.execute("SET default_transaction_read_only = on")
    try:
        yield
    finally:
        connection.close()


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize(
    ("fault", "cause"),
    [(lambda: connection.execute_wrapper(disk_full), "disk is full"), (read_only, "read-only")],
)
def test_a_database_that_stores_nothing_is_named_and_still_serves(
    playbook, agent_api, web, client, fault, cause
):
    add_entry(playbook, "Refund in cents.")
    Revision.objects.update(embedded_with="")  # So that serving also asks for a job.
    health.recent_try.cache_clear()
    with fault():
        given = agent_api.post("context", {"task": "Refund an order."})
        refusal = agent_api.post("runs", {"task": "Refund an order."}, expect=503)
        page = web.post("/playbooks/support/upkeep/")
        unwell, readable = client.get("/healthz"), client.get("/healthz?reads")
    health.recent_try.cache_clear()

    assert "Refund in cents." in given["text"]
    assert (page.status_code, unwell.status_code, readable.status_code) == (503, 503, 200)
    for said in (given["fallback"], refusal["detail"], page.text, unwell.json()["detail"]):
        assert cause in said
    run = agent_api.post("runs", {"task": "Refund an order.", "context_id": given["context_id"]})
    assert (run["context_id"], client.get("/healthz").status_code) == (None, 200)
