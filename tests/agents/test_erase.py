import json
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db import connection, transaction
from django.utils import timezone

from agents import erase
from agents.experiments import playground, trials
from agents.experiments.tasks import task_sets
from agents.experiments.tasks.graders import parse_grader
from agents.gate.fields import payloads
from agents.gate.fields.models import FieldTraining
from agents.gate.fields.text.notes import FETCH_TOOL
from agents.jobs import measurements
from agents.models import ModelCall
from playbooks.errors import Conflict
from playbooks.insight import groups, placements, summary
from playbooks.intake import telemetry
from playbooks.models import Delta, Job, Reflection
from playbooks.review import counters, decisions, merges
from playbooks.review.drafts import Draft
from playbooks.runs import record
from playbooks.traces import Outcome
from playbooks.webhooks import news, setup
from tests.fixtures.database import tables_holding
from tests.fixtures.experiments import add_tasks, begin, generate, tickets
from tests.fixtures.playbooks import ADMIN, add_entry, fresh, propose, report
from tests.fixtures.replies import ADVICE, LESSON, findings, operation, plan
from tests.fixtures.site import eventually

NAME = "Zelenka"
POLICY = "Refunds need an order number."


@pytest.fixture
def entry(playbook):
    return add_entry(playbook, "Greet the customer by name.")


def report_customer(playbook, entry, name=NAME):
    ref = payloads.filter_payload(playbook, "lookup", {"customer": name}).ref
    task = f"Refund the order of {name}"
    messages = [
        {"role": "system", "content": f"{POLICY} You are talking to {name} today."},
        {"role": "user", "content": task},
        {"role": "assistant", "content": f'I can call {FETCH_TOOL}(ref="{ref}") for {name}.'},
    ]
    run = report(playbook, task, serve=True, messages=messages, id=str(len(name)), cited=[entry.key, name])
    outcome = Outcome(False, "human", feedback=f"{name} was upset.", expected=f"Sorry, {name}.")
    return record.set_outcome(run, outcome, ADMIN)


def teach(model, entry, content=ADVICE):
    found = findings({**LESSON, "why": f"{NAME} said so"}, diagnosis=f"It upset {NAME}.")
    found["verdicts"] = [{"key": entry.key, "verdict": "harmful", "reason": f"{NAME} disliked it."}]
    model.always("reflector", found)
    model.always("curator", plan(operation(content=content, rationale=f"{NAME} complained.")))


def test_its_text_goes_from_every_table_and_what_it_counted_for_stays(playbook, entry, model, run_jobs, api):
    report_customer(playbook, entry, "Ito")
    model.always("reflector", findings())
    run_jobs("reflect", "curate")
    teach(model, entry, f"Apologise to {NAME}.")
    run = report_customer(playbook, entry)
    api.post("upkeep")
    run_jobs("reflect", "curate", "upkeep")
    copies = {name.rpartition("_")[2] for name in tables_holding(NAME)}
    assert copies >= {
        "run",
        "transcript",
        "context",
        "reflection",
        "evidence",
        "delta",
        "payload",
        "fieldtraining",
    }

    assert api.delete(f"runs/{run}")["erased_at"]
    assert tables_holding(NAME) == set()
    assert POLICY in FieldTraining.objects.get().learned["prompt"]
    run_jobs("upkeep")
    assert tables_holding(NAME) == set()
    assert not playbook.jobs.filter(status="failed").exists()
    counters.recount(playbook, [entry.pk])
    assert (fresh(entry).served, entry.cited, entry.harmful) == (2, 2, 1)


def test_posting_it_again_neither_restores_nor_recounts_it(playbook, entry, api):
    run = erase.erase_run(report_customer(playbook, entry), ADMIN)
    api.post("runs", {"id": run.public_id, "task": NAME, "messages": [], "cited": [entry.key]})
    with pytest.raises(Conflict, match="erased"):
        record.set_outcome(run, Outcome(True, "check", feedback=NAME), ADMIN)
    assert (tables_holding(NAME), fresh(entry).cited) == (set(), 1)


def test_asking_to_reflect_on_it_again_is_refused(playbook, api):
    run = erase.erase_run(report(playbook), ADMIN)
    assert "deleted" in api.post(f"runs/{run}/retry", expect=409)["detail"]


def test_an_approved_lesson_stays_without_its_rationale_and_the_page_says_so(
    playbook, entry, model, run_jobs, web
):
    teach(model, entry)
    run = report_customer(playbook, entry)
    run_jobs("reflect", "curate")
    ids = [Delta.objects.pending().get().pk, propose(playbook, "Check orders.").pk]
    decisions.approve(playbook, [merges.merge(playbook, ids, Draft("", content=ADVICE), ADMIN).pk], ADMIN)
    page = web.post(f"/playbooks/support/erase/{run}/", follow=True).text
    assert "What remains" in page
    assert ADVICE.removesuffix(".") in page
    assert (tables_holding(NAME), fresh(playbook).entry_count) == (set(), 2)


def test_a_reflection_under_way_is_discarded(playbook, entry, model, run_jobs):
    teach(model, entry)
    run = report_customer(playbook, entry)
    run_jobs("reflect")
    assert Reflection.objects.exists()
    erase.erase_run(run, ADMIN)
    run_jobs("reflect", "curate")
    assert (tables_holding(NAME), fresh(run).status) == (set(), "skipped")


def test_its_words_leave_the_names_of_task_groups(playbook):
    named = [report(playbook, f"{NAME} refund") for _ in range(6)]
    placements.group_tasks(playbook)
    assert "insight_taskgroup" in tables_holding(NAME)
    for run in named:
        erase.erase_run(run, ADMIN)
    assert tables_holding(NAME) == set()
    placements.group_tasks(playbook)
    assert not playbook.task_groups.exists()


def test_it_counts_among_the_other_tasks_and_waits_for_no_group(playbook):
    erased, new = erase.erase_run(report(playbook, tags=[NAME]), ADMIN), report(playbook)
    assert [(key, size) for key, _, size in summary.add_up(playbook).groups] == [("other", 1), ("waiting", 1)]
    assert [groups.narrow(playbook.runs.all(), key).get() for key in ("other", "waiting")] == [erased, new]


def test_tags_that_an_upkeep_under_way_stores_again_go_with_the_next(playbook, entry, monkeypatch):
    run, add_up = report(playbook, serve=True, tags=[NAME]), summary.add_up

    def overtaken(playbook):
        figures = add_up(playbook)
        erase.erase_run(run, ADMIN)
        return figures

    monkeypatch.setattr(summary, "add_up", overtaken)
    measurements.summarise(playbook)
    assert "insight_standing" in tables_holding(NAME)
    monkeypatch.setattr(summary, "add_up", add_up)
    measurements.summarise(playbook)
    assert tables_holding(NAME) == set()


def test_it_waits_for_an_upkeep_that_is_storing_its_sums(transactional_db, playbook, entry):
    run = report(playbook, serve=True, tags=[NAME])
    summary.refresh(playbook)

    def erase_elsewhere():
        try:
            erase.erase_run(run, ADMIN)
        finally:
            connection.close()

    def is_waiting():
        with connection.cursor() as cursor:
            cursor.execute("SELECT 1 FROM pg_locks WHERE pg_backend_pid() = ANY(pg_blocking_pids(pid))")
            return cursor.fetchone()

    with ThreadPoolExecutor(1) as pool, transaction.atomic():
        summary.refresh(playbook)
        erasure = pool.submit(erase_elsewhere)
        eventually(is_waiting)
    erasure.result()
    assert tables_holding(NAME) == set()


def test_its_spans_go_and_do_not_return_when_sent_again(playbook, api):
    said = [{"role": "user", "parts": [{"type": "text", "content": NAME}]}]
    attributes = {"gen_ai.operation.name": "chat", "gen_ai.input.messages": json.dumps(said)}
    span = {
        "traceId": "ab" * 16,
        "spanId": "cd" * 8,
        "name": "chat",
        "attributes": [{"key": key, "value": {"stringValue": value}} for key, value in attributes.items()],
    }

    def send():
        api.post("v1/traces", {"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]})
        playbook.open_traces.update(due_at=timezone.now(), seen_at=timezone.now() - telemetry.SETTLE)
        telemetry.assemble_job(Job(playbook=playbook))

    send()
    assert "intake_tracepart" in tables_holding(NAME)
    erase.erase_run(playbook.runs.get(), ADMIN)
    assert tables_holding(NAME) == set()
    send()
    assert tables_holding(NAME) == set()


def test_it_leaves_task_sets_and_experiments_once_they_have_stopped(playbook, desk, model, run_jobs, web):
    run = report(playbook, f"{NAME} asks about my parcel", success=True, reply="K4")
    made = task_sets.from_runs([run], parse_grader("exact"), "train").tasks
    task_set = task_sets.add_tasks(playbook, "own", made, ADMIN, parse_grader("exact")).task_set
    add_tasks(tickets("Worried"), "test", "own", playbook=playbook)
    model.always(
        "generator", lambda asked: {**generate(asked), "explanation": f"{NAME * (NAME in asked.user)}."}
    )
    experiment = begin(playbook, task_set)
    with pytest.raises(Conflict, match="Cancel it first"):
        erase.erase_run(run, ADMIN)
    run_jobs("experiment")
    # A finished experiment drops its replies. One that failed keeps them, to resume from.
    ModelCall.objects.filter(label=experiment.label).update(reply=NAME)
    assert tables_holding(NAME) >= {"experiments_task", "experiments_attempt", "agents_modelcall"}
    erase.erase_run(run, ADMIN)
    assert tables_holding(NAME) == set()
    assert web.get(f"/playbooks/support/experiments/{experiment.pk}/").status_code == 200


def test_a_marked_try_leaves_the_playground(playbook, desk, run_jobs):
    job = playground.ask(playbook, f"{NAME} asks about my parcel", ADMIN)
    run_jobs("playground")
    erase.erase_run(playground.mark(fresh(job), False, "", ADMIN), ADMIN)
    assert tables_holding(NAME) == set()


def test_its_deltas_go_with_their_repeats_and_from_all_that_quotes_them(
    playbook, entry, model, run_jobs, listener
):
    setup.save(playbook, listener.url, ADMIN, site_url="")
    run = report_customer(playbook, entry)
    first, repeat = (propose(playbook, f"{verb} {NAME}.", runs=[run]) for verb in ("Thank", "Praise"))
    merges.fold([repeat], first, ADMIN, "The same.")
    Delta.objects.update(created_at=timezone.now() - timedelta(minutes=1))
    news.schedule()
    assert tables_holding(NAME) >= {"playbooks_event", "playbooks_job"}
    erase.erase_run(run, ADMIN)
    assert tables_holding(NAME) == set()
    assert playbook.events.get(action="fold").summary == "Folded an erased delta into an erased delta"


def test_its_deltas_leave_trials_and_the_playground(playbook, desk, model, run_jobs):
    run = report(playbook, f"Refund the order of {NAME}", reflect=False)
    ids = [propose(playbook, f"Thank {NAME}.", runs=[run]).pk, propose(playbook, "Be brief.").pk]
    model.always(
        "generator", lambda asked: {**generate(asked), "explanation": f"{NAME * (NAME in asked.text)}."}
    )
    trial = trials.start_trial(playbook, ids, ADMIN)
    trial.options["batch_size"] = 1  # Other threads cannot see a test's open transaction.
    trial.save()
    playground.ask(playbook, "Where is my parcel?", ADMIN, ids)
    kept = playground.ask(playbook, "Where is my invoice?", ADMIN, ids[1:])
    with pytest.raises(Conflict, match="Cancel it"):
        erase.erase_run(run, ADMIN)
    run_jobs("trial", "playground")
    assert tables_holding(NAME) >= {"experiments_attempt", "playbooks_job"}
    erase.erase_run(run, ADMIN)
    assert (tables_holding(NAME), playbook.jobs.get(kind="playground")) == (set(), kept)
