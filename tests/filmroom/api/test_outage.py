import pytest
from django.db import OperationalError, connection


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
