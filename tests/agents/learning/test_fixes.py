"""From findings to problems, and from a problem to its one fix."""

import pytest
from django.db.models import Q

from agents import erase
from agents.jobs.worker import drain
from agents.learning import cases, curator, fixes
from playbooks import jobs
from playbooks.errors import Conflict
from playbooks.models import Delta, Finding, Job, Problem
from playbooks.problems import briefs, edits, listing
from playbooks.review import decisions, proposals
from playbooks.review.drafts import Draft
from playbooks.runs import record
from playbooks.traces import Outcome
from tests.fixtures.model import Status
from tests.fixtures.playbooks import ADMIN, add_entry, fresh, report
from tests.fixtures.replies import ADVICE, LESSON, fault, findings, operation, plan

RUDE = fault("It was rude.")


def summary(team):
    return [(problem.title, problem.run_count, problem.status) for problem in team.problems()]


def test_by_default_one_run_makes_a_problem_and_its_delta(team):
    run = team.fail()
    [problem] = team.problems()
    assert (run.status, problem.cause, problem.status) == ("reflected", "agent", "fixing")
    assert [delta.content for delta in listing.fixes_of(problem)] == [ADVICE]


def test_a_fix_waits_for_min_support_and_is_written_from_all_the_runs(team, model, playbook):
    team.set(min_support=2)
    report(playbook, "Refund order 9", success=True, reply="I looked it up, then refunded.", reflect=False)
    first = team.fail(reply="Refunded blindly.")
    assert (first.status, Delta.objects.count(), model.asked("curator")) == ("reflected", 0, [])
    assert team.problems()[0].note == "It has been found in 1 run. A fix is proposed at 2."
    team.fail(reply="Refunded unseen.")
    [asked] = model.asked("curator")
    for text in ("Refunded blindly.", "Refunded unseen.", "I looked it up, then refunded.", "Lesson 2."):
        assert text in asked.user
    delta = Delta.objects.get()
    assert (delta.support, [row.was_read for row in delta.held_support.all()]) == (2, [True, True])


def test_findings_that_wait_together_are_grouped_in_one_call_and_curated_once(
    team, model, playbook, run_jobs
):
    model.always("reflector", findings({**LESSON, "fault": 1}, faults=[fault()]))
    runs = [report(playbook, success=False) for _ in range(4)]
    run_jobs("reflect")
    team.learn()
    assert [len(model.asked(role)) for role in ("grouper", "curator")] == [1, 1]
    assert ({fresh(run).status for run in runs}, Delta.objects.get().support) == ({"reflected"}, 4)


def test_a_run_may_show_several_problems(team):
    team.set(min_support=3)
    team.fail(fault(), RUDE)
    team.fail(RUDE)
    assert summary(team) == [
        ("It was rude", 2, "open"),
        ("It refunded an order without looking it up", 1, "open"),
    ]


def test_a_persons_feedback_is_enough(team, model, playbook):
    team.set(min_support=5)
    run = team.fail()
    model.script("reflector", findings({**LESSON, "fault": 1}, faults=[fault()]))
    record.set_outcome(run, Outcome(False, "human", feedback="Look it up!"), ADMIN)
    team.learn()
    assert "Look it up!" in model.asked("curator")[0].user
    assert (Delta.objects.get().support, team.problems()[0].run_count) == (1, 1)


@pytest.mark.parametrize("cause", ["tool", "policy", "grader", "user"])
def test_a_fault_that_is_not_the_agents_gets_a_brief_and_no_delta(team, model, cause):
    run = team.fail(fault("The lookup gives stale prices.", cause=cause), reply="That is $5.")
    [problem] = team.problems()
    assert (run.status, problem.cause, model.asked("curator")) == ("reflected", cause, [])
    for text in (
        "The lookup gives stale prices",
        "Suggested: Mend it.",
        "[1] agent: That is $5.",
        run.public_id,
    ):
        assert text in briefs.write_brief(problem)


def test_a_person_can_say_that_the_agent_is_at_fault_after_all(team, model, playbook):
    model.always("curator", plan(operation(lessons=[])))
    team.fail(fault(cause="policy"))
    edits.change(playbook, team.problems()[0].pk, {"cause": "agent"}, ADMIN)
    team.learn()
    assert Delta.objects.get().content == ADVICE


def test_new_evidence_amends_an_untouched_delta_and_outdates_what_a_reviewer_saw(team, model, playbook):
    team.fail()
    delta = Delta.objects.get()
    model.script("curator", plan(operation("amend", "Look up every order.", targets=["P1"])))
    team.fail()
    assert "proposed for this problem; may be amended" in model.asked("curator")[1].user
    assert [(d.content, d.support, d.editor) for d in Delta.objects.all()] == [
        ("Look up every order.", 2, "")
    ]
    with pytest.raises(Conflict):
        proposals.require_undecided(fresh(delta), 1)


@pytest.mark.parametrize("touch", ["edit", "comment"])
def test_a_delta_that_a_person_touched_only_gains_support(team, model, playbook, touch):
    team.fail()
    delta = Delta.objects.get()
    if touch == "edit":
        proposals.edit(playbook, delta.pk, Draft("add", content="Mine."), ADMIN)
    else:
        proposals.comment(delta, "Asking legal.", ADMIN)
    content = fresh(delta).content
    team.fail()
    assert (fresh(delta).content, delta.support, len(model.asked("curator"))) == (content, 2, 1)


@pytest.mark.slow
def test_the_curator_looks_again_only_as_the_runs_double(team, model):
    for _ in range(13):
        team.fail()
    assert (len(model.asked("curator")), Delta.objects.get().support) == (7, 13)


def test_several_runs_get_one_operation(team, model):
    team.set(min_support=2)
    model.script("curator", plan(operation(), operation(content="Another.")))
    team.fail()
    team.fail()
    assert "a problem gets one fix" in model.asked("curator")[1].user
    assert Delta.objects.get().content == ADVICE


def test_an_ignored_rule_is_counted_on_its_entry_and_shown_to_the_curator(team, model, playbook):
    entry = add_entry(playbook, "Check the order first.")
    team.fail(fault(ignored_entry=f"[{entry.key}]"), serve=True)
    assert entry.ignored_in.count() == 1
    assert f"The agent had {entry.key} and did not follow it." in model.asked("curator")[0].user


def test_the_status_follows_approval_and_undo(team, playbook):
    team.fail()
    delta = Delta.objects.get()
    decisions.approve(playbook, [delta.pk], ADMIN)
    assert team.problems()[0].status == "fixed"
    Delta.objects.update(status="pending", decision=None)
    assert team.problems()[0].status == "fixing"
    decisions.reject(playbook, [delta.pk], ADMIN, "No.")
    assert team.problems()[0].status == "open"


@pytest.mark.slow
def test_a_fixed_problem_returns_only_through_runs_that_had_the_fix(team, model, playbook):
    team.set(min_support=2)
    team.fail()
    team.fail()
    late = [report(playbook, success=False, serve=True, reflect=False) for _ in range(2)]
    decisions.approve(playbook, [Delta.objects.get().pk], ADMIN)
    model.script("reflector", *[findings(faults=[fault()])] * 2)
    record.request_reflection(playbook, late, ADMIN)
    team.learn()
    team.fail(serve=True)
    assert (team.problems()[0].status, len(model.asked("curator"))) == ("fixed", 1)
    key = playbook.entries.get().key
    model.script("curator", plan(operation("revise", "Always look it up.", targets=[key])))
    team.fail(serve=True)
    assert team.problems()[0].status == "returned"
    assert "It came back after a fix." in model.asked("curator")[1].user
    decisions.approve(playbook, [Delta.objects.pending().get().pk], ADMIN)
    assert team.problems()[0].status == "fixed"


def test_models_respect_a_rename_a_comment_and_ignoring(team, model, playbook):
    team.set(min_support=2)
    team.fail(RUDE)
    [problem] = team.problems()
    edits.change(playbook, problem.pk, {"title": "Curt replies", "status": "ignored"}, ADMIN)
    edits.comment(problem, "Our customers like it.", ADMIN)
    model.script("grouper", {"groups": [{"findings": [1], "problem": 1, "title": "Rudeness"}]})
    team.fail(RUDE)
    assert "Curt replies" in model.asked("grouper")[1].user
    assert "A reviewer says: Our customers like it." in model.asked("grouper")[1].user
    assert (summary(team), model.asked("curator")) == ([("Curt replies", 2, "ignored")], [])
    edits.change(playbook, problem.pk, {"status": "open"}, ADMIN)
    team.learn()
    assert summary(team) == [("Curt replies", 2, "fixing")]


def test_a_merge_can_reach_min_support_and_a_split_outlasts_a_new_reflection(team, model, playbook):
    team.set(min_support=2)
    run = team.fail()
    team.fail(RUDE)
    first, second = team.problems()
    edits.merge(playbook, first.pk, [second.pk], ADMIN)
    team.learn()
    assert summary(team) == [(first.title, 2, "fixing")]
    assert listing.get_problem(playbook, second.pk) == first
    edits.split(playbook, first.pk, [run], "Its own thing", ADMIN)
    model.script("reflector", findings(faults=[fault()]))
    record.request_reflection(playbook, [run], ADMIN)
    team.learn()
    assert [sighting.problem.title for sighting in run.sightings.all()] == ["Its own thing"]


def test_two_curators_on_one_problem_make_one_delta(team, model, playbook):
    team.set(min_support=2)
    team.fail()
    case = cases.of_problem(team.problems()[0], list(Finding.objects.all()), runs=6, successes=0)
    model.script("curator", plan(operation()), plan(operation(content="The same, reworded.")))
    assert [len(curator.curate_case(case)) for _ in range(2)] == [1, 0]


def test_lowering_min_support_is_picked_up_by_upkeep(team, playbook):
    team.set(min_support=3)
    team.fail()
    assert fixes.request_due(playbook) == 0
    team.set(min_support=1)
    assert fixes.request_due(playbook) == 1
    team.learn()
    assert Delta.objects.get().support == 1


@pytest.mark.parametrize("role", ["grouper", "curator"])
def test_a_failure_shows_on_the_run_and_a_retry_mends_it(team, model, playbook, role):
    model.script(role, Status(400, "bad field"))
    run = team.fail()
    assert (run.status, "bad field" in run.error) == ("failed", True)
    model.script("reflector", findings({**LESSON, "fault": 1}, faults=[fault()]))
    record.retry(run, ADMIN)
    team.learn()
    assert (fresh(run).status, Delta.objects.get().support, team.problems()[0].run_count) == (
        "reflected",
        1,
        1,
    )


@pytest.mark.parametrize(
    ("groups", "error"),
    [
        ([], "exactly one group"),
        ([{"findings": [1], "problem": 4}], "no problem 4"),
        ([{"findings": [1]}], "needs a title"),
    ],
)
def test_the_grouper_is_asked_again_when_its_reply_does_not_add_up(team, model, groups, error):
    model.script("grouper", {"groups": groups})
    assert team.fail().status == "reflected"
    assert error in model.asked("grouper")[1].user


def test_advice_from_a_success_becomes_a_delta_but_is_no_problem(team, model, playbook):
    model.script("reflector", findings(LESSON))
    report(playbook, success=True)
    team.learn()
    assert (team.problems(), Delta.objects.get().content, model.asked("grouper")) == ([], ADVICE, [])


def test_advice_beside_a_fault_is_no_second_problem(team, model, playbook):
    model.script("reflector", findings(LESSON, faults=[fault(cause="tool")]))
    report(playbook, success=False)
    team.learn()
    assert ([problem.cause for problem in team.problems()], Delta.objects.count()) == (["tool"], 1)


def test_erasing_a_run_takes_it_out_of_its_problem_and_the_fixs_rationale(team, playbook):
    team.set(min_support=2)
    runs = [team.fail(), team.fail()]
    erase.erase_run(runs[1], ADMIN)
    assert (team.problems()[0].run_count, Delta.objects.get().rationale) == (1, "")
    erase.erase_run(runs[0], ADMIN)
    assert not Problem.objects.exists()


def test_a_curator_job_left_by_the_last_release_is_finished(team, model, playbook, run_jobs):
    model.script("reflector", findings(LESSON))
    run = report(playbook, success=False)
    run_jobs("reflect")
    Job.objects.all().delete()
    run.reflection.findings.all().delete()
    jobs.enqueue("curate", playbook, str(run.pk), {"run": run.pk, "version": run.version})
    team.learn()
    assert (fresh(run).status, Delta.objects.get().support, len(model.asked("reflector"))) == (
        "reflected",
        1,
        1,
    )


def test_a_job_for_a_merged_problem_leaves_the_curating_to_the_survivors(team, model, playbook, run_jobs):
    for mistake in (fault(), RUDE):
        model.script("reflector", findings({**LESSON, "fault": 1}, faults=[mistake]))
        report(playbook, success=False)
    run_jobs("reflect", "group")
    survivor, part = team.problems()
    edits.merge(playbook, survivor.pk, [part.pk], ADMIN)
    drain(only=Q(key=f"problem:{part.pk}"))
    assert model.asked("curator") == []
    team.learn()
    assert (len(model.asked("curator")), listing.fixes_of(survivor).count()) == (1, 1)
