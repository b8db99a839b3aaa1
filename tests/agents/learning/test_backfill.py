"""Screening many stored runs through Message Batches, and what is said of it beforehand."""

import json
from datetime import timedelta

import pytest
from django.db.models import F
from django.utils import timezone

from agents import erase, llm
from agents.jobs.worker import drain
from agents.learning import estimates
from agents.learning.screening import backfill, triage
from agents.models import BatchedRun, ModelBatch, ModelCall, ModelPause
from playbooks.models import Job, Run
from playbooks.problems import rates
from playbooks.runs import backlog
from tests.fixtures.model import CutOff, Refusal, Silence, Status
from tests.fixtures.playbooks import ADMIN, fresh, report
from tests.fixtures.replies import fault, findings, impression

KINDS = ("earlier", "triage", "backfill", "screen", "reflect", "group", "curate")


@pytest.fixture(autouse=True)
def screened(team, model, monkeypatch, settings):
    monkeypatch.setattr(triage, "SAMPLE_SHARE", 0)
    monkeypatch.setattr(backlog, "BULK", 3)
    settings.FILMROOM_PRICES = {"claude-haiku-5-5": {"input": 1000, "output": 0}}
    team.set(screen=True, reflect_on="flagged")
    model.always("screen", impression())
    model.always("reflector", findings(faults=[fault(cause="policy")]))


def store(playbook, count=3, **fields):
    return [report(fresh(playbook), f"Task {n}", reflect=False, **fields) for n in range(count)]


def imported(playbook, count=3):
    runs = store(playbook, count)
    backlog.queue(playbook, [run.pk for run in runs], ADMIN, "all")
    return runs


def step(times=1, kinds=KINDS):
    """Each step is what a worker does when the next poll is due."""
    for _ in range(times):
        Job.objects.filter(status="queued").update(run_after=timezone.now())
        drain(kinds)


def statuses(runs):
    return [fresh(run).status for run in runs]


def ordinary_calls(model):
    return [asked for asked in model.asked("screen") if asked.provider != "batch"]


def sizes(model):
    return [len(batch["requests"]) for batch in model.batches.made.values()]


def test_many_runs_go_in_one_batch_at_half_price_and_nothing_is_left_behind(playbook, model):
    runs = imported(playbook)
    step(3)
    assert (sizes(model), statuses(runs), runs[0].error) == ([3], ["queued"] * 3, backfill.WAITING)
    model.batches.finish()
    step(2)
    assert [(fresh(run).status, run.title, run.source) for run in runs] == [
        ("skipped", "A refund", "model")
    ] * 3
    calls = list(ModelCall.objects.all())
    assert [float(call.cost) for call in calls] == [call.input_tokens / 2000 for call in calls]
    assert (len(calls), ordinary_calls(model), model.batches.made["msgbatch_0"]["deleted"]) == (3, [], True)
    left = [ModelBatch.objects.all(), BatchedRun.objects.all(), Job.objects.filter(status="queued")]
    assert not any(left)


@pytest.mark.parametrize(("count", "provider"), [(2, "anthropic"), (3, "openai")])
def test_a_few_runs_or_another_provider_get_ordinary_calls(playbook, model, count, provider):
    model.use(provider)
    runs = imported(playbook, count)
    step()
    assert (sizes(model), statuses(runs)) == ([], ["skipped"] * count)


def test_a_later_batch_waits_for_the_problems_of_the_one_before(playbook, model, monkeypatch):
    monkeypatch.setattr(backfill, "FIRST_SIZE", 1)
    model.script("screen", impression(90, other_fault=True))
    imported(playbook, 4)
    step()
    model.batches.finish()
    step(3, ["backfill"])
    assert sizes(model) == [1]
    step(2)
    assert sizes(model) == [1, 3]
    assert "without looking it up" in json.dumps(model.batches.made["msgbatch_1"]["requests"][0])


def test_errored_expired_and_invalid_results_get_an_ordinary_call(playbook, model):
    model.script("screen", Status(500), Silence(), "Certainly!", impression(90, 7), CutOff(), impression())
    runs = imported(playbook, 6)
    step()
    model.batches.finish()
    step(2)
    assert (statuses(runs), len(ordinary_calls(model))) == (["skipped"] * 6, 5)
    billed = ModelCall.objects.filter(step="batch")
    assert (billed.count(), billed.exclude(error="").count()) == (4, 3)


def test_a_refused_result_fails_its_run_without_another_call(playbook, model):
    model.script("screen", Refusal())
    runs = imported(playbook)
    step()
    model.batches.finish()
    step(2)
    assert (statuses(runs), ordinary_calls(model)) == (["failed", "skipped", "skipped"], [])
    assert "refusal (general_harms)" in runs[0].error


@pytest.mark.parametrize("bulk", [1, 100], ids=["in a batch", "alone"])
def test_a_request_that_a_batch_refused_is_not_sent_again(playbook, model, monkeypatch, bulk):
    model.script("screen", Refusal())
    runs = imported(playbook)
    step()
    model.batches.finish()
    step(2)
    monkeypatch.setattr(backlog, "BULK", bulk)
    Run.objects.filter(pk=runs[0].pk).update(status="skipped")
    backlog.queue(playbook, [runs[0].pk], ADMIN, "all")
    step(3)
    assert (statuses(runs)[0], ordinary_calls(model), sizes(model)) == ("failed", [], [3])
    assert "on an earlier try" in runs[0].error


def test_an_endpoint_without_batches_gets_ordinary_calls(playbook, model):
    model.batches.faults.append(Status(404))
    runs = imported(playbook)
    step()
    assert (statuses(runs), len(ordinary_calls(model)), sizes(model)) == (["skipped"] * 3, 3, [])


def test_a_rate_limit_and_an_outage_are_waited_out(playbook, model):
    model.batches.faults.extend([Status(429), None, Status(529), Status(401)])
    runs = imported(playbook)
    step(4)
    model.batches.finish()
    step()
    assert (statuses(runs), ordinary_calls(model), sizes(model)) == (["skipped"] * 3, [], [3])


def test_a_batch_whose_id_was_lost_is_found_among_others_and_not_sent_again(playbook, model):
    model.batches.faults.append(Silence())
    runs = imported(playbook)
    step()
    [ours] = model.batches.made.values()
    theirs = model.batches.add([{**each, "custom_id": f"x{n}"} for n, each in enumerate(ours["requests"])])
    ModelBatch.objects.update(sent_at=F("sent_at") - timedelta(hours=1))
    step(2)
    assert statuses(runs) == ["queued"] * 3
    model.batches.finish()
    step(2)
    assert (statuses(runs), ordinary_calls(model), sizes(model)) == (["skipped"] * 3, [], [3, 3])
    assert ("deleted" in ours, "deleted" in model.batches.made[theirs]) == (True, False)


@pytest.mark.parametrize(
    ("faults", "hours"), [([Status(500)], 1), ([], 49)], ids=["never made", "never ends"]
)
def test_no_run_waits_for_a_batch_for_ever(playbook, model, faults, hours):
    model.batches.faults.extend(faults)
    runs = imported(playbook)
    step(2)
    assert statuses(runs) == ["queued"] * 3
    ModelBatch.objects.update(sent_at=F("sent_at") - timedelta(hours=hours))
    step()
    assert (statuses(runs), len(ordinary_calls(model))) == (["skipped"] * 3, 3)


def test_a_worker_that_stops_while_collecting_records_each_answer_once(playbook, model, monkeypatch):
    runs = imported(playbook)
    step()
    model.batches.finish()
    choose = triage.choose
    with monkeypatch.context() as patch:
        patch.setattr(triage, "choose", lambda run, terms: 1 / 0 if run == runs[1] else choose(run, terms))
        step()
    assert statuses(runs) == ["skipped", "queued", "queued"]
    step()
    assert (statuses(runs), ModelCall.objects.count(), sizes(model)) == (["skipped"] * 3, 3, [3])


def test_runs_show_the_cause_when_the_job_fails_for_good(playbook, model, settings):
    settings.FILMROOM_JOB_TRIES = 1
    model.batches.faults.append(Status(429))
    runs = imported(playbook)
    step()
    assert (statuses(runs), "rate limited" in runs[0].error) == (["failed"] * 3, True)


def test_a_batch_fits_the_daily_cap_counts_against_it_and_is_collected_despite_it(playbook, team, model):
    team.set(daily_cap=0.01)
    runs = imported(playbook)
    step()
    assert (sizes(model), "set aside for a batch" in llm.why_waiting(playbook)) == ([1], True)
    model.batches.finish()
    step(3)
    assert (sizes(model), statuses(runs)) == ([1], ["skipped", "queued", "queued"])
    team.set(daily_cap=None)
    step()
    assert sizes(model) == [1, 2]


def test_a_batch_is_redacted_and_an_erased_run_is_neither_sent_nor_written_to(playbook, team, model):
    runs = store(playbook, reply="Write to kim@example.com.")
    team.set(redact_personal=True)
    backlog.queue(playbook, [run.pk for run in runs], ADMIN, "all")
    step(kinds=["triage"])
    erase.erase_run(runs[0], ADMIN)
    step()
    erase.erase_run(runs[1], ADMIN)
    model.batches.finish()
    step()
    sent = json.dumps(model.batches.made["msgbatch_0"]["requests"])
    assert ("Task 0" in sent, "Task 1" in sent, "kim@" in sent) == (False, True, False)
    assert ([fresh(run).title for run in runs], ModelCall.objects.count()) == (["", "", "A refund"], 2)


def test_screening_earlier_runs_covers_those_estimated_and_leaves_reflection_off(playbook, team, model):
    team.set(reflect=False)
    model.always("screen", impression(90, other_fault=True))
    runs = store(playbook)
    assert backlog.screen_earlier(playbook, runs[1].pk, ADMIN) == 2
    step()
    assert ([fresh(run).success for run in runs], model.asked("reflector")) == ([False, False, None], [])
    assert backlog.earlier(playbook) == [runs[2].pk]


def test_runs_imported_for_failing_do_not_count_in_a_rate(playbook, team, model, monkeypatch):
    monkeypatch.setattr(triage, "SAMPLE_SHARE", 1)
    for source in ("check", "check", "model"):
        model.always("screen", impression(90, 1))
        [run] = store(playbook, 1, success=False, source=source)
        backlog.queue(playbook, [run.pk], ADMIN, "failures")
        step()
    [problem] = team.problems()
    assert (problem.run_count, rates.measure(problem)) == (3, None)


def test_the_estimate_follows_the_screen_the_batches_and_the_allowance(playbook, team, settings, monkeypatch):
    settings.FILMROOM_PRICES["claude-sonnet-5-5"] = {"input": 0, "output": 1000}
    ids = [run.pk for run in store(playbook, 4)]
    team.set(reflections_per_day=0)
    batched = estimates.estimate(playbook, ids)
    assert "reads up to 4 runs. They go in batches" in batched.plan
    assert batched.models == "anthropic:claude-haiku-5-5"
    monkeypatch.setattr(backlog, "BULK", 5)
    plain = estimates.estimate(playbook, ids)
    assert (plain.dollars, "batches" in plain.plan) == (pytest.approx(2 * batched.dollars), False)
    team.set(reflections_per_day=3)
    Run.objects.filter(pk=ids[0]).update(chosen_at=timezone.now())
    limited = estimates.estimate(playbook, ids)
    assert "Up to 2 are reflected on" in limited.plan
    assert limited.dollars == pytest.approx(plain.dollars + 2 * 1.4)
    team.set(screen=False, reflections_per_day=None)
    Run.objects.filter(pk=ids[0]).update(success=False, source="check")
    assert estimates.estimate(playbook, ids).dollars == pytest.approx(1.4)


@pytest.mark.parametrize("status", [401, 402])
def test_a_bad_key_or_an_empty_account_keeps_the_runs_for_a_batch(playbook, model, status):
    model.batches.faults.append(Status(status))
    runs = imported(playbook)
    step(2)
    assert (sizes(model), "resumes by itself" in llm.why_waiting(playbook, "screen")) == ([], True)
    ModelPause.objects.update(until=timezone.now())
    step()
    model.batches.finish()
    step()
    assert (statuses(runs), ordinary_calls(model), ModelPause.objects.count()) == (["skipped"] * 3, [], 0)
