import pytest
from django.db import connection


@pytest.mark.django_db
def test_the_database_folds_and_compares_every_script():
    with connection.cursor() as cursor:
        cursor.execute("CREATE EXTENSION IF NOT EXISTS pg_trgm; CREATE EXTENSION IF NOT EXISTS vector")
        cursor.execute(
            "SELECT 'RÁPIDO' ILIKE 'rápido', upper('возврат'), similarity('ВОЗВРАТ', 'возврат'),"
            " cardinality(show_trgm('客户要求退款')), '[0,3]'::vector <-> '[4,0]'"
        )
        assert cursor.fetchone() == (True, "ВОЗВРАТ", 1, 7, 5)


def test_a_browser_sees_a_healthy_site(live_server, page):
    page.goto(f"{live_server.url}/healthz")
    assert '"ok"' in page.content()
