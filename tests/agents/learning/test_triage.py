"""The screen, and the choice of runs to reflect on."""

from datetime import timedelta

import pytest
from django.utils import timezone

from agents.learning.screening import triage
from playbooks.models import Job, Run
from playbooks.problems import edits, rates
from playbooks.runs import backlog, record
from playbooks.traces import Outcome
from tests.fixtures.model import Status
from tests.fixtures.playbooks import ADMIN, AGENT, fresh, report
from tests.fixtures.replies import fault, findings, impression


@pytest.fixture(autouse=True)
def screened(team, model, monkeypatch):
    monkeypatch.setattr(triage, "SAMPLE_SHARE", 0)
    team.set(screen=True, reflect_on="flagged", success_means="The customer gets what is due.")
    model.always("screen", impression())
    model.always("reflector", findings(faults=[fault(cause="policy")]))


@pytest.fixture
def arrive(team, model, playbook):
    def run(said=None, **fields):
        if said:
            model.script("screen", said)
        stored = report(fresh(playbook), **fields)
        team.learn()
        return fresh(stored)

    return run


@pytest.fixture
def at_hour(monkeypatch):
    def move(hour):
        then = timezone.now().replace(hour=hour) + timedelta(days=1)
        monkeypatch.setattr(timezone, "now", lambda: then)

    return move


def test_a_run_that_went_well_gets_a_title_and_an_outcome_from_haiku_and_is_skipped(arrive, model):
    run = arrive()
    assert (run.status, run.title, run.success, run.source) == ("skipped", "A refund", True, "model")
    assert run.error == "Nothing flagged it, and it was not in the random sample."
    [asked] = model.requests
    assert (asked.body["model"], "gets what is due" in asked.system) == ("claude-haiku-5-5", True)


def test_a_flagged_run_is_reflected_on_and_later_ones_are_screened_for_its_problem(arrive, team, model):
    assert arrive(impression(90, other_fault=True)).status == "reflected"
    arrive()
    arrive(impression(90, 1))
    [problem] = team.problems()
    assert f"1. {problem.title}." in model.asked("screen")[1].system
    measured = rates.measure(problem)
    assert (problem.run_count, measured.basis, measured.before) == (2, "screen", rates.Rate(1, 2))


def test_the_screen_never_sees_or_replaces_a_verified_outcome(arrive, model):
    run = arrive(impression(95), success=True)
    arrive(impression(95))
    assert (run.success, run.source, run.screening.says_failed) == (True, "check", True)
    assert model.asked("screen")[0].text == model.asked("screen")[1].text
    assert record.set_outcome(run, Outcome(False, "model"), AGENT).success is True


def test_a_verified_failure_needs_no_screen(arrive, model):
    assert (arrive(success=False).status, model.asked("screen")) == ("reflected", [])


def test_a_late_failure_gets_a_skipped_run_reflected_on(arrive, team, model):
    run = arrive()
    record.set_outcome(run, Outcome(False, "check"), AGENT)
    team.learn()
    assert (fresh(run).status, run.source, len(model.asked("screen"))) == ("reflected", "check", 1)


def test_without_the_screen_failures_and_free_signals_are_flagged(arrive, team, model):
    team.set(screen=False)
    cut_off = [{"role": "user", "content": "Hello?"}, {"role": "assistant", "content": ""}]
    runs = [arrive(), arrive(success=True), arrive(success=False), arrive(messages=cut_off)]
    assert [run.status for run in runs] == ["skipped", "skipped", "reflected", "reflected"]
    assert rates.measure(team.problems()[0]) is None  # Both were picked for how they went.


def test_the_sample_gives_a_rate_when_there_is_no_screen(arrive, team, model, monkeypatch):
    team.set(screen=False)
    arrive(success=False)
    monkeypatch.setattr(triage, "SAMPLE_SHARE", 1)
    arrive(success=False)
    model.always("reflector", findings())
    arrive(), arrive()
    measured = rates.measure(team.problems()[0])
    assert (measured.basis, measured.before) == ("sample", rates.Rate(1, 3))


@pytest.mark.slow
def test_the_allowance_is_paced_and_new_kinds_go_first(arrive, team, at_hour):
    team.set(reflections_per_day=24)
    at_hour(1)
    assert arrive(impression(90, other_fault=True)).status == "reflected"
    known = [arrive(impression(90, 1)) for _ in range(2)]
    assert [run.status for run in known] == ["reflected", "skipped"]
    assert "kept for later today" in known[1].error
    new = [arrive(impression(90, other_fault=True)).status for _ in range(4)]
    assert new == ["reflected", "reflected", "reflected", "skipped"]
    at_hour(23)
    assert arrive(impression(90, other_fault=True)).status == "reflected"


@pytest.mark.slow
def test_a_problem_with_enough_examples_is_only_counted(arrive, team, at_hour):
    team.set(reflections_per_day=1000)
    at_hour(12)
    arrive(impression(90, other_fault=True))
    runs = [arrive(impression(90, 1)) for _ in range(6)]
    assert [run.status for run in runs] == ["reflected"] * 5 + ["skipped"]
    assert (runs[-1].error, team.problems()[0].run_count) == ("Its problem has enough examples already.", 7)


def test_an_ignored_problem_is_not_paid_for(arrive, team, playbook):
    arrive(impression(90, other_fault=True))
    edits.change(playbook, team.problems()[0].pk, {"status": "ignored"}, ADMIN)
    assert "chose to ignore" in arrive(impression(90, 1)).error


def test_a_person_can_always_have_a_run_reflected_on(arrive, team):
    team.set(reflections_per_day=0)
    run = arrive(success=False)
    assert (run.status, run.error) == ("skipped", "Today's allowance of reflections is used up.")
    record.retry(run, ADMIN)
    team.learn()
    assert fresh(run).status == "reflected"


def test_an_import_may_use_the_whole_days_allowance_and_no_more(team, playbook, at_hour):
    team.set(reflections_per_day=5, screen=False)
    at_hour(0)
    runs = [report(fresh(playbook), success=False, reflect=False) for _ in range(7)]
    backlog.queue(playbook, [run.pk for run in runs], ADMIN, "all")
    team.learn()
    assert [fresh(run).status for run in runs] == ["reflected"] * 5 + ["skipped"] * 2


def test_a_run_that_failed_at_the_screen_is_retried_there(arrive, team, model):
    run = arrive(Status(400, "bad field"))
    assert (run.status, "bad field" in run.error) == ("failed", True)
    record.retry(run, ADMIN)
    team.learn()
    assert (fresh(run).status, model.asked("reflector")) == ("skipped", [])


def test_with_reflection_off_runs_are_still_screened(arrive, team):
    team.set(reflect=False)
    run = arrive(impression(90))
    assert (run.status, run.success) == ("skipped", False)


def test_runs_do_not_wait_for_a_model_without_end(team, playbook, settings):
    settings.ANTHROPIC_API_KEY = ""
    old, new = report(fresh(playbook)), report(playbook)
    team.learn()
    Job.objects.filter(args__run=old.pk).update(created_at=timezone.now() - timedelta(days=3))
    assert triage.drop_overdue(playbook) == 1
    assert [fresh(run).status for run in (old, new)] == [Run.Status.SKIPPED, Run.Status.QUEUED]


def test_a_job_that_runs_again_does_not_undo_its_choice(team, playbook, run_jobs):
    team.set(screen=False, reflections_per_day=1)
    run = report(fresh(playbook), success=False)
    run_jobs("triage")
    Job.objects.filter(kind="triage").update(status="queued")
    team.learn()
    assert fresh(run).status == "reflected"


def test_a_shorter_quiet_time_reaches_conversations_that_wait_for_the_screen(team, playbook):
    run = report(fresh(playbook), conversation="chat")
    assert record.waits_until(run)
    team.set(quiet_seconds=0)
    assert record.waits_until(run) is None
