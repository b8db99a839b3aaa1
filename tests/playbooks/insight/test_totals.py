from datetime import UTC, datetime, timedelta

import pytest
from django.db.models import Count, Q
from django.utils import timezone

from playbooks.insight import health, totals
from playbooks.insight.periods import Period
from playbooks.models import Run
from tests.fixtures.playbooks import report

BY_MODEL = totals.Totals(
    "test",
    lambda playbook: playbook.runs.all(),
    {"runs": Count("*"), "failures": Count("pk", filter=Q(status="failed"))},
    key="model",
)


def ago(hours):
    return timezone.now() - timedelta(hours=hours)


@pytest.fixture
def runs(playbook):
    """One every five hours, for four days."""
    return Run.objects.bulk_create(
        Run(playbook=playbook, public_id=hours, model="ab"[hours % 2], created_at=ago(hours))
        for hours in range(0, 100, 5)
    )


def test_stored_days_and_the_rows_around_them_count_each_row_once(playbook, runs, monkeypatch):
    monkeypatch.setattr(totals, "LIVE_ROWS", 0)
    assert BY_MODEL.store(playbook) == BY_MODEL.store(playbook) >= 4
    report(playbook, model="c")
    for since in map(ago, range(1, 120, 3)):
        expected = playbook.runs.filter(created_at__gte=since).values_list("model").annotate(Count("pk"))
        assert {key: sums["runs"] for key, sums in BY_MODEL.read(playbook, since).by_key.items()} == dict(
            expected
        )


@pytest.mark.parametrize(("live_rows", "at_once"), [(0, 0), (100, 1)])
def test_a_change_to_an_old_row_waits_for_upkeep_only_in_a_large_table(
    playbook, runs, monkeypatch, live_rows, at_once
):
    monkeypatch.setattr(totals, "LIVE_ROWS", live_rows)
    BY_MODEL.store(playbook)
    playbook.runs.filter(public_id=50).update(status="failed")
    summed = BY_MODEL.read(playbook, ago(200))
    assert (summed.by_key["a"]["failures"], summed.stored_until is None) == (at_once, at_once)
    BY_MODEL.store(playbook)
    assert BY_MODEL.read(playbook, ago(200)).by_key["a"]["failures"] == 1


@pytest.mark.parametrize(
    ("unit", "start"), [("hour", (3, 15, 13)), ("day", (3, 15)), ("week", (3, 9)), ("month", (3, 1))]
)
def test_a_stored_hour_falls_in_the_same_step_as_its_rows(playbook, unit, start):
    period, start = Period(unit), datetime(2026, *start, tzinfo=UTC)
    playbook.runs.create(started_at=datetime(2026, 3, 15, 13, 47, 21, 5, UTC))
    hours = health.BY_HOUR.read(playbook, start).by_key
    assert list(period.starts_of(hours).values()) == [start]
    assert playbook.runs.values_list(period.start_of("started_at")).get() == (start,)
