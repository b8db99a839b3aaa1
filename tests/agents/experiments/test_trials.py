"""Trials, and sending an experiment's lessons to review."""

import pytest

from agents.experiments import promotion, results, trials
from agents.experiments.models import Task
from playbooks.errors import Conflict, Invalid
from playbooks.review import decisions, proposals
from playbooks.review.drafts import Draft
from tests.fixtures.experiments import add_tasks, conduct
from tests.fixtures.playbooks import ADMIN, add_entry, fresh, propose, report
from tests.fixtures.replies import operation, plan

PARCEL = "When it is about a parcel: answer K4"


def try_out(playbook, run_jobs, *deltas):
    trial = trials.start_trial(fresh(playbook), [delta.pk for delta in deltas], ADMIN)
    trial.options["batch_size"] = 1  # Other threads cannot see a test's open transaction.
    trial.save()
    run_jobs("trial")
    assert (fresh(trial).status, trial.error) == ("done", "")
    return trial, {Task.objects.get(pk=p["task"]).input: p["change"] for p in results.compared(trial)}


def test_a_trial_shows_fixed_and_broken_on_tasks_that_did_not_teach_it(playbook, desk, run_jobs):
    entry = add_entry(playbook, "When it is about a invoice: answer Q7")
    good = propose(playbook, PARCEL, runs=[report(playbook, "Asking about my parcel")])
    _, changes = try_out(playbook, run_jobs, good, propose(playbook, op="remove", targets=[entry.key]))
    assert changes == {
        "Worried about my parcel": "fixed",
        "Asking about my invoice": "broken",
        "Worried about my invoice": "broken",
        "Asking about my password": "unchanged",
        "Worried about my password": "unchanged",
    }
    assert (fresh(playbook).release, fresh(good).status, playbook.copies.count()) == (1, "pending", 0)


def test_a_trial_takes_the_nearest_tasks_and_a_few_unrelated_ones(playbook, desk, run_jobs):
    add_tasks([(f"Day {n}: where is my parcel", "K4") for n in range(6)], "test")
    trial, changes = try_out(playbook, run_jobs, propose(playbook, PARCEL))
    assert sorted(changes.values()) == ["fixed"] * 8 + ["unchanged"] * 3
    assert len(trial.task_ids["unrelated"]) == 3


def test_a_second_trial_reuses_the_baseline_and_an_edit_outdates_the_first(playbook, desk, model, run_jobs):
    delta = propose(playbook, PARCEL)
    assert trials.start_trial(playbook, [delta.pk], ADMIN) == trials.start_trial(playbook, [delta.pk], ADMIN)
    first, _ = try_out(playbook, run_jobs, delta)
    assert trials.is_current(first, playbook) and len(model.requests) == 12
    proposals.edit(playbook, delta.pk, Draft("add", content=f"{PARCEL}, always"), ADMIN)
    assert not trials.is_current(first, playbook)
    try_out(playbook, run_jobs, delta)
    assert len(model.requests) == 18


def test_a_trial_without_tasks_says_how_to_get_some(playbook, model):
    with pytest.raises(Invalid, match="Add a task set"):
        trials.start_trial(playbook, [propose(playbook, PARCEL).pk], ADMIN)


def test_sent_lessons_wait_in_one_batch_and_get_new_keys(playbook, desk, run_jobs):
    experiment = conduct(playbook, desk)
    meanwhile = add_entry(playbook, "Be brief.")  # It takes the key that the copy gave its first entry.
    batch = promotion.send_to_review(experiment, ADMIN)
    assert promotion.send_to_review(experiment, ADMIN) == batch
    deltas = list(batch.deltas.all())
    assert [(d.op, d.status, d.origin) for d in deltas] == [("add", "pending", "experiment")] * 3
    assert fresh(playbook).entry_count == 1
    _, changes = try_out(playbook, run_jobs, *deltas)
    assert changes == {f"Worried about my {topic}": "fixed" for topic in ("parcel", "invoice", "password")}
    decisions.approve(playbook, [delta.pk for delta in deltas], ADMIN)
    assert playbook.entries.live().count() == 4 and fresh(meanwhile).current.content == "Be brief."


def test_revisions_merges_and_removals_are_sent_against_what_they_were_written_on(playbook, desk, model):
    a, b, c, d = (add_entry(playbook, f"Old advice {letter}.").key for letter in "abcd")
    model.script(
        "curator",
        plan(
            operation("merge", "Both.", targets=[a, b]),
            operation("revise", "Newer.", targets=[c]),
            operation("remove", "", targets=[d]),
        ),
    )
    experiment = conduct(playbook, desk, limit=1)
    decisions.change_now(playbook, Draft("revise", [c], content="A person's."), ADMIN)
    sent = {
        (x.op, tuple(x.targets), x.status) for x in promotion.send_to_review(experiment, ADMIN).deltas.all()
    }
    assert sent == {("merge", (a, b), "pending"), ("revise", (c,), "stale"), ("remove", (d,), "pending")}


def test_there_is_nothing_to_send_from_an_eval_or_while_it_runs(playbook, desk):
    experiment = conduct(playbook, desk, "eval")
    with pytest.raises(Invalid, match="learned nothing"):
        promotion.send_to_review(experiment, ADMIN)
    playbook.experiments.update(status="running")
    with pytest.raises(Conflict):
        promotion.send_to_review(experiment, ADMIN)
