"""The labelling queue's draw, its answers, and the screen's agreement."""

import pytest

from agents import erase
from playbooks.errors import Conflict, Forbidden
from playbooks.models import Job, Label, Reflection, Screening
from playbooks.runs import labels, record
from playbooks.runs.feedback import give_feedback
from tests.fixtures.playbooks import ADMIN, AGENT, REVIEWER, fresh, report

IDS = [f"run-{number}" for number in range(200)]
AT_RANDOM = [name for name in IDS if labels.is_in_random_pool(name)]
BY_DOUBT = [name for name in IDS if name not in AT_RANDOM]


def screened(playbook, name, chance):
    run = report(playbook, id=name, success=chance < 0.5, source="model", reflect=False)
    Screening.objects.create(
        run=run, message_count=2, model="small", failure_chance=chance, gave_outcome=True
    )
    return run


def test_the_queue_mixes_the_most_doubtful_runs_with_random_ones(playbook, monkeypatch):
    monkeypatch.setattr(labels, "MOST_DOUBTFUL", 1)
    for name in AT_RANDOM[:12]:
        screened(playbook, name, 0.01)
    doubtful = [screened(playbook, name, 0.5 + n / 50) for n, name in enumerate(BY_DOUBT[:12])]
    given = []
    for _ in range(12):
        run = labels.next_run(playbook, ADMIN)
        assert labels.next_run(playbook, ADMIN) == run
        given.append(labels.answer(run, True, "", ADMIN))
    by_doubt = [label.run for label in given if not label.is_random]
    assert 2 < len(by_doubt) < 10
    assert by_doubt == doubtful[: len(by_doubt)]


def test_it_leaves_out_verified_erased_and_unfinished_runs_and_prefers_screened_ones(playbook):
    report(playbook, success=False)
    report(playbook, conversation="still talking")
    erase.erase_run(report(playbook), ADMIN)
    assert labels.next_run(playbook, ADMIN) is None
    read, unread = screened(playbook, "read", 0.1), report(playbook)
    assert labels.answer(labels.next_run(playbook, ADMIN), None, "", ADMIN).run == read
    assert (labels.next_run(playbook, ADMIN), labels.next_run(playbook, REVIEWER)) == (unread, read)


def test_agreement_counts_only_random_runs_that_the_screen_had_read(playbook):
    said = [(0.9, False), (0.1, True), (0.1, True), (0.1, False), (0.9, True), (0.9, None)]
    for name, (chance, success) in zip(AT_RANDOM, said, strict=False):
        labels.answer(screened(playbook, name, chance), success, "", ADMIN)
    labels.answer(screened(playbook, BY_DOUBT[0], 0.5), True, "", ADMIN)
    labels.answer(report(playbook, id=AT_RANDOM[-1]), True, "", ADMIN)
    found = labels.agreement(playbook)
    assert (found, found.false_alarms) == (labels.Agreement(agreed=3, runs=5, missed=1, skipped=1), 1)
    assert found.interval == pytest.approx((0.231, 0.882), abs=0.001)


def test_an_answer_is_given_once_and_never_replaces_a_colleagues(playbook):
    run = screened(playbook, "one", 0.1)
    first = labels.answer(run, False, "Check the order.", ADMIN)
    assert labels.answer(run, False, "Check the order.", ADMIN) == first
    with pytest.raises(Conflict, match="answered this run already"):
        labels.answer(run, True, "", ADMIN)
    with pytest.raises(Conflict, match="ada labelled this run"):
        labels.answer(run, True, "", REVIEWER)
    with pytest.raises(Forbidden):
        labels.answer(run, True, "", AGENT)
    assert (fresh(run).success, run.source, run.feedback) == (False, "human", "Check the order.")


def test_an_answer_about_fewer_messages_than_the_run_has_is_refused(playbook):
    with pytest.raises(Conflict, match="has gone on"):
        labels.answer(report(playbook), True, "", ADMIN, seen=1)


def test_undo_restores_the_outcome_and_brings_the_run_back(playbook):
    for name in IDS[:8]:
        screened(playbook, name, 0.1)
    run = labels.next_run(playbook, ADMIN)
    before = record.outcome_of(run)
    label = labels.answer(run, False, "Wrong.", ADMIN)
    with pytest.raises(Conflict, match="no such answer"):
        labels.undo(playbook, label.pk, REVIEWER)
    labels.undo(playbook, label.pk, ADMIN)
    assert (record.outcome_of(fresh(run)), labels.next_run(playbook, ADMIN)) == (before, run)
    with pytest.raises(Conflict, match="no such answer"):
        labels.undo(playbook, label.pk, ADMIN)


def test_undo_replaces_a_reflection_on_the_wrong_label(playbook, team):
    team.set(reflect_on="flagged")
    run = report(fresh(playbook), reflect=False)
    label = labels.answer(run, False, "", ADMIN)
    Reflection.objects.create(run=run, version=run.version, diagnosis="It failed.")
    labels.undo(playbook, label.pk, ADMIN)
    assert Job.objects.filter(kind="reflect", args__version=fresh(run).version).exists()


def test_undo_leaves_a_later_correction_and_erasing_leaves_no_feedback(playbook):
    run = report(playbook)
    label = labels.answer(run, False, "Mine.", ADMIN)
    give_feedback(run, False, "Theirs.", "", REVIEWER)
    with pytest.raises(Conflict, match="changed after"):
        labels.undo(playbook, label.pk, ADMIN)
    erase.erase_run(run, ADMIN)
    assert not Label.objects.exists()
