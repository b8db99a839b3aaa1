import pytest

from agents import erasing
from agents.gate.fields import filtering
from agents.gate.fields.models import FieldTraining
from agents.gate.fields.notes import FETCH_TOOL
from playbooks import counters, merging, review, runs
from playbooks.drafts import Draft
from playbooks.errors import Conflict
from playbooks.insight import grouping
from playbooks.models import Delta, Reflection
from playbooks.traces import Outcome
from tests.fixtures.database import tables_holding
from tests.fixtures.playbooks import ADMIN, add_entry, fresh, propose, report
from tests.fixtures.replies import ADVICE, LESSON, findings, operation, plan

NAME = "Zelenka"
POLICY = "Refunds need an order number."


@pytest.fixture
def entry(playbook):
    return add_entry(playbook, "Greet the customer by name.")


def report_customer(playbook, entry, name=NAME):
    ref = filtering.filter_payload(playbook, "lookup", {"customer": name}).ref
    task = f"Refund the order of {name}"
    messages = [
        {"role": "system", "content": f"{POLICY} You are talking to {name} today."},
        {"role": "user", "content": task},
        {"role": "assistant", "content": f'I can call {FETCH_TOOL}(ref="{ref}") for {name}.'},
    ]
    run = report(playbook, task, serve=True, messages=messages, id=str(len(name)), cited=[entry.key, name])
    return runs.set_outcome(run, Outcome(False, "human", feedback=f"{name} was upset."), ADMIN)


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
    run = erasing.erase_run(report_customer(playbook, entry), ADMIN)
    api.post("runs", {"id": run.public_id, "task": NAME, "messages": [], "cited": [entry.key]})
    with pytest.raises(Conflict, match="erased"):
        runs.set_outcome(run, Outcome(True, "check", feedback=NAME), ADMIN)
    assert (tables_holding(NAME), fresh(entry).cited) == (set(), 1)


def test_an_approved_lesson_stays_without_its_rationale_and_the_page_says_so(
    playbook, entry, model, run_jobs, web
):
    teach(model, entry)
    run = report_customer(playbook, entry)
    run_jobs("reflect", "curate")
    ids = [Delta.objects.pending().get().pk, propose(playbook, "Check orders.").pk]
    review.approve(playbook, [merging.merge(playbook, ids, Draft("", content=ADVICE), ADMIN).pk], ADMIN)
    page = web.post(f"/playbooks/support/erase/{run}/", follow=True).text
    assert "What remains" in page
    assert ADVICE in page
    assert (tables_holding(NAME), fresh(playbook).entry_count) == (set(), 2)


def test_a_reflection_under_way_is_discarded(playbook, entry, model, run_jobs):
    teach(model, entry)
    run = report_customer(playbook, entry)
    run_jobs("reflect")
    assert Reflection.objects.exists()
    erasing.erase_run(run, ADMIN)
    run_jobs("reflect", "curate")
    assert (tables_holding(NAME), fresh(run).status) == (set(), "skipped")


def test_its_words_leave_the_names_of_task_groups(playbook):
    named = [report(playbook, f"{NAME} refund") for _ in range(6)]
    grouping.group_tasks(playbook)
    assert "insight_taskgroup" in tables_holding(NAME)
    for run in named:
        erasing.erase_run(run, ADMIN)
    assert tables_holding(NAME) == set()
    grouping.group_tasks(playbook)
    assert not playbook.task_groups.exists()
