"""The hourly upkeep of a playbook in which nothing has changed."""

from datetime import timedelta

import pytest
from django.utils import timezone

from agents import llm
from agents.jobs import upkeep
from playbooks import catalog, jobs
from playbooks.models import Transcript
from playbooks.runs import record
from playbooks.traces import Outcome
from tests.fixtures.playbooks import ADMIN, AGENT, add_entry, report

# A row is known to have changed by the transaction that wrote it, so these tests commit.
pytestmark = [pytest.mark.django_db(transaction=True), pytest.mark.slow]


def is_skipped(playbook, *, hourly=True):
    results = upkeep.upkeep_job(jobs.enqueue("upkeep", playbook, args={"hourly": hourly}))
    assert results.keys() == upkeep.STEPS.keys()
    return results["effects"] == "Nothing changed."


def settles(playbook):
    """A pass also sees what the one before it wrote."""
    return any(is_skipped(playbook) for _ in range(4))


def test_any_change_ends_the_skipping_and_so_does_asking(playbook):
    catalog.configure(playbook, ADMIN, reflect=False)
    add_entry(playbook, "Be brief.")
    run = report(playbook, serve=True)
    for change in (
        lambda: record.set_outcome(run, Outcome(False, "check"), AGENT),
        lambda: catalog.configure(playbook, ADMIN, token_budget=5),
        lambda: report(playbook),
    ):
        assert settles(playbook)
        change()
        assert not is_skipped(playbook)
    assert settles(playbook)
    assert not is_skipped(playbook, hourly=False)


def meet_a_pause(playbook):
    raise llm.Paused("No credit.")


@pytest.mark.parametrize(
    ("name", "unfinished"),
    [("inbox", meet_a_pause), ("task groups", lambda playbook: {"tasks_grouped": 500})],
)
def test_a_pass_that_left_work_undone_is_not_skipped(playbook, monkeypatch, name, unfinished):
    with monkeypatch.context() as patch:
        patch.setitem(upkeep.STEPS, name, unfinished)
        assert not settles(playbook)
    assert settles(playbook)


def test_transcripts_expire_during_a_skip_and_each_day_has_a_whole_pass(playbook, monkeypatch):
    noon = timezone.now().replace(hour=12)
    monkeypatch.setattr(timezone, "now", lambda: noon)
    catalog.configure(playbook, ADMIN, retention_days=1)
    report(playbook)
    playbook.runs.update(created_at=noon - timedelta(hours=23))
    assert settles(playbook)
    assert Transcript.objects.count() == 1

    noon += timedelta(hours=2)
    assert is_skipped(playbook)
    assert Transcript.objects.count() == 0

    assert settles(playbook)
    noon += timedelta(days=1)
    assert not is_skipped(playbook)
