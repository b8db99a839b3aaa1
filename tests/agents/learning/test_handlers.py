from datetime import timedelta

import pytest
from django.utils import timezone

from agents import llm
from agents.jobs import worker
from agents.models import ModelCall
from playbooks import catalog
from playbooks.models import Delta, Job, Playbook
from playbooks.runs import record
from playbooks.traces import Outcome
from tests.fixtures.model import CutOff, Refusal, Silence, Status
from tests.fixtures.playbooks import ADMIN, add_entry, fresh, report
from tests.fixtures.replies import ADVICE, LESSON, findings, operation, plan


@pytest.fixture
def teacher(model):
    model.always("reflector", findings(LESSON))
    model.always("curator", plan(operation()))
    return model


@pytest.fixture
def learn_all(run_jobs):
    return lambda: run_jobs("reflect", "curate")


@pytest.mark.parametrize("provider", ["anthropic", "openai"])
def test_a_run_is_reflected_only_once_curated(playbook, teacher, run_jobs, provider):
    teacher.use(provider)
    # With only one place for a lesson, a small model would not be asked.
    catalog.set_sections(playbook, ["Refunds", "Tone"], ADMIN)
    run = report(playbook, success=False)
    run_jobs("reflect")
    assert fresh(run).status == "reflecting"
    run_jobs("curate")
    assert fresh(run).status == "reflected"
    assert [(delta.content, delta.origin) for delta in Delta.objects.pending()] == [(ADVICE, "curator")]
    assert [call.role for call in run.model_calls.order_by("pk")] == ["reflector", "curator"]


def test_nothing_to_learn_is_an_answer_and_costs_one_call(playbook, model, learn_all):
    model.script("reflector", findings())
    run = report(playbook, success=True)
    learn_all()
    assert (fresh(run).status, len(model.requests), Delta.objects.count()) == ("reflected", 1, 0)


@pytest.mark.parametrize("role", ["reflector", "curator"])
def test_an_unusable_reply_fails_the_run_and_a_retry_mends_it(playbook, teacher, learn_all, role):
    teacher.script(role, CutOff(), CutOff(), CutOff())
    run = report(playbook)
    learn_all()
    assert fresh(run).status == "failed"
    assert "cut off" in run.error
    assert run.model_calls.exclude(error="").count() == 3
    record.request_reflection(playbook, [run], ADMIN)
    learn_all()
    assert (fresh(run).status, run.error, Delta.objects.count()) == ("reflected", "", 1)


@pytest.mark.parametrize("role", ["reflector", "curator"])
def test_a_refused_run_is_not_sent_again_until_its_model_changes(playbook, teacher, learn_all, role):
    teacher.script(role, Refusal())
    run = report(playbook)
    for _ in range(2):
        learn_all()
        assert (fresh(run).status, len(teacher.asked(role))) == ("failed", 1)
        assert "refusal" in run.error
        record.request_reflection(playbook, [run], ADMIN)
    catalog.configure(fresh(playbook), ADMIN, models={role: "anthropic:claude-opus-5-5"})
    learn_all()
    assert (fresh(run).status, Delta.objects.count()) == ("reflected", 1)


def test_revising_a_key_that_does_not_exist_fails_the_run_with_nothing_applied(playbook, teacher, learn_all):
    for number in range(5):
        add_entry(playbook, f"Rule {number}.")
    teacher.always("curator", plan(operation(), operation("revise", targets=["str-00012"])))
    run = report(playbook)
    learn_all()
    assert "'str-00012' is not one of the live entries" in teacher.asked("curator")[1].user
    assert fresh(run).status == "failed"
    assert "str-00012" in run.error
    assert not Delta.objects.undecided().exists()


def test_an_outage_is_shown_and_waited_out(playbook, teacher, learn_all):
    teacher.script("reflector", Status(429, retry_after=30), Status(529), Silence(0))
    teacher.script("curator", Status(500))
    run = report(playbook)
    worker.drain()
    assert fresh(run).status == "queued"
    assert "rate limited" in run.error
    learn_all()
    assert (fresh(run).status, run.error, Delta.objects.get().support) == ("reflected", "", 1)
    assert len(teacher.asked("reflector")) == 4


def test_running_every_job_again_changes_nothing(playbook, teacher, run_jobs, learn_all):
    entry = add_entry(playbook, "Be polite.")
    teacher.always("reflector", findings(LESSON, verdicts={entry.key: "helpful"}))
    report(playbook, serve=True)
    for kind in ("reflect", "curate", "reflect"):
        run_jobs(kind)
        Job.objects.filter(kind=kind).update(status="queued", finished_at=None)
    learn_all()
    assert (len(teacher.requests), fresh(entry).helpful, Delta.objects.pending().get().support) == (2, 1, 1)


def test_a_changed_outcome_replaces_verdicts_and_support(playbook, teacher, learn_all):
    entry = add_entry(playbook, "Be quick.")
    teacher.script("reflector", findings(LESSON, verdicts={entry.key: "helpful"}))
    run = report(playbook, serve=True, success=True)
    learn_all()
    first = Delta.objects.pending().get()
    teacher.script("reflector", findings(LESSON, verdicts={entry.key: "harmful"}))
    teacher.script("curator", plan(operation(content="Take your time.")))
    record.set_outcome(run, Outcome(False, "human"), ADMIN)
    learn_all()
    assert (fresh(entry).helpful, entry.harmful) == (0, 1)
    assert (fresh(first).support, first.status) == (0, "deleted")
    assert Delta.objects.pending().get().content == "Take your time."


def test_an_outcome_that_arrives_between_the_two_jobs_wins(playbook, teacher, run_jobs, learn_all):
    run = report(playbook)
    run_jobs("reflect")
    record.set_outcome(run, Outcome(True, "check"), ADMIN)
    teacher.script("reflector", findings())
    learn_all()
    assert (fresh(run).status, teacher.asked("curator"), Delta.objects.count()) == ("reflected", [], 0)


def test_runs_wait_for_a_model(playbook, learn_all):
    run = report(playbook)
    assert learn_all() == 0
    assert fresh(run).status == "queued"


@pytest.mark.parametrize("whose", ["site", "playbook"])
def test_a_daily_cap_pauses_learning_until_the_next_day(playbook, teacher, learn_all, settings, whose):
    if whose == "site":
        settings.FILMROOM_DAILY_CAP = 1
    else:
        Playbook.objects.update(daily_cap=1)
    ModelCall.objects.create(playbook=playbook, role="judge", model="any", cost=1)
    run = report(playbook)
    learn_all()
    assert (fresh(run).status, teacher.requests) == ("queued", [])
    assert "cap" in llm.why_waiting(fresh(playbook))
    ModelCall.objects.update(created_at=timezone.now() - timedelta(days=1))
    learn_all()
    assert fresh(run).status == "reflected"
